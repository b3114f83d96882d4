//! From a `Plugin` document to something that the engine can call.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use celgate::internal::PluginFailure;
use celgate::{
    Finding, Plugin, PluginAnswer, PluginFunction, PluginHost, PluginLoader, PluginSource,
    PluginSpec,
};

use crate::cache::Cache;
use crate::error::{CallError, LoadError, SandboxError};
use crate::on_own_thread;
use crate::program::{self, Exports, Program};
use crate::sandbox::{Call, Compiler, Sandbox};
use crate::source::{self, Sources, Wasm};

/// Calls during a load get at least this long. No request waits for them, and a busy machine
/// should not make a plugin fail to load.
const MIN_LOAD_TIMEOUT: Duration = Duration::from_secs(5);
/// How many compiled modules stay in memory even if no engine uses them.
const RECENT_MODULES: usize = 8;

/// Loads plugins from files and registries. It costs nothing until the first one; keep it across
/// reloads, so that unchanged modules stay compiled.
pub struct Loader {
    sources: Sources,
    sandbox: OnceLock<Result<Arc<Sandbox>, Arc<SandboxError>>>,
    /// By the module's digest, the most recently loaded last.
    modules: Mutex<Vec<(String, Module)>>,
}

/// A module's compiled code. It is locked while the module compiles.
type Module = Arc<Mutex<Option<Arc<dyn Program>>>>;

/// What a module is, offers and needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// The SHA-256 of the module, in hex.
    pub sha256: String,
    /// The module's size in bytes.
    pub size: usize,
    /// The protocol that the module speaks.
    pub protocol: &'static str,
    /// The names of the exported checks.
    pub checks: Vec<String>,
    /// The exported functions.
    pub functions: Vec<PluginFunction>,
    /// The host functions that the module can call.
    pub imports: Vec<String>,
}

struct Loaded {
    sandbox: Arc<Sandbox>,
    spec: PluginSpec,
    sha256: String,
    program: Arc<dyn Program>,
    exports: Exports,
}

impl Loader {
    /// A loader that caches under `$CELGATE_CACHE_DIR`, else `$XDG_CACHE_HOME/celgate`, else
    /// `~/.cache/celgate`.
    pub fn new() -> Loader {
        Loader::with_cache(Cache::default_folder())
    }

    /// A loader that caches in this folder, or not on disk at all. A folder that other users can
    /// write to is not used.
    pub fn with_cache(folder: Option<PathBuf>) -> Loader {
        Loader {
            sources: Sources::new(Cache::new(folder)),
            sandbox: OnceLock::new(),
            modules: Mutex::default(),
        }
    }

    /// Loads a module to describe it. A reference need not be pinned for this.
    pub fn inspect(&self, source: PluginSource) -> Result<Inspection, String> {
        self.try_inspect(source).map_err(message)
    }

    fn try_inspect(&self, source: PluginSource) -> Result<Inspection, LoadError> {
        let spec = PluginSpec::new("inspected", source);
        let wasm = self.sources.fetch(&spec)?;
        let Loaded { program, exports, .. } = self.start(&spec, &wasm)?;
        Ok(Inspection {
            sha256: wasm.sha256,
            size: wasm.bytes.len(),
            protocol: program.protocol(),
            checks: exports.checks,
            functions: exports.functions,
            imports: program.imports(),
        })
    }

    fn load_pinned(&self, spec: &PluginSpec) -> Result<Loaded, LoadError> {
        if !source::is_pinned(spec) {
            return Err(LoadError::NotPinned);
        }
        self.start(spec, &self.sources.fetch(spec)?)
    }

    fn start(&self, spec: &PluginSpec, wasm: &Wasm) -> Result<Loaded, LoadError> {
        let sandbox =
            self.sandbox.get_or_init(|| Sandbox::new().map(Arc::new).map_err(Arc::new)).clone()?;
        let program = self.compile(&sandbox, wasm)?;
        let exports = while_loading(&sandbox, spec, |call| program.describe(call))?;
        Ok(Loaded { sandbox, spec: spec.clone(), sha256: wasm.sha256.clone(), program, exports })
    }

    /// Only the loads of one module wait for its compilation.
    fn compile(&self, sandbox: &Sandbox, wasm: &Wasm) -> Result<Arc<dyn Program>, LoadError> {
        let module = self.module(&wasm.sha256);
        let mut compiled = module.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = &*compiled {
            return Ok(program.clone());
        }
        let compiler = Compiler { sandbox, cache: &self.sources.cache, sha256: &wasm.sha256 };
        let program = on_own_thread(|| program::compile(&compiler, &wasm.bytes))?;
        Ok(compiled.insert(program.into()).clone())
    }

    /// Finds or adds a module's entry, and drops the older entries that nothing uses.
    fn module(&self, sha256: &str) -> Module {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let position = modules.iter().position(|(digest, _)| digest == sha256);
        let module = position.map(|position| modules.remove(position).1).unwrap_or_default();
        modules.push((sha256.to_owned(), module.clone()));
        let is_unused = |(_, module): &mut (String, Module)| {
            let compiled = Arc::get_mut(module).and_then(|module| module.get_mut().ok());
            compiled
                .is_some_and(|it| it.as_ref().is_none_or(|program| Arc::strong_count(program) == 1))
        };
        let older = ..modules.len().saturating_sub(RECENT_MODULES);
        modules.extract_if(older, is_unused).for_each(drop);
        module
    }
}

