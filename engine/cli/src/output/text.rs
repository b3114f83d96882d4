//! Violations as a compiler would show them, then a summary.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write, stdout};

use annotate_snippets::{Group, Level, Origin, Renderer};
use celgate::{Action, Explanation, Outcome, RuleResult};

use super::terminal::{excerpt, renderer, sanitize};
use super::{
    Formatter, ObjectResults, Report, Stdout, VerdictCounts, describe, error_remark, label,
};

const MAX_EXPRESSION_CHARACTERS: usize = 90;

/// With more violations than this, the first have scrolled away by the end.
const MAX_WITHOUT_COUNTS: usize = 10;

pub(super) struct Text {
    renderer: Renderer,
    /// The number of violations, by policy and label.
    counts: BTreeMap<(String, String), usize>,
}

impl Text {
    pub(super) fn new() -> Self {
        Text { renderer: renderer(&stdout()), counts: BTreeMap::new() }
    }

    fn write_counts(&self, out: &mut Stdout) -> io::Result<()> {
        if self.counts.values().sum::<usize>() <= MAX_WITHOUT_COUNTS {
            return Ok(());
        }
        let mut counts = Vec::from_iter(&self.counts);
        counts.sort_by_key(|(_, count)| Reverse(**count));
        writeln!(out, "By policy:")?;
        for ((policy, label), count) in counts {
            writeln!(out, "  {count:>6}  {label}[{}]", sanitize(policy))?;
        }
        writeln!(out)
    }
}

impl Formatter for Text {
    fn add(&mut self, out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        explain(out, object)?;
        for result in object.violations() {
            *self.counts.entry((result.policy().to_owned(), label(result))).or_default() += 1;
            writeln!(out, "{}\n", self.renderer.render(&[violation(object, result)]))?;
        }
        Ok(())
    }

    fn finish(
        self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        counts: &VerdictCounts,
    ) -> io::Result<()> {
        self.write_counts(out)?;
        report.audit.into_iter().try_for_each(|audit| audit.write_text(out))?;
        writeln!(out, "{}", report.summary(counts))
    }
}

fn violation<'a>(object: &'a ObjectResults<'_, '_>, result: &'a RuleResult<'_>) -> Group<'a> {
    let level = match result.action() {
        Action::Deny => Level::ERROR,
        Action::Warn => Level::WARNING,
        Action::Audit => Level::NOTE,
    };
    let title = level
        .with_name(label(result))
        .primary_title(sanitize(result.message()))
        .id(sanitize(result.policy()));
    let mut context = object.full_title();
    context.extend(
        result
            .binding()
            .filter(|binding| *binding != result.policy())
            .map(|binding| format!(", by the binding {binding}")),
    );
    context.extend(result.rule().map(|rule| format!(", by the rule {rule}")));
    if result.outcome() == Outcome::Error {
        context += &format!("; {}", error_remark(result));
    }
    context
        .extend(object.rendered.map(|output| format!("; the lines are as rendered, in {output}")));
    let group = Group::with_title(title);
    let Some(location) = object.location else {
        let fields = result.fields().iter().map(|field| sanitize(&describe(field)).into_owned());
        return group
            .element(Origin::path(sanitize(&context).into_owned()))
            .elements(fields.map(|field| Level::NOTE.no_name().message(field)));
    };
    let fields = result.fields().iter().flat_map(|field| {
        excerpt(field.location.as_ref().unwrap_or(location), Some(describe(field)))
    });
    let document =
        Origin::path(sanitize(&location.file)).line(location.line).char_column(location.column);
    group
        .elements(fields)
        .elements(result.fields().is_empty().then_some(document))
        .element(Level::NOTE.message(format!("in {}", sanitize(&context))))
}

fn explain(out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
    let explanations = object.explanations;
    let Some(location) = object.location.filter(|_| !explanations.is_empty()) else {
        return Ok(());
    };
    let heading = format!("{} ({}:{})", object.title(), location.file, location.line);
    writeln!(out, "{}", sanitize(&heading))?;
    for policy_explanations in explanations.chunk_by(|left, right| left.policy == right.policy) {
        for (position, Explanation { policy, summary, steps, .. }) in
            policy_explanations.iter().enumerate()
        {
            let label = if position == 0 { policy } else { " " };
            writeln!(out, "  {} {}", sanitize(label), sanitize(summary))?;
            for step in steps {
                let indent = 6 + 2 * step.depth;
                writeln!(
                    out,
                    "{:indent$}{}  =>  {}",
                    "",
                    elide(&sanitize(&step.expression)),
                    sanitize(&step.value)
                )?;
            }
        }
    }
    writeln!(out)
}

/// Cuts the middle out of a long expression. Its sub-expressions follow on lines of their own.
fn elide(expression: &str) -> String {
    let characters = Vec::from_iter(expression.chars());
    if characters.len() <= MAX_EXPRESSION_CHARACTERS {
        return expression.to_owned();
    }
    let half = MAX_EXPRESSION_CHARACTERS / 2;
    characters[..half].iter().chain(&['…']).chain(&characters[characters.len() - half..]).collect()
}
