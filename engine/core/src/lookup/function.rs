//! The types of a native CEL function, for [`EngineBuilder::function`](crate::EngineBuilder::function).
//! They are those of `celgate-sdk`, so the same Rust function also works in a plugin.

use std::sync::Arc;

pub use celgate_sdk::{CelValue, Error, Function, Json, Result};
use serde_json::Value;

use super::PluginFunction;

/// A Rust function that rules call by its dotted name.
#[derive(Clone)]
pub(crate) struct NativeFunction {
    pub(crate) declared: PluginFunction,
    body: Arc<dyn Fn(Vec<Value>) -> Result<Value> + Send + Sync>,
}

impl NativeFunction {
    pub(crate) fn new<F: Function<Arguments> + Send + Sync, Arguments>(
        name: String,
        function: F,
    ) -> NativeFunction {
        let (parameters, result) = F::signature();
        NativeFunction {
            declared: PluginFunction::new(name, parameters, result),
            body: Arc::new(move |arguments| function.invoke(arguments)),
        }
    }

    /// Takes a JSON array, and gives JSON, as [`Plugin::call`](super::Plugin::call) does.
    pub(crate) fn call(&self, arguments: &str) -> Result<String, String> {
        let arguments = serde_json::from_str(arguments).map_err(Error::from);
        let result = arguments.and_then(|arguments| (self.body)(arguments));
        result.map(|value| value.to_string()).map_err(|error| error.to_string())
    }

    /// Why no rule could call it, if none could. `earlier` are the functions added before it.
    pub(crate) fn problem(&self, earlier: &[NativeFunction]) -> Option<String> {
        let is_identifier = |text: &str| {
            text.starts_with(|first: char| first.is_ascii_alphabetic())
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let name = &self.declared.name;
        let problem = if !name.contains('.') || !name.split('.').all(is_identifier) {
            "must be named with a prefix and a dot, as in `acme.isTeam`".to_owned()
        } else if name.starts_with("plugins.") {
            "cannot start with `plugins.`, which is for Plugins".to_owned()
        } else if earlier.iter().any(|other| other.declared.name == *name) {
            "was added twice".to_owned()
        } else {
            format!("has the unknown type {:?}", self.declared.signature().err()?)
        };
        Some(format!("the function '{name}' {problem}"))
    }
}