#[cfg(feature = "registry")]
impl Loader {
    /// Downloads only from these hosts, each written as `host`, `host:port` or `*.domain`. That covers
    /// redirects and token services too.
    #[must_use]
    pub fn with_allowed_hosts(mut self, hosts: &[String]) -> Loader {
        self.sources.allowed_hosts = Some(celgate_oci::AllowList::new(hosts));
        self
    }

    /// Publishes a module that loads as `HOST/REPOSITORY:TAG`, and gives that reference pinned by
    /// digest.
    pub fn push(&self, file: &std::path::Path, reference: &str) -> Result<String, String> {
        self.try_push(file.to_owned(), reference).map_err(message)
    }

    fn try_push(&self, file: PathBuf, reference: &str) -> Result<String, LoadError> {
        use crate::source::registry::{self, RegistryError};

        let image = registry::parse(reference)?;
        if image.digest().is_some() {
            return Err(RegistryError::PushToDigest.into());
        }
        let spec = PluginSpec::new("pushed", PluginSource::File(file));
        let wasm = self.sources.fetch(&spec)?;
        self.start(&spec, &wasm)?;
        Ok(format!("{image}@{}", registry::push(&image, wasm.bytes)?))
    }
}

impl Default for Loader {
    fn default() -> Loader {
        Loader::new()
    }
}

impl PluginLoader for Loader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        self.try_load(spec).map_err(|failure| failure.message)
    }

    fn try_load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, PluginFailure> {
        let loaded = self.load_pinned(spec).map_err(|error| PluginFailure {
            is_permanent: error.is_permanent(),
            message: message(error),
        });
        Ok(Arc::new(loaded?))
    }
}

impl Loaded {
    fn call_for<'a>(&'a self, export: &'a str, host: &'a dyn PluginHost) -> Call<'a> {
        Call { sandbox: &self.sandbox, spec: &self.spec, export, host }
    }
}

impl Plugin for Loaded {
    fn checks(&self) -> &[String] {
        &self.exports.checks
    }

    fn functions(&self) -> &[PluginFunction] {
        &self.exports.functions
    }

    fn sha256(&self) -> Option<&str> {
        Some(&self.sha256)
    }

    fn validate_settings(&self, check: &str, settings_json: &str) -> Result<(), String> {
        while_loading(&self.sandbox, &self.spec, |call| {
            self.program.validate_settings(call, check, settings_json)
        })
        .map_err(message)
    }

    fn check(
        &self,
        check: &str,
        request_json: &str,
        settings_json: &str,
        host: &dyn PluginHost,
    ) -> Result<Vec<Finding>, String> {
        match self.mutate(check, request_json, settings_json, host)? {
            // The guest accepted its own changed copy, not the object that would be stored.
            PluginAnswer { findings, patch: Some(_), .. } if findings.is_empty() => {
                Err(message(CallError::Mutated))
            }
            answer => Ok(answer.findings),
        }
    }

    fn mutate(
        &self,
        check: &str,
        request_json: &str,
        settings_json: &str,
        host: &dyn PluginHost,
    ) -> Result<PluginAnswer, String> {
        self.program
            .check(self.call_for(check, host), check, request_json, settings_json)
            .map_err(|error| call_message(&error, host))
    }

    fn call(
        &self,
        function: &str,
        arguments_json: &str,
        host: &dyn PluginHost,
    ) -> Result<String, String> {
        self.program
            .call(self.call_for(function, host), function, arguments_json)
            .map_err(|error| call_message(&error, host))
    }
}

/// The public methods and the plugin traits give their errors as text.
fn message(error: impl std::error::Error) -> String {
    error.to_string()
}

fn call_message(error: &CallError, host: &dyn PluginHost) -> String {
    error.without_data().inspect(|part| host.keep_in_error(part));
    error.to_string()
}

/// Makes a call that belongs to no request.
fn while_loading<T>(sandbox: &Sandbox, spec: &PluginSpec, body: impl FnOnce(Call<'_>) -> T) -> T {
    let mut spec = spec.clone();
    spec.timeout = spec.timeout.max(MIN_LOAD_TIMEOUT);
    body(Call {
        sandbox,
        spec: &spec,
        export: "",
        host: &LoadTimeHost(Instant::now() + spec.timeout),
    })
}

/// The host for calls during a load: it has a deadline, and answers no lookups.
struct LoadTimeHost(Instant);

const NO_LOOKUPS: &str = "it cannot look anything up while a policy loads";

impl PluginHost for LoadTimeHost {
    fn deadline(&self) -> Instant {
        self.0
    }

    fn get(&self, _: &str, _: &str, _: &str, _: &str) -> Result<Option<String>, String> {
        Err(NO_LOOKUPS.to_owned())
    }

    fn list(&self, _: &str, _: &str, _: &str) -> Result<String, String> {
        Err(NO_LOOKUPS.to_owned())
    }

    fn handles_secret(&self) -> bool {
        false
    }
}
