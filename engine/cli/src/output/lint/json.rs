//! Every finding as JSON. Later versions may add fields, but none is removed or changed.

use std::io::{self, Write};

use celgate::lint::Finding;
use serde_json::{Value, json};

use super::{FindingLevel, LintResults};
use crate::output::Stdout;
use crate::output::json::error_entry;

pub(super) fn write(out: &mut Stdout, lint: &LintResults<'_>) -> io::Result<()> {
    let report = &lint.report;
    let levels = [FindingLevel::Error, FindingLevel::Warning, FindingLevel::Silenced];
    let document = json!({
        "findings": Vec::from_iter(report.findings.iter().map(|finding| entry(lint, finding))),
        "summary": Value::from_iter(levels.map(|level| (level.name(), lint.count(level)))),
        "errors": Vec::from_iter(report.faults.iter().map(error_entry)),
        "notes": report.notes,
        "skipped": lint.skipped,
    });
    writeln!(out, "{document:#}")
}

fn entry(lint: &LintResults<'_>, finding: &Finding) -> Value {
    let document = &lint.documents[finding.document];
    let location = finding.diagnostic.location.as_ref();
    json!({
        "check": finding.check,
        "severity": FindingLevel::of(finding).name(),
        "message": finding.diagnostic.message,
        "help": finding.diagnostic.help,
        "resource": {
            "apiVersion": document.api_version,
            "kind": document.kind,
            "namespace": document.namespace,
            "name": document.name,
        },
        "file": location.map(|at| &at.file),
        "line": location.map(|at| at.line),
        "column": location.map(|at| at.column),
        "expression": finding.expression,
        "unread": finding.unread,
        "schemaless": finding.schemaless,
        "annotation": finding.annotation,
        "reason": finding.silenced,
    })
}
