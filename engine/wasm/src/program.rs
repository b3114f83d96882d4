//! A compiled module, whichever protocol it speaks.

use celgate::{Finding, PluginFunction};
use wasmparser::{Parser, Payload};

use crate::component::ComponentProgram;
use crate::kubewarden::KubewardenProgram;
use crate::sandbox::{Call, Compiler};

/// One protocol's way of talking to a module. Each method runs a fresh instance through its `Call`.
pub(crate) trait Program: Send + Sync {
    /// The protocol's name and version.
    fn protocol(&self) -> &'static str;

    /// The host functions that the module can call.
    fn imports(&self) -> Vec<String>;

    fn describe(&self, call: Call<'_>) -> Result<Exports, String>;

    fn validate_settings(&self, call: Call<'_>, check: &str, settings: &str) -> Result<(), String>;

    fn check(
        &self,
        call: Call<'_>,
        check: &str,
        request: &str,
        settings: &str,
    ) -> Result<Vec<Finding>, String>;

    fn call(&self, call: Call<'_>, function: &str, arguments: &str) -> Result<String, String>;
}

/// What a module offers.
pub(crate) struct Exports {
    pub(crate) checks: Vec<String>,
    pub(crate) functions: Vec<PluginFunction>,
}

/// What a core module imports, as module and name.
pub(crate) type Imports<'a> = [(&'a str, &'a str)];

/// Compiles a module for the protocol that its imports call for.
pub(crate) fn compile(compiler: &Compiler<'_>, bytes: &[u8]) -> Result<Box<dyn Program>, String> {
    if !Parser::is_core_wasm(bytes) && !Parser::is_component(bytes) {
        return Err("it is not a WebAssembly module".to_owned());
    }
    let imports = core_imports(bytes).map_err(|error| format!("the module is damaged: {error}"))?;
    if KubewardenProgram::is_called_for(&imports) {
        return Ok(Box::new(KubewardenProgram::new(compiler, bytes)?));
    }
    Ok(Box::new(ComponentProgram::new(compiler, bytes, &imports)?))
}

/// A component has none: its own are checked when it is linked.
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
