//! The plugins of one engine.

use std::sync::Arc;
use std::time::Duration;

use celgate_cel::{Foreign, Type};

use super::{NativeFunction, Plugin, PluginFunction, PluginSpec};

pub(crate) struct LoadedPlugin {
    pub(crate) spec: PluginSpec,
    /// The API versions and kinds that it may look up.
    pub(crate) lookups: Vec<(String, String)>,
    pub(crate) code: Result<Arc<dyn Plugin>, PluginLoadError>,
}

/// Why a plugin's code cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginLoadError {
    /// The [`PluginLoader`](super::PluginLoader)'s own message.
    #[error("{0}")]
    Loader(String),
    #[error("its function {function:?} has the unknown type {name:?}")]
    UnknownType { function: String, name: String },
}

/// The code that an engine's rules can call.
#[derive(Clone, Default)]
pub(crate) struct Plugins {
    pub(crate) loaded: Arc<[Arc<LoadedPlugin>]>,
    pub(crate) native: Arc<[NativeFunction]>,
}

impl PluginFunction {
    /// The types of the parameters and of the result, or else the name that is no type.
    pub(super) fn signature(&self) -> Result<(Vec<Type>, Type), String> {
        let parse = |text: &String| Type::of_foreign(text).ok_or_else(|| text.clone());
        Ok((self.parameters.iter().map(parse).collect::<Result<_, _>>()?, parse(&self.result)?))
    }
}

impl LoadedPlugin {
    /// What its functions' names start with.
    pub(crate) fn prefix(&self) -> String {
        format!("plugins.{}.", self.spec.name.replace(['-', '.'], "_"))
    }

    /// The plugin's functions, for the type checker. A plugin that did not load accepts any call,
    /// so that the rules that call it still compile, and fail when they run.
    pub(crate) fn functions(&self) -> Result<Vec<Foreign>, PluginLoadError> {
        let reads_secrets = self.lookups.iter().any(|(_, kind)| kind == "Secret");
        let Ok(code) = &self.code else {
            return Ok(vec![Foreign { name: self.prefix(), signature: None, reads_secrets }]);
        };
        let declared = code.functions().iter().map(|function| {
            let signature = function.signature().map_err(|name| PluginLoadError::UnknownType {
                function: function.name.clone(),
                name,
            })?;
            Ok(Foreign {
                name: self.prefix() + &function.name,
                signature: Some(signature),
                reads_secrets,
            })
        });
        declared.collect()
    }
}

impl Plugins {
    pub(crate) fn is_empty(&self) -> bool {
        self.loaded.is_empty() && self.native.is_empty()
    }

    /// All functions, for the type checker.
    pub(crate) fn functions(&self) -> Vec<Foreign> {
        let native = self.native.iter().map(|NativeFunction { declared, .. }| Foreign {
            name: declared.name.clone(),
            signature: declared.signature().ok(),
            reads_secrets: false,
        });
        let loaded = self.loaded.iter().flat_map(|plugin| plugin.functions().unwrap_or_default());
        loaded.chain(native).collect()
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<LoadedPlugin>> {
        self.loaded.iter().find(|plugin| plugin.spec.name == name)
    }

    /// The plugin and the function that `plugins.NAME.function` stands for.
    pub(crate) fn function<'n>(&self, dotted: &'n str) -> Option<(&LoadedPlugin, &'n str)> {
        self.loaded
            .iter()
            .find_map(|plugin| Some((&**plugin, dotted.strip_prefix(&plugin.prefix())?)))
    }

    /// The time that one request's calls have together: the longest that any may take alone.
    pub(crate) fn shared_timeout(&self) -> Duration {
        self.loaded.iter().map(|plugin| plugin.spec.timeout).max().unwrap_or_default()
    }
}
