//! Finds credentials written into Pods and ConfigMaps, and never repeats them.
//!
//! ```text
//! places (env, arguments, data) -> scan -> shapes, then assignments judged by name and entropy
//! ```

mod assignment;
mod entropy;
mod places;
mod scan;
mod shapes;

use celgate_sdk::{Finding, Plugin, Request, Result};
use serde::Deserialize;

use crate::scan::Leak;

celgate_sdk::export!(Plugin::new().check("no-credentials", no_credentials));

#[derive(Deserialize)]
#[serde(default)]
struct Settings {
    /// Environment variables and ConfigMap keys that are not scanned.
    ignore: Vec<String>,
    /// Whether a random-looking value counts even if nothing calls it a credential.
    entropy: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { ignore: Vec::new(), entropy: true }
    }
}

impl celgate_sdk::Settings for Settings {}

/// The object is read as plain JSON, since serde would quote a value of the wrong type in its error.
fn no_credentials(request: &Request, settings: &Settings) -> Result<Vec<Finding>> {
    let Some(object) = &request.object else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    for place in places::of(&request.kind.kind, object)? {
        if place.is_ignorable && settings.ignore.iter().any(|name| name == place.name) {
            continue;
        }
        if let Some(Leak { what, line }) = scan::first_leak(&place, settings.entropy) {
            let line =
                line.map(|line| format!(" on line {line} of this value")).unwrap_or_default();
            let message = format!("found {what}{line}; keep it in a Secret");
            findings.push(Finding::new(message).at(place.path).sensitive());
        }
    }
    Ok(findings)
}

#[cfg(test)]
mod tests;
