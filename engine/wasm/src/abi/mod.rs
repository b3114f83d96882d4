//! celgate's own protocol: the world in sdk/wit, as a component or as a core module.

mod answer;
mod component;
mod module;

use celgate::PluginAnswer;

use self::component::ComponentGuest;
use self::module::ModuleGuest;
use crate::error::{CallError, LoadError};
use crate::program::{Exports, ModuleOutline, Program};
use crate::sandbox::{Call, Compiler, check_answer_size};
use crate::wasi::preview1;

pub(crate) const PROTOCOL: &str = "celgate:plugin@1.0.0";

/// A function of the interface `guest`, with its arguments.
#[derive(Clone, Copy)]
enum Export<'a> {
    Describe,
    ValidateSettings { check: &'a str, settings: &'a str },
    Check { check: &'a str, request: &'a str, settings: &'a str },
    Call { function: &'a str, arguments: &'a str },
}

trait Guest: Send + Sync {
    fn imports(&self) -> Vec<String>;

    /// Makes one call on a fresh instance. The inner result is the ABI's `result<string, string>`.
    fn run(&self, call: Call<'_>, export: Export<'_>) -> Result<Result<String, String>, CallError>;
}

pub(crate) struct AbiProgram(Box<dyn Guest>);

impl AbiProgram {
    /// `outline` is `None` for a component.
    pub(crate) fn new(
        compiler: &Compiler<'_>,
        bytes: &[u8],
        outline: Option<&ModuleOutline<'_>>,
    ) -> Result<AbiProgram, LoadError> {
        outline.map_or(Ok(()), refuse_foreign_imports)?;
        Ok(AbiProgram(match outline.is_some_and(can_run_directly) {
            true => Box::new(ModuleGuest::new(compiler, bytes)?),
            false => Box::new(ComponentGuest::new(compiler, bytes)?),
        }))
    }

    fn run(&self, call: Call<'_>, export: Export<'_>) -> Result<String, CallError> {
        check_answer_size(self.0.run(call, export)?.map_err(CallError::Guest)?)
    }
}

fn refuse_foreign_imports(outline: &ModuleOutline<'_>) -> Result<(), LoadError> {
    let is_known = |module: &str| module.starts_with("celgate:") || module == preview1::MODULE;
    match outline.imports.iter().find(|(module, _)| !is_known(module)) {
        None => Ok(()),
        Some((module, _)) if module.starts_with("__wbindgen") => Err(LoadError::WasmBindgen),
        Some((module, name)) => {
            Err(LoadError::ForeignImport { module: module.to_string(), name: name.to_string() })
        }
    }
}

/// A core module starts faster than the component made from it, and WASI 0.1 needs no adapter. But
/// a world from any generator other than Rust's may ask for UTF-16, or for other export names.
fn can_run_directly(outline: &ModuleOutline<'_>) -> bool {
    outline.imports_from(preview1::MODULE)
        || outline.worlds.iter().all(|section| section.starts_with("component-type:wit-bindgen:"))
}

/// wasmtime and wit-component have different error types. Both print their causes with `#`.
fn wrong_world(error: impl std::fmt::Display) -> LoadError {
    LoadError::WrongWorld { cause: format!("{error:#}") }
}

impl Program for AbiProgram {
    fn protocol(&self) -> &'static str {
        PROTOCOL
    }

    fn imports(&self) -> Vec<String> {
        self.0.imports()
    }

    fn describe(&self, call: Call<'_>) -> Result<Exports, LoadError> {
        answer::exports(&self.run(call, Export::Describe)?)
    }

    fn validate_settings(
        &self,
        call: Call<'_>,
        check: &str,
        settings: &str,
    ) -> Result<(), CallError> {
        self.run(call, Export::ValidateSettings { check, settings }).map(drop)
    }

    fn check(
        &self,
        call: Call<'_>,
        check: &str,
        request: &str,
        settings: &str,
    ) -> Result<PluginAnswer, CallError> {
        answer::verdict(&self.run(call, Export::Check { check, request, settings })?)
    }

    fn call(&self, call: Call<'_>, function: &str, arguments: &str) -> Result<String, CallError> {
        answer::value(self.run(call, Export::Call { function, arguments })?)
    }
}
