//! For people: each unmet expectation with its line, then a summary.

use std::collections::HashSet;
use std::io::{self, Write, stdout};

use annotate_snippets::{Group, Level};
use celgate::Severity;
use celgate::testing::{Expectation, Report, Validation, Verdict};

use super::{Options, skipped};
use crate::output::terminal::{excerpt, renderer, sanitize};
use crate::output::{Stdout, pluralize, skipped_clause};

pub(super) fn write(out: &mut Stdout, report: &Report, options: Options) -> io::Result<()> {
    let strict_level = || if options.strict { Level::ERROR } else { Level::WARNING };
    let unmet = report.expectations.iter().filter_map(|expectation| match expectation.verdict {
        Verdict::Met => None,
        Verdict::Failed => Some(unmet(expectation, Level::ERROR.with_name("failed"))),
        Verdict::Unmatched => Some(unmet(expectation, strict_level())),
    });
    let uncovered =
        report.validations.iter().filter(|validation| options.coverage && !validation.covered);
    let renderer = renderer(&stdout());
    for group in
        unmet.chain(uncovered.map(|validation| uncovered_validation(validation, strict_level())))
    {
        writeln!(out, "{}\n", renderer.render(&[group]))?;
    }
    writeln!(out, "{}", summary(report))?;
    if options.coverage {
        let covered = report.validations.iter().filter(|validation| validation.covered).count();
        let all = pluralize(report.validations.len(), "validation", "validations");
        writeln!(out, "The tests made {covered} of {all} fail.")?;
    }
    Ok(())
}

fn unmet<'a>(expectation: &'a Expectation, level: Level<'a>) -> Group<'a> {
    let notes = expectation.details.iter().skip(1);
    Group::with_title(level.primary_title(sanitize(&expectation.name)))
        .elements(excerpt(&expectation.location, expectation.details.first().cloned()))
        .elements(notes.map(|note| Level::NOTE.no_name().message(sanitize(note))))
}

fn uncovered_validation<'a>(validation: &'a Validation, level: Level<'a>) -> Group<'a> {
    let title = format!("no test made this validation of {} fail", sanitize(&validation.policy));
    Group::with_title(level.primary_title(title)).elements(excerpt(&validation.location, None))
}

fn summary(report: &Report) -> String {
    let count = |verdict| {
        report.expectations.iter().filter(|expectation| expectation.verdict == verdict).count()
    };
    let files: HashSet<_> =
        report.expectations.iter().map(|expectation| &expectation.location.file).collect();
    let mut text = format!(
        "Ran {} from {}: {} passed, {} failed",
        pluralize(report.expectations.len(), "test", "tests"),
        pluralize(files.len(), "file", "files"),
        count(Verdict::Met),
        count(Verdict::Failed),
    );
    if let unmatched @ 1.. = count(Verdict::Unmatched) {
        text += &format!(", {unmatched} matched nothing");
    }
    let errors =
        report.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    if let errors @ 1.. = errors.count() {
        text += &format!("; {} left the run incomplete", pluralize(errors, "error", "errors"));
    }
    text + &skipped_clause(&skipped(report)) + "."
}
