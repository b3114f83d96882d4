//! SARIF 2.1.0. Viewers show one place for a result, so each offending field is a result.

use std::io::{self, Write};

use celgate::{Action, Diagnostic, Field, Location, RuleResult};
use serde_json::{Value, json};

use super::{Judged, Out, Report, describe};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub(super) fn write(out: &mut Out, report: &Report<'_>) -> io::Result<()> {
    let (mut rules, mut results) = (Vec::new(), Vec::new());
    for (judged, result) in report.results().filter(|(_, result)| result.is_violation()) {
        let rule = rules.iter().position(|rule| *rule == result.policy()).unwrap_or_else(|| {
            rules.push(result.policy());
            rules.len() - 1
        });
        let fields =
            result.fields().iter().map(Some).chain(result.fields().is_empty().then_some(None));
        results.extend(fields.map(|field| finding(judged, result, field, rule)));
    }
    let assumptions = report
        .assumptions()
        .into_iter()
        .map(|text| json!({"level": "note", "message": message(text)}));
    let run = json!({
        "tool": {"driver": {
            "name": "celgate",
            "version": env!("CARGO_PKG_VERSION"),
            "rules": Vec::from_iter(rules.iter().map(|rule| json!({"id": rule, "shortDescription": {"text": rule}}))),
        }},
        "columnKind": "unicodeCodePoints",
        "invocations": [{
            "executionSuccessful": report.faults.is_empty(),
            "toolExecutionNotifications": Vec::from_iter(report.faults.iter().map(notification).chain(assumptions)),
        }],
        "results": results,
    });
    serde_json::to_writer_pretty(
        &mut *out,
        &json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}),
    )?;
    writeln!(out)
}

fn finding(
    judged: &Judged<'_>,
    result: &RuleResult<'_>,
    field: Option<&Field>,
    rule: usize,
) -> Value {
    let place = field.map_or(String::new(), |field| format!(": {}", describe(field)));
    let mut location =
        physical(field.and_then(|field| field.location.as_ref()).unwrap_or(&judged.location));
    let name = field.iter().fold(judged.title(), |title, field| format!("{title} {}", field.path));
    location["logicalLocations"] = json!([{"fullyQualifiedName": name}]);
    json!({
        "ruleId": result.policy(),
        "ruleIndex": rule,
        "level": match result.action() {
            Action::Deny => "error",
            Action::Warn => "warning",
            Action::Audit => "note",
        },
        "message": message(&format!("{} ({}{place})", result.message(), judged.title())),
        "locations": [location],
    })
}

fn notification(fault: &Diagnostic) -> Value {
    let locations = Vec::from_iter(fault.location.as_deref().map(physical));
    json!({"level": "error", "message": message(&fault.message), "locations": locations})
}

/// In a SARIF message `[text](target)` is a link, which users' text must not become.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

fn physical(location: &Location) -> Value {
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
