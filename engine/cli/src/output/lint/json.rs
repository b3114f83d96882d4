//! Every finding as JSON. Fields may be added to it, but none is removed or changed.

use std::io::{self, Write};

use celgate::lint::Finding;
use serde_json::{Value, json};

use super::{Grade, Linted};
use crate::output::Out;
use crate::output::json::fault;

pub(super) fn write(out: &mut Out, linted: &Linted<'_>) -> io::Result<()> {
    let report = &linted.report;
    let counts = [Grade::Error, Grade::Warning, Grade::Silenced];
    let document = json!({
        "findings": Vec::from_iter(report.findings.iter().map(|finding| entry(linted, finding))),
        "summary": Value::from_iter(counts.map(|grade| (grade.name(), linted.count(grade)))),
        "errors": Vec::from_iter(report.faults.iter().map(fault)),
        "notes": report.notes,
    });
    writeln!(out, "{document:#}")
}

fn entry(linted: &Linted<'_>, finding: &Finding) -> Value {
    let (document, location) =
        (&linted.documents[finding.document], finding.diagnostic.location.as_ref());
    json!({
        "check": finding.check,
        "severity": Grade::of(finding).name(),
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
