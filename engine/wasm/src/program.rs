//! A compiled module, whichever protocol it speaks.

use std::collections::BTreeSet;

use celgate::{PluginAnswer, PluginFunction};
use serde::de::DeserializeOwned;
use wasmparser::{Parser, Payload};
use wasmtime::Module;

use crate::abi::AbiProgram;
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

/// What a core module says of itself before it is compiled.
#[derive(Default)]
pub(crate) struct ModuleOutline<'a> {
    /// The module and the name of each import.
    pub(crate) imports: Vec<(&'a str, &'a str)>,
    /// The names of the custom sections that hold a WIT world.
    pub(crate) worlds: Vec<&'a str>,
}

impl<'a> ModuleOutline<'a> {
    fn read(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let mut outline = ModuleOutline::default();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        outline.imports.push(import.map(|import| (import.module, import.name))?);
                    }
                }
                Payload::CustomSection(section) if section.name().starts_with("component-type") => {
                    outline.worlds.push(section.name());
                }
                _ => {}
            }
        }
        Ok(outline)
    }

    pub(crate) fn imports_from(&self, module: &str) -> bool {
        self.imports.iter().any(|(imported, _)| *imported == module)
    }
}

/// A compiled module's distinct imports, with `separator` between module and name.
pub(crate) fn import_names(module: &Module, separator: char) -> Vec<String> {
    let names = module.imports().map(|it| format!("{}{separator}{}", it.module(), it.name()));
    BTreeSet::from_iter(names).into_iter().collect()
}

/// Compiles a module for the protocol that its imports show.
pub(crate) fn compile(
    compiler: &Compiler<'_>,
    bytes: &[u8],
) -> Result<Box<dyn Program>, LoadError> {
    if !Parser::is_core_wasm(bytes) && !Parser::is_component(bytes) {
        return Err(LoadError::NotWasm);
    }
    let outline = Parser::is_core_wasm(bytes).then(|| ModuleOutline::read(bytes)).transpose()?;
    if outline.as_ref().is_some_and(KubewardenProgram::recognizes) {
        return Ok(Box::new(KubewardenProgram::new(compiler, bytes)?));
    }
    Ok(Box::new(AbiProgram::new(compiler, bytes, outline.as_ref())?))
}
