//! Kubewarden's policies: core modules that speak waPC, most of them built for WASI.
//!
//! ```text
//! operation + JSON -> wapc (a fresh instance) -> JSON
//!                      |-> capabilities: log, get, list      |-> wasi: nothing granted
//! ```

mod capabilities;
mod memory;
mod selector;
mod wapc;
mod wasi;

use std::borrow::Cow;
use std::collections::BTreeMap;

use celgate::Finding;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use self::wapc::Guest;
use crate::program::{Exports, Imports, Program};
use crate::sandbox::{Call, Compiler, clipped};

const CHECK: &str = "validate";

pub(crate) struct KubewardenProgram(Guest);

#[derive(Deserialize)]
struct SettingsVerdict {
    valid: bool,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    accepted: bool,
    message: Option<String>,
    mutated_object: Option<IgnoredAny>,
}

impl KubewardenProgram {
    pub(crate) fn is_called_for(imports: &Imports<'_>) -> bool {
        imports.iter().any(|(module, _)| *module == wapc::MODULE)
    }

    pub(crate) fn new(compiler: &Compiler<'_>, bytes: &[u8]) -> Result<KubewardenProgram, String> {
        Guest::link(&compiler.compile(|| Ok(Cow::Borrowed(bytes)))?).map(KubewardenProgram)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        operation: &'static str,
        payload: String,
    ) -> Result<T, String> {
        let answer = self.0.invoke(call, operation, payload)??;
        // serde would also read a struct from an array.
        if !answer.trim_ascii_start().starts_with(b"{") {
            return Err("its answer is malformed: expected a JSON object".to_owned());
        }
        serde_json::from_slice(&answer)
            .map_err(|error| clipped(&format!("its answer is malformed: {error}")))
    }
}

impl Program for KubewardenProgram {
    fn protocol(&self) -> &'static str {
        "Kubewarden v1 (waPC)"
    }

    fn imports(&self) -> Vec<String> {
        self.0.imports()
    }

    fn describe(&self, call: Call<'_>) -> Result<Exports, String> {
        // Policies from Kubewarden's Go template refuse the question, and speak v1.
        if let Ok(version) = self.0.invoke(call, "protocol_version", String::new())?
            && version.trim_ascii() != br#""v1""#
        {
            let version = clipped(&String::from_utf8_lossy(&version));
            return Err(format!(
                "it speaks Kubewarden's protocol {version}, and celgate only \"v1\""
            ));
        }
        Ok(Exports { checks: vec![CHECK.to_owned()], functions: Vec::new() })
    }

    fn validate_settings(&self, call: Call<'_>, _: &str, settings: &str) -> Result<(), String> {
        let verdict: SettingsVerdict = self.ask(call, "validate_settings", settings.to_owned())?;
        if verdict.valid { Ok(()) } else { Err(or_else(verdict.message, "it gave no reason")) }
    }

    fn check(
        &self,
        call: Call<'_>,
        _: &str,
        request: &str,
        settings: &str,
    ) -> Result<Vec<Finding>, String> {
        let request = without_nulls(request).map_err(|_| "the request is no JSON object")?;
        let payload = format!(r#"{{"request":{request},"settings":{settings}}}"#);
        let verdict: Verdict = self.ask(call, CHECK, payload)?;
        if !verdict.accepted {
            let message = or_else(verdict.message, "the policy rejected the request");
            return Ok(vec![Finding::new(message, "")]);
        }
        match verdict.mutated_object {
            // What it accepts is the changed object, which is not the one that would be stored.
            Some(_) => Err("it mutated the object, and celgate only validates".to_owned()),
            None => Ok(Vec::new()),
        }
    }

    fn call(&self, _: Call<'_>, _: &str, _: &str) -> Result<String, String> {
        Err("a Kubewarden policy has no functions".to_owned())
    }
}

fn or_else(message: Option<String>, default: &str) -> String {
    clipped(message.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(default))
}

/// Kubewarden leaves out what a request lacks, and its Rust SDK cannot read `"options": null`.
fn without_nulls(request: &str) -> serde_json::Result<String> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(request)?;
    fields.retain(|_, value| value.get() != "null");
    serde_json::to_string(&fields)
}
