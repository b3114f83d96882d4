//! The JSON that a guest answers with. Unknown fields are ignored, so that the ABI can grow.

use std::collections::HashSet;

use celgate::{Finding, PluginFunction};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::program::Exports;
use crate::sandbox::clipped;

#[derive(Deserialize)]
struct Description {
    #[serde(default)]
    checks: Vec<Check>,
    #[serde(default)]
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Check {
    name: String,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    parameters: Vec<String>,
    result: String,
}

/// `findings` has no default: an answer that forgets it must not count as a pass.
#[derive(Deserialize)]
struct Verdict {
    findings: Vec<Reported>,
}

#[derive(Deserialize)]
struct Reported {
    message: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    sensitive: bool,
}

pub(super) fn exports(json: &str) -> Result<Exports, String> {
    let Description { checks, functions } = object(json)?;
    if checks.is_empty() && functions.is_empty() {
        return Err("it exports no check and no function".to_owned());
    }
    check_names("check", checks.iter().map(|check| &*check.name), "-_")?;
    check_names("function", functions.iter().map(|function| &*function.name), "_")?;
    let declare = |function: Function| {
        PluginFunction::new(function.name, function.parameters, function.result)
    };
    Ok(Exports {
        checks: checks.into_iter().map(|check| check.name).collect(),
        functions: functions.into_iter().map(declare).collect(),
    })
}

fn check_names<'a>(
    what: &str,
    names: impl Iterator<Item = &'a str>,
    punctuation: &str,
) -> Result<(), String> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || punctuation.contains(letter);
    let mut seen = HashSet::new();
    for name in names {
        let shown = clipped(name);
        if !name.starts_with(|first: char| first.is_ascii_alphabetic())
            || !name.chars().all(is_allowed)
        {
            return Err(format!(
                "the {what} name '{shown}' must be a letter, then letters, digits or `{punctuation}`"
            ));
        }
        if !seen.insert(name) {
            return Err(format!("it exports two {what}s named '{shown}'"));
        }
    }
    Ok(())
}

pub(super) fn findings(json: &str) -> Result<Vec<Finding>, String> {
    let convert = |reported: Reported| {
        let mut finding = Finding::new(reported.message, reported.path);
        finding.sensitive = reported.sensitive;
        finding
    };
    Ok(object::<Verdict>(json)?.findings.into_iter().map(convert).collect())
}

pub(super) fn value(json: String) -> Result<String, String> {
    serde_json::from_str::<IgnoredAny>(&json).map_err(malformed)?;
    Ok(json)
}

/// serde would also read a struct from an array.
fn object<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    if !json.trim_start().starts_with('{') {
        return Err(malformed("expected a JSON object"));
    }
    serde_json::from_str(json).map_err(malformed)
}

fn malformed(cause: impl std::fmt::Display) -> String {
    clipped(&format!("its answer is malformed: {cause}"))
}
