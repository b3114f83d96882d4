//! A celgate plugin with one check and one function.

use std::collections::BTreeMap;

use celgate_sdk::{Finding, Path, Plugin, Request, Result};
use serde::Deserialize;

celgate_sdk::export!(Plugin::new().check("no-typos", no_typos).function("distance", distance));

/// The fields of the object that the check reads. The others are skipped.
#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

/// The `settings` in policy.yaml.
#[derive(Deserialize)]
struct Settings {
    labels: Vec<String>,
}

impl celgate_sdk::Settings for Settings {}

/// A check: finds the labels that are one typo away from a known one.
fn no_typos(request: &Request<Object>, settings: &Settings) -> Result<Vec<Finding>> {
    let Some(object) = &request.object else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    for key in object.metadata.labels.keys().filter(|key| !settings.labels.contains(key)) {
        if let Some(known) = settings.labels.iter().find(|known| edits(key, known) == 1) {
            let message = format!("the label '{key}' looks like a typo of '{known}'");
            findings.push(Finding::new(message).at(Path::new("metadata.labels").key(key)));
        }
    }
    Ok(findings)
}

/// A function, which CEL sees as `distance(string, string) -> uint`.
fn distance(from: String, to: String) -> Result<u64> {
    Ok(edits(&from, &to))
}

/// How many characters must be added, removed or changed to turn one text into the other.
fn edits(from: &str, to: &str) -> u64 {
    let mut row = Vec::from_iter(0..=to.chars().count() as u64);
    for old in from.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (column, new) in to.chars().enumerate() {
            let changed = diagonal + u64::from(old != new);
            diagonal = row[column + 1];
            row[column + 1] = changed.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[row.len() - 1]
}

#[cfg(test)]
mod tests {
    use celgate_sdk::json;

    use super::*;

    #[test]
    fn finds_a_mistyped_label() -> Result<()> {
        let request = Request::create(json!({"metadata": {"labels": {"tem": "a", "app": "b"}}}))?;
        let findings = no_typos(&request, &Settings { labels: vec!["team".into()] })?;
        let typo = Finding::new("the label 'tem' looks like a typo of 'team'");
        assert_eq!(findings, [typo.at("metadata.labels.tem")]);
        Ok(())
    }
}
