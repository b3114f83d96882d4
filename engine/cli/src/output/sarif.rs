//! SARIF 2.1.0. Viewers show one location for a result, so each offending field is a result.

use std::io::{self, Write};

use celgate::{Action, Diagnostic, Field, Location, RuleResult};
use serde_json::{Value, json};

use super::json::StreamedArray;
use super::{Formatter, ObjectResults, Report, Stdout, Verdict, VerdictCounts, audit, describe};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

const OPENING: &str = "{\n  \"runs\": [\n    {\n      \"results\": [";

#[derive(Default)]
pub(super) struct Sarif {
    rules: Vec<String>,
    results: StreamedArray,
}

impl Formatter for Sarif {
    fn add(&mut self, out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        for result in object.results.iter().filter(|result| Verdict::of(result).is_violation()) {
            let fields = result.fields();
            for field in fields.iter().map(Some).chain(fields.is_empty().then_some(None)) {
                self.push(out, result.policy(), finding(object, result, field))?;
            }
        }
        Ok(())
    }

    fn finish(
        self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        _: &VerdictCounts,
    ) -> io::Result<()> {
        self.close(out, report)
    }
}

impl Sarif {
    pub(super) fn push(
        &mut self,
        out: &mut Stdout,
        rule: &str,
        mut result: Value,
    ) -> io::Result<()> {
        let index = self.rules.iter().position(|known| known == rule).unwrap_or_else(|| {
            self.rules.push(rule.to_owned());
            self.rules.len() - 1
        });
        result["ruleId"] = rule.into();
        result["ruleIndex"] = index.into();
        self.results.push(out, OPENING, &result)
    }

    pub(super) fn close(self, out: &mut Stdout, report: &Report<'_>) -> io::Result<()> {
        let mut notes = audit::notes(report);
        notes.extend(report.skipped.iter().map(|name| format!("left out as unsupported: {name}")));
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
                "executionSuccessful": report.errors.is_empty(),
                "toolExecutionNotifications": Vec::from_iter(report.errors.iter().map(notification).chain(notes)),
            }],
        });
        if let Some(coverage) = audit::to_json(report) {
            run["properties"] = json!({"coverage": coverage});
        }
        self.results.end(out, OPENING, &run)?;
        writeln!(out, "\n  ],\n  \"$schema\": \"{SCHEMA}\",\n  \"version\": \"2.1.0\"\n}}")
    }
}

fn finding(
    object: &ObjectResults<'_, '_>,
    result: &RuleResult<'_>,
    field: Option<&Field>,
) -> Value {
    let place = field.map_or(String::new(), |field| format!(": {}", describe(field)));
    let location = field.and_then(|field| field.location.as_ref()).or(object.location);
    let mut location = location.map_or(json!({}), physical_location);
    let name = field.iter().fold(object.title(), |title, field| format!("{title} {}", field.path));
    location["logicalLocations"] = json!([{"fullyQualifiedName": name}]);
    json!({
        "level": match result.action() {
            Action::Deny => "error",
            Action::Warn => "warning",
            Action::Audit => "note",
        },
        "message": message(&format!("{} ({}{place})", result.message(), object.full_title())),
        "locations": [location],
    })
}

fn notification(error: &Diagnostic) -> Value {
    let locations = Vec::from_iter(error.location.as_deref().map(physical_location));
    json!({"level": "error", "message": message(&error.message), "locations": locations})
}

/// SARIF renders `[text](target)` as a link. A space keeps untrusted text from making one.
pub(super) fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

pub(super) fn physical_location(location: &Location) -> Value {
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
