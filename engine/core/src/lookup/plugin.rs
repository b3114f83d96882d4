//! The traits for plugins. `celgate-wasm` implements them; this crate runs no foreign code itself.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

/// Turns `Plugin` documents into plugins. Give one to [`EngineBuilder::plugins`](crate::EngineBuilder::plugins).
pub trait PluginLoader: Send + Sync {
    /// Called for each document whenever an engine is built. An error fails only the rules that
    /// use the plugin, each under its policy's `failurePolicy`.
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String>;

    /// [`PluginLoader::load`], for a caller that must know whether trying again could help.
    #[doc(hidden)]
    fn try_load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, PluginFailure> {
        self.load(spec).map_err(|message| PluginFailure { message, is_permanent: false })
    }
}

/// Why a plugin did not load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginFailure {
    /// The cause.
    pub message: String,
    /// Whether the module is known to be missing or faulty, as opposed to out of reach.
    pub is_permanent: bool,
}

/// What a `Plugin` document says about its code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PluginSpec {
    /// The document's name.
    pub name: String,
    /// Where the module is.
    pub source: PluginSource,
    /// The digest that the module's bytes must have, as 64 lower-case hex digits.
    pub sha256: Option<String>,
    /// The most memory for one call.
    pub memory_bytes: usize,
    /// The most time for one call.
    pub timeout: Duration,
}

impl PluginSpec {
    /// A spec with the default limits: 64 MiB and one second.
    pub fn new(name: impl Into<String>, source: PluginSource) -> PluginSpec {
        PluginSpec {
            name: name.into(),
            source,
            sha256: None,
            memory_bytes: 64 << 20,
            timeout: Duration::from_secs(1),
        }
    }
}

/// Where a plugin's module is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PluginSource {
    /// A file. A relative path in a document starts from the document's folder.
    File(PathBuf),
    /// An OCI reference, without `oci://`. It has a digest, or the spec has a `sha256`.
    Oci(String),
    /// A key of a ConfigMap, written `configmap://NAMESPACE/NAME/KEY`. Only a cluster has it.
    ConfigMap {
        /// The ConfigMap's namespace.
        namespace: String,
        /// Its name.
        name: String,
        /// A key of its `binaryData`.
        key: String,
    },
}

/// Loaded code. Its calls may come from many threads at once.
pub trait Plugin: Send + Sync {
    /// The names of its checks.
    fn checks(&self) -> &[String];

    /// Its functions.
    fn functions(&self) -> &[PluginFunction];

    /// The SHA-256 of its module, in hex, if it has one.
    #[doc(hidden)]
    fn sha256(&self) -> Option<&str> {
        None
    }

    /// Says what is wrong with a check's settings, when a policy loads.
    fn validate_settings(&self, check: &str, settings_json: &str) -> Result<(), String>;

    /// Runs a check on an AdmissionRequest. Where a policy for Pods covers a controller, the
    /// request's objects are the Pods.
    fn check(
        &self,
        check: &str,
        request_json: &str,
        settings_json: &str,
        host: &dyn PluginHost,
    ) -> Result<Vec<Finding>, String>;

    /// Runs a check as a mutation of a MutatingPolicy. By default it changes nothing.
    fn mutate(
        &self,
        check: &str,
        request_json: &str,
        settings_json: &str,
        host: &dyn PluginHost,
    ) -> Result<PluginAnswer, String> {
        Ok(PluginAnswer::new(self.check(check, request_json, settings_json, host)?, None))
    }

    /// Calls a function with a JSON array, and gives JSON. Bytes cross as base64, a duration as
    /// `"90s"`, and a timestamp in RFC 3339.
    fn call(
        &self,
        function: &str,
        arguments_json: &str,
        host: &dyn PluginHost,
    ) -> Result<String, String>;
}

/// A function that rules call as `plugins.NAME.function(…)`.
///
/// Its types are written `bool`, `int`, `uint`, `double`, `string`, `bytes`, `duration`,
/// `timestamp`, `dyn`, `list(T)` and `map(string, T)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PluginFunction {
    /// A CEL identifier.
    pub name: String,
    /// The types of its parameters.
    pub parameters: Vec<String>,
    /// The type of its result.
    pub result: String,
}

impl PluginFunction {
    /// A function with this name and these types.
    pub fn new(
        name: impl Into<String>,
        parameters: Vec<String>,
        result: impl Into<String>,
    ) -> Self {
        PluginFunction { name: name.into(), parameters, result: result.into() }
    }
}

/// Something that a check objects to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub message: String,
    /// The field, such as `spec.containers[0].image` or `data['a.b']`; empty for none.
    pub path: String,
    /// Whether the field's value, and its line in the file, must stay out of all output. A guest
    /// that finds a leaked credential sets it, or the report would print that credential.
    pub sensitive: bool,
}

impl Finding {
    /// A finding whose field may be shown.
    pub fn new(message: impl Into<String>, path: impl Into<String>) -> Finding {
        Finding { message: message.into(), path: path.into(), sensitive: false }
    }
}

/// What a check gives when it runs as a mutation.
#[derive(Clone)]
#[non_exhaustive]
pub struct PluginAnswer {
    /// With any, the request is denied.
    pub findings: Vec<Finding>,
    /// A JSON patch for the request's object, as JSON. It may hold a Secret's data.
    pub patch: Option<String>,
}

impl PluginAnswer {
    /// An answer with these findings and this patch.
    pub fn new(findings: Vec<Finding>, patch: Option<String>) -> PluginAnswer {
        PluginAnswer { findings, patch }
    }
}

/// What a plugin may ask for during one call.
pub trait PluginHost {
    /// When the call must end. A request's calls share their time.
    fn deadline(&self) -> Instant;

    /// One object as JSON, if it exists. It refuses a kind that the document does not list.
    fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Option<String>, String>;

    /// A JSON array of a kind's objects, in a namespace or with "" in all.
    fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Result<String, String>;

    /// Whether the call may have seen a Secret's data, so that its log lines must be dropped.
    fn handles_secret(&self) -> bool;

    /// The request's time, which is what `time.now()` gives.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// The request's Namespace as JSON, which is what `namespaceObject` gives. `None` for a
    /// cluster-scoped object.
    fn namespace(&self) -> Result<Option<String>, String> {
        Err("there is no request, and so no namespace".to_owned())
    }

    /// Takes a line of the plugin's log, for explanations and failed tests.
    fn log(&self, _line: &str) {}

    /// Takes a part of the call's error that holds no data, such as the place of a panic. Once the
    /// call may have seen a Secret's data, only that part is shown.
    #[doc(hidden)]
    fn keep_in_error(&self, _part: &str) {}
}
