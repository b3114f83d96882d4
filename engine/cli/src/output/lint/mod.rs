//! What `lint` found, in each of `check`'s formats.

mod html;
mod json;
mod junit;
mod sarif;
mod text;

use std::io;

use celgate::lint::{Finding, Report};
use celgate::{DocumentStatus, Severity};

use super::text::counted;
use super::{Format, Out};
use crate::commands::Status;

pub(crate) struct Linted<'a> {
    pub(crate) documents: &'a [DocumentStatus],
    pub(crate) report: Report,
    /// Whether a warning fails the run.
    pub(crate) strict: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Grade {
    Error,
    Warning,
    Silenced,
}

impl Linted<'_> {
    pub(crate) fn write(&self, out: &mut Out, format: Format) -> io::Result<()> {
        match format {
            Format::Text => text::write(out, self),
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

    fn fails(&self, finding: &Finding) -> bool {
        match Grade::of(finding) {
            Grade::Error => true,
            Grade::Warning => self.strict,
            Grade::Silenced => false,
        }
    }

    fn count(&self, grade: Grade) -> usize {
        self.report.findings.iter().filter(|finding| Grade::of(finding) == grade).count()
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
            counted(self.documents.len(), "document", "documents"),
            counted(self.count(Grade::Error), "error", "errors"),
            counted(self.count(Grade::Warning), "warning", "warnings"),
        );
        if let silenced @ 1.. = self.count(Grade::Silenced) {
            text += &format!("; {silenced} silenced");
        }
        if let faults @ 1.. = self.report.faults.len() {
            text += &format!("; {} left the run incomplete", counted(faults, "fault", "faults"));
        }
        text + "."
    }
}

impl Grade {
    fn of(finding: &Finding) -> Grade {
        match finding.diagnostic.severity {
            _ if finding.silenced.is_some() => Grade::Silenced,
            Severity::Error => Grade::Error,
            _ => Grade::Warning,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Grade::Error => "error",
            Grade::Warning => "warning",
            Grade::Silenced => "silenced",
        }
    }
}

/// A blind spot's places, a line each.
fn details(finding: &Finding) -> Vec<String> {
    const SCHEMALESS_SHOWN: usize = 3;
    let unread = finding.unread.iter().map(|path| format!("not read: {path}"));
    let schemaless = (!finding.schemaless.is_empty()).then(|| {
        let mut shortest = Vec::from_iter(finding.schemaless.iter().map(String::as_str));
        shortest.sort_by_key(|path| path.len());
        shortest.truncate(SCHEMALESS_SHOWN);
        let count = counted(finding.schemaless.len(), "subtree has", "subtrees have");
        format!("{count} no schema and may hold more, such as {}", shortest.join(", "))
    });
    unread.chain(schemaless).collect()
}

/// All that follows the message, where a format has no place of its own for each part.
fn explanation(finding: &Finding) -> Vec<String> {
    let reason = finding.silenced.iter().map(|reason| format!("silenced: {reason}"));
    details(finding).into_iter().chain(finding.diagnostic.help.clone()).chain(reason).collect()
}
