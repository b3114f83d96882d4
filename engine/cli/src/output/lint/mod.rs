//! What `lint` found, in each of `check`'s formats.

mod html;
mod json;
mod junit;
mod lines;
mod sarif;
mod text;

use std::io;

use celgate::lint::{Finding, Report};
use celgate::{DocumentStatus, Severity};

use super::lines::Style;
use super::{Format, Stdout, pluralize, skipped_clause};
use crate::exit::Status;

pub(crate) struct LintResults<'a> {
    pub(crate) documents: &'a [DocumentStatus],
    pub(crate) report: Report,
    /// The documents and rules that `--skip-unsupported` left out.
    pub(crate) skipped: Vec<&'a str>,
    /// Whether a warning fails the run.
    pub(crate) strict: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FindingLevel {
    Error,
    Warning,
    Silenced,
}

impl LintResults<'_> {
    pub(crate) fn write(&self, out: &mut Stdout, format: Format) -> io::Result<()> {
        match format {
            Format::Text => text::write(out, self),
            Format::Short => lines::write(out, self, Style::Short),
            Format::Github => lines::write(out, self, Style::Github),
            Format::Json => json::write(out, self),
            Format::Sarif => sarif::write(out, self),
            Format::Junit => junit::write(out, self),
            Format::Html => html::write(out, self),
        }
    }

    pub(crate) fn status(&self) -> Status {
        if !self.report.faults.is_empty() {
            Status::Incomplete
        } else if self.report.findings.iter().any(|finding| self.fails(finding)) {
            Status::Denied
        } else {
            Status::Clean
        }
    }

    /// What is not a finding, for the formats that are shared with `check`.
    fn run_report(&self) -> super::Report<'_> {
        super::Report {
            errors: &self.report.faults,
            assumptions: self.report.notes.iter().map(String::as_str).collect(),
            skipped: self.skipped.clone(),
            ..super::Report::default()
        }
    }

    fn fails(&self, finding: &Finding) -> bool {
        match FindingLevel::of(finding) {
            FindingLevel::Error => true,
            FindingLevel::Warning => self.strict,
            FindingLevel::Silenced => false,
        }
    }

    fn count(&self, level: FindingLevel) -> usize {
        self.report.findings.iter().filter(|finding| FindingLevel::of(finding) == level).count()
    }

    /// Such as `ValidatingPolicy privileged`.
    fn title(&self, document: usize) -> String {
        match &self.documents[document] {
            DocumentStatus { kind, namespace, name, .. } if namespace.is_empty() => {
                format!("{kind} {name}")
            }
            DocumentStatus { kind, namespace, name, .. } => format!("{kind} {namespace}/{name}"),
        }
    }

    /// The whole run in one sentence.
    fn summary(&self) -> String {
        let mut text = format!(
            "Linted {}: {}, {}",
            pluralize(self.documents.len(), "document", "documents"),
            pluralize(self.count(FindingLevel::Error), "error", "errors"),
            pluralize(self.count(FindingLevel::Warning), "warning", "warnings"),
        );
        if let silenced @ 1.. = self.count(FindingLevel::Silenced) {
            text += &format!("; {silenced} silenced");
        }
        if let faults @ 1.. = self.report.faults.len() {
            text += &format!("; {} left the run incomplete", pluralize(faults, "fault", "faults"));
        }
        text + &skipped_clause(&self.skipped) + "."
    }
}

impl FindingLevel {
    fn of(finding: &Finding) -> FindingLevel {
        match finding.diagnostic.severity {
            _ if finding.silenced.is_some() => FindingLevel::Silenced,
            Severity::Error => FindingLevel::Error,
            _ => FindingLevel::Warning,
        }
    }

    fn name(self) -> &'static str {
        match self {
            FindingLevel::Error => "error",
            FindingLevel::Warning => "warning",
            FindingLevel::Silenced => "silenced",
        }
    }
}

/// The paths behind a blind-spot finding, one for each line of output.
fn details(finding: &Finding) -> Vec<String> {
    const MAX_SCHEMALESS_PATHS: usize = 3;
    let unread = finding.unread.iter().map(|path| format!("not read: {path}"));
    let schemaless = (!finding.schemaless.is_empty()).then(|| {
        let mut shortest = Vec::from_iter(finding.schemaless.iter().map(String::as_str));
        shortest.sort_by_key(|path| path.len());
        shortest.truncate(MAX_SCHEMALESS_PATHS);
        let count = pluralize(finding.schemaless.len(), "subtree has", "subtrees have");
        format!("{count} no schema and may hold more, such as {}", shortest.join(", "))
    });
    unread.chain(schemaless).collect()
}

/// A finding's details, help and reason for silencing, for formats that print them as plain lines.
fn explanation(finding: &Finding) -> Vec<String> {
    let reason = finding.silenced.iter().map(|reason| format!("silenced: {reason}"));
    details(finding).into_iter().chain(finding.diagnostic.help.clone()).chain(reason).collect()
}
