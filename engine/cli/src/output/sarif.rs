//! SARIF 2.1.0. Viewers show one location for a result, so each offending field is a result.

use std::collections::HashMap;
use std::env;
use std::io::{self, Write};
use std::path::Path;

use celgate::{Action, Diagnostic, Field, Location, RuleResult, Subject};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::json::StreamedArray;
use super::{Formatter, ObjectResults, Report, Stdout, VerdictCounts, audit, describe, terminal};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

const OPENING: &str = "{\n  \"runs\": [\n    {\n      \"results\": [";

/// GitHub refuses a run with more results.
const MAX_RESULTS: usize = 25_000;
/// GitHub's limit for a rule's description, in characters.
const MAX_DESCRIPTION: usize = 1024;

#[derive(Default)]
pub(super) struct Sarif {
    rules: Vec<Value>,
    results: StreamedArray,
    /// Includes those past [`MAX_RESULTS`].
    count: usize,
    /// How often each fingerprint has occurred.
    fingerprints: HashMap<String, usize>,
}

/// A policy, or one of lint's checks.
pub(super) struct Rule<'a> {
    pub(super) id: &'a str,
    pub(super) title: &'a str,
    pub(super) description: &'a str,
}

impl Formatter for Sarif {
    fn add(&mut self, out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        for result in object.violations() {
            let annotated = |keys: &[&str]| {
                keys.iter()
                    .map(|key| result.policy_annotation(key).trim())
                    .find(|it| !it.is_empty())
            };
            let messages = Vec::from_iter(result.policy_messages()).join("; ");
            let rule = Rule {
                id: result.policy(),
                title: annotated(&["policies.kyverno.io/title"]).unwrap_or(result.policy()),
                description: annotated(&[
                    "kubernetes.io/description",
                    "policies.kyverno.io/description",
                ])
                .unwrap_or(if messages.is_empty() {
                    result.policy()
                } else {
                    &messages
                }),
            };
            let fields = result.fields();
            for field in fields.iter().map(Some).chain(fields.is_empty().then_some(None)) {
                let path = field
                    .map_or("", |field| &field.path)
                    .split('[')
                    .map(|it| it.trim_start_matches(char::is_numeric));
                let identity = json!([
                    object.title(),
                    result.binding(),
                    result.rule(),
                    result.validation(),
                    String::from_iter(path)
                ]);
                self.push(out, &rule, &identity, finding(object, result, field))?;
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
    /// `identity` tells the result from the rule's others in its file, and stays when lines move.
    pub(super) fn push(
        &mut self,
        out: &mut Stdout,
        rule: &Rule<'_>,
        identity: &Value,
        mut result: Value,
    ) -> io::Result<()> {
        self.count += 1;
        if self.count > MAX_RESULTS {
            return Ok(());
        }
        let index =
            self.rules.iter().position(|known| known["id"] == rule.id).unwrap_or_else(|| {
                let text = |text: &str| {
                    message(&String::from_iter(text.chars().take(MAX_DESCRIPTION - 24)))
                };
                self.rules.push(json!({
                    "id": rule.id,
                    "shortDescription": text(rule.title),
                    "fullDescription": text(rule.description),
                    "help": text(rule.description),
                }));
                self.rules.len() - 1
            });
        let file = &result["locations"][0]["physicalLocation"]["artifactLocation"];
        let hash = hex::encode(&Sha256::digest(json!([rule.id, file, identity]).to_string())[..8]);
        let occurrence = self.fingerprints.entry(hash.clone()).or_default();
        *occurrence += 1;
        // GitHub reads no other key.
        result["partialFingerprints"] =
            json!({"primaryLocationLineHash": format!("{hash}:{occurrence}")});
        result["ruleId"] = rule.id.into();
        result["ruleIndex"] = index.into();
        self.results.push(out, OPENING, &result)
    }

    pub(super) fn close(self, out: &mut Stdout, report: &Report<'_>) -> io::Result<()> {
        let mut notes = audit::notes(report);
        notes.extend(report.check.iter().flat_map(|check| check.clauses()));
        if self.count > MAX_RESULTS {
            let note = format!(
                "only the first {MAX_RESULTS} of {} results are listed, which is GitHub's limit",
                self.count
            );
            terminal::note(&note);
            notes.push(note);
        }
        notes.extend(report.skipped.iter().map(|name| format!("left out as unsupported: {name}")));
        let notes = report.assumptions.iter().copied().chain(notes.iter().map(String::as_str));
        let notes = notes.map(|text| json!({"level": "note", "message": message(text)}));
        let mut run = json!({
            "tool": {"driver": {
                "name": "celgate",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": self.rules,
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
    let mut location = location.map_or_else(|| cluster_location(object.subject), physical_location);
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

/// GitHub refuses a result without a file, so an object in a cluster gets a path.
fn cluster_location(Subject { namespace, kind, name, .. }: &Subject) -> Value {
    let parts = ["cluster", namespace, kind, name].into_iter().filter(|part| !part.is_empty());
    json!({"physicalLocation": {
        "artifactLocation": {"uri": uri(&Vec::from_iter(parts).join("/"))},
        "region": {"startLine": 1},
    }})
}

/// Relative where that is possible, since a viewer looks for the file in its own checkout.
fn uri(file: &str) -> String {
    let inside = env::current_dir()
        .ok()
        .and_then(|folder| Path::new(file).strip_prefix(folder).ok()?.to_str());
    let file = if file == "<stdin>" { "stdin" } else { inside.unwrap_or(file) };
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
