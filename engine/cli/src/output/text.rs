//! Violations as a compiler would show them, then a summary.

use std::io::{self, Write, stdout};

use annotate_snippets::{Group, Level, Origin};
use celgate::{Action, Explanation, Outcome, RuleResult};

use super::terminal::{excerpt, printable, renderer};
use super::{Judged, Out, Report, describe};

const MOST_EXPRESSION_CHARACTERS: usize = 90;

pub(super) fn write(out: &mut Out, report: &Report<'_>) -> io::Result<()> {
    let renderer = renderer(&stdout());
    for judged in &report.judged {
        explain(out, judged)?;
        for result in judged.decision.results().iter().filter(|result| result.is_violation()) {
            writeln!(out, "{}\n", renderer.render(&[violation(judged, result)]))?;
        }
    }
    writeln!(out, "{}", summary(report))
}

fn violation<'a>(judged: &'a Judged<'_>, result: &'a RuleResult<'_>) -> Group<'a> {
    let level = match result.action() {
        Action::Deny => Level::ERROR,
        Action::Warn => Level::WARNING,
        Action::Audit => Level::NOTE,
    };
    let title = level
        .with_name(result.action().to_string())
        .primary_title(printable(result.message()))
        .id(printable(result.policy()));
    let fields = result.fields().iter().flat_map(|field| {
        excerpt(field.location.as_ref().unwrap_or(&judged.location), Some(describe(field)))
    });
    let document = Origin::path(printable(&judged.location.file))
        .line(judged.location.line)
        .char_column(judged.location.column);
    let mut context = format!("in {}", judged.title());
    context.extend(
        result
            .binding()
            .filter(|binding| *binding != result.policy())
            .map(|binding| format!(", by the binding {binding}")),
    );
    if result.outcome() == Outcome::Error {
        context += "; the rule itself ended in an error";
    }
    Group::with_title(title)
        .elements(fields)
        .elements(result.fields().is_empty().then_some(document))
        .element(Level::NOTE.message(printable(&context).into_owned()))
}

fn explain(out: &mut Out, judged: &Judged<'_>) -> io::Result<()> {
    let explanations = judged.decision.explanations();
    if explanations.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        "{}",
        printable(&format!(
            "{} ({}:{})",
            judged.title(),
            judged.location.file,
            judged.location.line
        ))
    )?;
    for of_one_policy in explanations.chunk_by(|left, right| left.policy == right.policy) {
        for (position, Explanation { policy, summary, steps, .. }) in
            of_one_policy.iter().enumerate()
        {
            let lead = if position == 0 { policy } else { " " };
            writeln!(out, "  {} {}", printable(lead), printable(summary))?;
            for step in steps {
                let indent = 6 + 2 * step.depth;
                writeln!(
                    out,
                    "{:indent$}{}  =>  {}",
                    "",
                    shortened(&printable(&step.expression)),
                    printable(&step.value)
                )?;
            }
        }
    }
    writeln!(out)
}

/// Cuts the middle out, since the parts of a long expression follow on lines of their own.
fn shortened(expression: &str) -> String {
    let characters = Vec::from_iter(expression.chars());
    if characters.len() <= MOST_EXPRESSION_CHARACTERS {
        return expression.to_owned();
    }
    let half = MOST_EXPRESSION_CHARACTERS / 2;
    characters[..half].iter().chain(&['…']).chain(&characters[characters.len() - half..]).collect()
}

fn summary(report: &Report<'_>) -> String {
    let objects = |test: &dyn Fn(&Judged<'_>) -> bool| {
        report.judged.iter().filter(|judged| test(judged)).count()
    };
    let violations = |action| {
        report
            .results()
            .filter(|(_, result)| result.is_violation() && result.action() == action)
            .count()
    };
    let denied = objects(&|judged| !judged.decision.allowed());
    let unmatched = objects(&|judged| judged.decision.results().is_empty());
    let mut text = format!(
        "Judged {} against {}: {} allowed, {denied} denied",
        counted(report.judged.len(), "object", "objects"),
        counted(report.policy_count, "policy", "policies"),
        report.judged.len() - denied,
    );
    let extras = [
        (violations(Action::Warn), "warning", "warnings"),
        (violations(Action::Audit), "audit finding", "audit findings"),
        (unmatched, "object matched no policy", "objects matched no policy"),
        (report.passed_over, "other document was passed over", "other documents were passed over"),
        (
            report.faults.len(),
            "error left the check incomplete",
            "errors left the check incomplete",
        ),
    ];
    for (count, one, many) in extras.into_iter().filter(|extra| extra.0 > 0) {
        text += &format!("; {}", counted(count, one, many));
    }
    text + "."
}

pub(super) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
