//! Violations as a compiler would show them, then a summary.

use std::io::{self, Write, stdout};

use annotate_snippets::{Group, Level, Origin, Renderer};
use celgate::{Action, Explanation, Outcome, RuleResult};

use super::terminal::{excerpt, printable, renderer};
use super::{Judged, Out, Report, Sheet, Tally, Verdict, coverage, describe};

const MOST_EXPRESSION_CHARACTERS: usize = 90;

pub(super) struct Text(Renderer);

impl Text {
    pub(super) fn new() -> Self {
        Text(renderer(&stdout()))
    }
}

impl Sheet for Text {
    fn add(&mut self, out: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()> {
        explain(out, judged)?;
        for result in judged.results.iter().filter(|result| Verdict::of(result).is_violation()) {
            writeln!(out, "{}\n", self.0.render(&[violation(judged, result)]))?;
        }
        Ok(())
    }

    fn end(self: Box<Self>, out: &mut Out, report: &Report<'_>, tally: &Tally) -> io::Result<()> {
        report.audit.into_iter().try_for_each(|audit| coverage::write(out, audit))?;
        writeln!(out, "{}", report.summary(tally))
    }
}

fn violation<'a>(judged: &'a Judged<'_, '_>, result: &'a RuleResult<'_>) -> Group<'a> {
    let level = match result.action() {
        Action::Deny => Level::ERROR,
        Action::Warn => Level::WARNING,
        Action::Audit => Level::NOTE,
    };
    let title = level
        .with_name(result.action().to_string())
        .primary_title(printable(result.message()))
        .id(printable(result.policy()));
    let mut context = judged.full_title();
    context.extend(
        result
            .binding()
            .filter(|binding| *binding != result.policy())
            .map(|binding| format!(", by the binding {binding}")),
    );
    if result.outcome() == Outcome::Error {
        context += "; the rule itself ended in an error";
    }
    let group = Group::with_title(title);
    let Some(location) = judged.location else {
        let fields = result.fields().iter().map(|field| printable(&describe(field)).into_owned());
        return group
            .element(Origin::path(printable(&context).into_owned()))
            .elements(fields.map(|field| Level::NOTE.no_name().message(field)));
    };
    let fields = result.fields().iter().flat_map(|field| {
        excerpt(field.location.as_ref().unwrap_or(location), Some(describe(field)))
    });
    let document =
        Origin::path(printable(&location.file)).line(location.line).char_column(location.column);
    group
        .elements(fields)
        .elements(result.fields().is_empty().then_some(document))
        .element(Level::NOTE.message(format!("in {}", printable(&context))))
}

fn explain(out: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()> {
    let explanations = judged.explanations;
    let Some(location) = judged.location.filter(|_| !explanations.is_empty()) else {
        return Ok(());
    };
    let heading = format!("{} ({}:{})", judged.title(), location.file, location.line);
    writeln!(out, "{}", printable(&heading))?;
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

pub(super) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
