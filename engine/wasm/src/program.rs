//! A compiled module, whichever protocol it speaks.

use celgate::{PluginAnswer, PluginFunction};
use serde::de::DeserializeOwned;
use wasmparser::{Parser, Payload};

use crate::component::ComponentProgram;
use crate::error::{CallError, LoadError};
use crate::kubewarden::KubewardenProgram;
use crate::sandbox::{Call, Compiler};

/// One protocol's way of talking to a module. Each method runs a fresh instance through its `Call`.
pub(crate) trait Program: Send + Sync {
    /// The protocol's name and version.
    fn protocol(&self) -> &'static str;

    /// The host functions that the module can call.
    fn imports(&self) -> Vec<String>;

    fn describe(&self, call: Call<'_>) -> Result<Exports, LoadError>;

    fn validate_settings(
        &self,
        call: Call<'_>,
        check: &str,
        settings: &str,
    ) -> Result<(), CallError>;

    fn check(
        &self,
        call: Call<'_>,
        check: &str,
        request: &str,
        settings: &str,
    ) -> Result<PluginAnswer, CallError>;

    fn call(&self, call: Call<'_>, function: &str, arguments: &str) -> Result<String, CallError>;
}

/// Reads a guest's answer, which must be a JSON object: serde would also read a struct from an array.
pub(crate) fn parse_answer<T: DeserializeOwned>(json: &[u8]) -> Result<T, CallError> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(CallError::AnswerNotAnObject);
    }
    serde_json::from_slice(json).map_err(CallError::MalformedAnswer)
}

/// What a module offers.
pub(crate) struct Exports {
    pub(crate) checks: Vec<String>,
    pub(crate) functions: Vec<PluginFunction>,
}

/// What a core module imports, as module and name.
pub(crate) type Imports<'a> = [(&'a str, &'a str)];

/// Compiles a module for the protocol that its imports show.
pub(crate) fn compile(
    compiler: &Compiler<'_>,
    bytes: &[u8],
) -> Result<Box<dyn Program>, LoadError> {
    if !Parser::is_core_wasm(bytes) && !Parser::is_component(bytes) {
        return Err(LoadError::NotWasm);
    }
    let imports = core_imports(bytes)?;
    if KubewardenProgram::recognizes(&imports) {
        return Ok(Box::new(KubewardenProgram::new(compiler, bytes)?));
    }
    Ok(Box::new(ComponentProgram::new(compiler, bytes, &imports)?))
}

/// A core module's imports. A component gives none here: its imports are checked at link time.
fn core_imports(bytes: &[u8]) -> wasmparser::Result<Vec<(&str, &str)>> {
    let mut imports = Vec::new();
    if Parser::is_core_wasm(bytes) {
        for payload in Parser::new(0).parse_all(bytes) {
            if let Payload::ImportSection(section) = payload? {
                for import in section.into_imports() {
                    imports.push(import.map(|import| (import.module, import.name))?);
                }
            }
        }
    }
    Ok(imports)
}
