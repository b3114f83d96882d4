//! SARIF 2.1.0. Viewers show one place for a result, so each offending field is a result.

use std::io::{self, Write};

use celgate::{Action, Diagnostic, Field, Location, RuleResult};
use serde_json::{Value, json};

use super::json::Array;
use super::{Judged, Out, Report, Sheet, Tally, Verdict, coverage, describe};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

const OPENING: &str = "{\n  \"runs\": [\n    {\n      \"results\": [";

#[derive(Default)]
pub(super) struct Sarif {
    rules: Vec<String>,
    results: Array,
}

impl Sheet for Sarif {
    fn add(&mut self, out: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()> {
        for result in judged.results.iter().filter(|result| Verdict::of(result).is_violation()) {
            let fields = result.fields();
            for field in fields.iter().map(Some).chain(fields.is_empty().then_some(None)) {
                self.push(out, result.policy(), finding(judged, result, field))?;
            }
        }
        Ok(())
    }

    fn end(self: Box<Self>, out: &mut Out, report: &Report<'_>, _: &Tally) -> io::Result<()> {
        self.finish(out, report)
    }
}

impl Sarif {
    pub(super) fn push(&mut self, out: &mut Out, rule: &str, mut result: Value) -> io::Result<()> {
        let index = self.rules.iter().position(|known| known == rule).unwrap_or_else(|| {
            self.rules.push(rule.to_owned());
            self.rules.len() - 1
        });
        (result["ruleId"], result["ruleIndex"]) = (rule.into(), index.into());
        self.results.push(out, OPENING, &result)
    }

    pub(super) fn finish(self, out: &mut Out, report: &Report<'_>) -> io::Result<()> {
        let notes = coverage::notes(report);
        let notes = report.assumptions.iter().copied().chain(notes.iter().map(String::as_str));
        let notes = notes.map(|text| json!({"level": "note", "message": message(text)}));
        let rule = |rule| json!({"id": rule, "shortDescription": {"text": rule}});
        let mut run = json!({
            "tool": {"driver": {
                "name": "celgate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(self.rules.iter().map(rule)),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": report.faults.is_empty(),
                "toolExecutionNotifications": Vec::from_iter(report.faults.iter().map(notification).chain(notes)),
            }],
        });
        if let Some(coverage) = coverage::to_json(report) {
            run["properties"] = json!({"coverage": coverage});
        }
        self.results.end(out, OPENING, &run)?;
        writeln!(out, "\n  ],\n  \"$schema\": \"{SCHEMA}\",\n  \"version\": \"2.1.0\"\n}}")
    }
}

fn finding(judged: &Judged<'_, '_>, result: &RuleResult<'_>, field: Option<&Field>) -> Value {
    let place = field.map_or(String::new(), |field| format!(": {}", describe(field)));
    let location = field.and_then(|field| field.location.as_ref()).or(judged.location);
    let mut location = location.map_or(json!({}), physical);
    let name = field.iter().fold(judged.title(), |title, field| format!("{title} {}", field.path));
    location["logicalLocations"] = json!([{"fullyQualifiedName": name}]);
    json!({
        "level": match result.action() {
            Action::Deny => "error",
            Action::Warn => "warning",
            Action::Audit => "note",
        },
        "message": message(&format!("{} ({}{place})", result.message(), judged.full_title())),
        "locations": [location],
    })
}

fn notification(fault: &Diagnostic) -> Value {
    let locations = Vec::from_iter(fault.location.as_deref().map(physical));
    json!({"level": "error", "message": message(&fault.message), "locations": locations})
}

/// In a SARIF message `[text](target)` is a link, which users' text must not become.
pub(super) fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

pub(super) fn physical(location: &Location) -> Value {
    json!({"physicalLocation": {
        "artifactLocation": {"uri": uri(&location.file)},
        "region": {"startLine": location.line, "startColumn": location.column, "endColumn": location.column + location.width},
    }})
}

fn uri(file: &str) -> String {
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.trim_start_matches("./").bytes() {
        match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            true => uri.push(char::from(byte)),
            false => uri += &format!("%{byte:02X}"),
        }
    }
    uri
}
