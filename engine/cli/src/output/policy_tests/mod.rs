//! The results of `celgate test`, in each of its formats.

mod text;

use std::io::{self, Write};

use celgate::testing::{Report, Verdict};
use celgate::{Diagnostic, Severity};
use clap::ValueEnum;
use serde_json::json;

use super::Stdout;
use super::json::error_entry;
use super::junit::{Case, Junit};

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// For people: each test that failed
    #[default]
    Text,
    /// Every test, for programs
    Json,
    /// JUnit XML, for CI test reports
    Junit,
}

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) strict: bool,
    pub(crate) coverage: bool,
}

pub(crate) fn write(
    out: &mut Stdout,
    report: &Report,
    format: Format,
    options: Options,
) -> io::Result<()> {
    match format {
        Format::Text => text::write(out, report, options),
        Format::Json => write_json(out, report, options),
        Format::Junit => write_junit(out, report, options),
    }
}

/// The documents and rules that `--skip-unsupported` left out.
fn skipped(report: &Report) -> Vec<&str> {
    let mut skipped = Vec::from_iter(report.diagnostics.iter().filter_map(Diagnostic::skipped));
    skipped.sort_unstable();
    skipped.dedup();
    skipped
}

fn errors(report: &Report) -> Vec<Diagnostic> {
    report.diagnostics.iter().filter(|it| it.severity == Severity::Error).cloned().collect()
}

/// Later versions may add fields, but none is removed or changed.
fn write_json(out: &mut Stdout, report: &Report, options: Options) -> io::Result<()> {
    let name = |verdict| match verdict {
        Verdict::Met => "pass",
        Verdict::Failed => "fail",
        Verdict::Unmatched => "unmatched",
    };
    let tests = report.expectations.iter().map(|test| {
        let at = &test.location;
        json!({"name": test.name, "outcome": name(test.verdict), "details": test.details, "file": at.file, "line": at.line})
    });
    let counts = [Verdict::Met, Verdict::Failed, Verdict::Unmatched].map(|verdict| {
        (name(verdict), report.expectations.iter().filter(|it| it.verdict == verdict).count())
    });
    let mut document = json!({
        "tests": Vec::from_iter(tests),
        "summary": serde_json::Value::from_iter(counts),
        "errors": Vec::from_iter(errors(report).iter().map(error_entry)),
        "skipped": skipped(report),
    });
    if options.coverage {
        let validations = report.validations.iter().map(|it| {
            json!({"policy": it.policy, "covered": it.covered, "file": it.location.file, "line": it.location.line})
        });
        document["validations"] = validations.collect();
    }
    writeln!(out, "{document:#}")
}

fn write_junit(out: &mut Stdout, report: &Report, options: Options) -> io::Result<()> {
    let mut junit = Junit::default();
    let if_strict = if options.strict { "failure" } else { "skipped" };
    for test in &report.expectations {
        let tag = match test.verdict {
            Verdict::Met => None,
            Verdict::Failed => Some("failure"),
            Verdict::Unmatched => Some(if_strict),
        };
        let file = &test.location.file;
        let child = tag.map(|tag| {
            (tag, test.details.first().map_or("", String::as_str), test.details.clone())
        });
        junit.push(&Case {
            suite: file,
            location: Some(&test.location),
            class: file.clone(),
            name: test.name.clone(),
            child,
        })?;
    }
    for validation in report.validations.iter().filter(|_| options.coverage) {
        junit.push(&Case {
            suite: "coverage",
            location: Some(&validation.location),
            class: validation.policy.clone(),
            name: "has a test that makes a validation fail".to_owned(),
            child: (!validation.covered).then(|| (if_strict, "no test made it fail", Vec::new())),
        })?;
    }
    junit.close(
        out,
        &super::Report { errors: &errors(report), skipped: skipped(report), ..Default::default() },
    )
}
