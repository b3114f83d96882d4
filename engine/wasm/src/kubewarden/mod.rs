//! Kubewarden's policies: core modules that speak waPC, most of them built for WASI.
//!
//! ```text
//! operation + JSON -> wapc (a fresh instance) -> JSON
//!                      |-> capabilities: log, get, list
//! ```

mod capabilities;
mod selector;
mod wapc;

use std::borrow::Cow;
use std::collections::BTreeMap;

use celgate::{Finding, PluginAnswer};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub(crate) use self::capabilities::LookupError;
use self::wapc::{Guest, Reply};
use crate::error::{CallError, LoadError, one_line};
use crate::program::{Exports, ModuleOutline, Program, parse_answer};
use crate::sandbox::{Call, Compiler};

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
    mutated_object: Option<Box<RawValue>>,
}

impl KubewardenProgram {
    pub(crate) fn recognizes(outline: &ModuleOutline<'_>) -> bool {
        outline.imports_from(wapc::MODULE)
    }

    pub(crate) fn new(
        compiler: &Compiler<'_>,
        bytes: &[u8],
    ) -> Result<KubewardenProgram, LoadError> {
        Guest::link(&compiler.compile(|| Ok(Cow::Borrowed(bytes)))?).map(KubewardenProgram)
    }

    fn invoke<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        operation: &'static str,
        payload: String,
    ) -> Result<T, CallError> {
        match self.0.invoke(call, operation, payload)? {
            Reply::Response(answer) => parse_answer(&answer),
            Reply::Error(message) => Err(CallError::Guest(message)),
        }
    }
}

impl Program for KubewardenProgram {
    fn protocol(&self) -> &'static str {
        "Kubewarden v1 (waPC)"
    }

    fn imports(&self) -> Vec<String> {
        self.0.imports()
    }

    fn describe(&self, call: Call<'_>) -> Result<Exports, LoadError> {
        // Policies from Kubewarden's Go template do not have this operation, and speak v1.
        if let Reply::Response(version) = self.0.invoke(call, "protocol_version", String::new())?
            && version.trim_ascii() != br#""v1""#
        {
            return Err(LoadError::KubewardenVersion(String::from_utf8_lossy(&version).into()));
        }
        Ok(Exports { checks: vec![CHECK.to_owned()], functions: Vec::new() })
    }

    fn validate_settings(&self, call: Call<'_>, _: &str, settings: &str) -> Result<(), CallError> {
        let verdict: SettingsVerdict =
            self.invoke(call, "validate_settings", settings.to_owned())?;
        if verdict.valid {
            Ok(())
        } else {
            Err(CallError::Guest(message_or(verdict.message, "it gave no reason")))
        }
    }

    fn check(
        &self,
        call: Call<'_>,
        _: &str,
        request: &str,
        settings: &str,
    ) -> Result<PluginAnswer, CallError> {
        let request = without_nulls(request).map_err(|_| CallError::MalformedRequest)?;
        let payload = format!(r#"{{"request":{request},"settings":{settings}}}"#);
        let verdict: Verdict = self.invoke(call, CHECK, payload)?;
        if !verdict.accepted {
            let message = message_or(verdict.message, "the policy rejected the request");
            return Ok(PluginAnswer::new(vec![Finding::new(one_line(&message), "")], None));
        }
        let replace = |object| format!(r#"[{{"op":"replace","path":"","value":{object}}}]"#);
        Ok(PluginAnswer::new(Vec::new(), verdict.mutated_object.map(replace)))
    }

    fn call(&self, _: Call<'_>, _: &str, _: &str) -> Result<String, CallError> {
        Err(CallError::NoFunctions)
    }
}

fn message_or(message: Option<String>, default: &str) -> String {
    message.filter(|text| !text.trim().is_empty()).unwrap_or_else(|| default.to_owned())
}

/// Kubewarden leaves out what a request lacks, and its Rust SDK cannot read `"options": null`.
fn without_nulls(request: &str) -> serde_json::Result<String> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(request)?;
    fields.retain(|_, value| value.get() != "null");
    serde_json::to_string(&fields)
}
