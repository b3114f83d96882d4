//! What policy tests came to: each unmet expectation with its line, then a summary.

use std::collections::HashSet;
use std::io::{self, Write, stdout};

use annotate_snippets::{Group, Level};
use celgate::Severity;
use celgate::testing::{Expectation, Report, Validation, Verdict};

use super::Out;
use super::terminal::{excerpt, printable, renderer};
use super::text::counted;

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) strict: bool,
    pub(crate) coverage: bool,
}

pub(crate) fn write(out: &mut Out, report: &Report, options: Options) -> io::Result<()> {
    let doubt = || if options.strict { Level::ERROR } else { Level::WARNING };
    let unmet = report.expectations.iter().filter_map(|expectation| match expectation.verdict {
        Verdict::Met => None,
        Verdict::Failed => Some(unmet(expectation, Level::ERROR.with_name("failed"))),
        Verdict::Unmatched => Some(unmet(expectation, doubt())),
    });
    let gaps =
        report.validations.iter().filter(|validation| options.coverage && !validation.covered);
    let renderer = renderer(&stdout());
    for group in unmet.chain(gaps.map(|validation| gap(validation, doubt()))) {
        writeln!(out, "{}\n", renderer.render(&[group]))?;
    }
    writeln!(out, "{}", summary(report))?;
    if options.coverage {
        let covered = report.validations.iter().filter(|validation| validation.covered).count();
        let all = counted(report.validations.len(), "validation", "validations");
        writeln!(out, "The tests made {covered} of {all} fail.")?;
    }
    Ok(())
}

fn unmet<'a>(expectation: &'a Expectation, level: Level<'a>) -> Group<'a> {
    let notes = expectation.details.iter().skip(1);
    Group::with_title(level.primary_title(printable(&expectation.name)))
        .elements(excerpt(&expectation.location, expectation.details.first().cloned()))
        .elements(notes.map(|note| Level::NOTE.no_name().message(printable(note))))
}

fn gap<'a>(validation: &'a Validation, level: Level<'a>) -> Group<'a> {
    let title = format!("no test made this validation of {} fail", printable(&validation.policy));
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
        counted(report.expectations.len(), "test", "tests"),
        counted(files.len(), "file", "files"),
        count(Verdict::Met),
        count(Verdict::Failed),
    );
    if let unmatched @ 1.. = count(Verdict::Unmatched) {
        text += &format!(", {unmatched} matched nothing");
    }
    let errors =
        report.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    if let errors @ 1.. = errors.count() {
        text += &format!("; {} left the run incomplete", counted(errors, "error", "errors"));
    }
    text + "."
}
