//! The JSON that a guest answers with. Unknown fields are ignored, so that the ABI can grow.

use std::collections::HashSet;

use celgate::{Finding, PluginAnswer, PluginFunction};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::error::{CallError, LoadError};
use crate::program::{Exports, parse_answer};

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
    findings: Vec<GuestFinding>,
    patch: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct GuestFinding {
    message: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    sensitive: bool,
}

pub(super) fn exports(json: &str) -> Result<Exports, LoadError> {
    let Description { checks, functions } = parse_answer(json.as_bytes())?;
    if checks.is_empty() && functions.is_empty() {
        return Err(LoadError::NoExports);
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
    kind: &'static str,
    names: impl Iterator<Item = &'a str>,
    punctuation: &'static str,
) -> Result<(), LoadError> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || punctuation.contains(letter);
    let mut seen = HashSet::new();
    for name in names {
        if !name.starts_with(|first: char| first.is_ascii_alphabetic())
            || !name.chars().all(is_allowed)
        {
            return Err(LoadError::InvalidExportName { kind, name: name.to_owned(), punctuation });
        }
        if !seen.insert(name) {
            return Err(LoadError::DuplicateExport { kind, name: name.to_owned() });
        }
    }
    Ok(())
}

pub(super) fn verdict(json: &str) -> Result<PluginAnswer, CallError> {
    let convert = |written: GuestFinding| {
        let mut finding = Finding::new(written.message, written.path);
        finding.sensitive = written.sensitive;
        finding
    };
    let Verdict { findings, patch } = parse_answer(json.as_bytes())?;
    let is_empty = |patch: &RawValue| serde_json::from_str::<[IgnoredAny; 0]>(patch.get()).is_ok();
    let patch = patch.filter(|patch| !is_empty(patch)).map(|patch| patch.get().to_owned());
    Ok(PluginAnswer::new(findings.into_iter().map(convert).collect(), patch))
}

pub(super) fn value(json: String) -> Result<String, CallError> {
    serde_json::from_str::<IgnoredAny>(&json).map_err(CallError::MalformedAnswer)?;
    Ok(json)
}
