//! The plugins of one engine.

use std::sync::Arc;
use std::time::Duration;

use celgate_cel::{Foreign, Type};

use super::{Plugin, PluginSpec};

pub(crate) struct Loaded {
    pub(crate) spec: PluginSpec,
    /// The API versions and kinds that it may look up.
    pub(crate) lookups: Vec<(String, String)>,
    /// Or why it did not load.
    pub(crate) code: Result<Arc<dyn Plugin>, String>,
}

#[derive(Clone, Default)]
pub(crate) struct Plugins(pub(crate) Arc<[Arc<Loaded>]>);

impl Loaded {
    /// What its functions' names start with.
    pub(crate) fn prefix(&self) -> String {
        format!("plugins.{}.", self.spec.name.replace(['-', '.'], "_"))
    }

    /// Its functions for the type checker. One that did not load has them all, so that the rules
    /// that call it still compile, and fail when they run.
    pub(crate) fn functions(&self) -> Result<Vec<Foreign>, String> {
        let reads_secrets = self.lookups.iter().any(|(_, kind)| kind == "Secret");
        let Ok(code) = &self.code else {
            return Ok(vec![Foreign { name: self.prefix(), signature: None, reads_secrets }]);
        };
        let declared = code.functions().iter().map(|function| {
            let parse = |text: &String| {
                Type::of_foreign(text).ok_or_else(|| {
                    format!("its function {:?} has the unknown type {text:?}", function.name)
                })
            };
            let signature = (
                function.parameters.iter().map(parse).collect::<Result<_, _>>()?,
                parse(&function.result)?,
            );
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
    pub(crate) fn named(&self, name: &str) -> Option<&Arc<Loaded>> {
        self.0.iter().find(|plugin| plugin.spec.name == name)
    }

    /// The plugin and the function that `plugins.NAME.function` stands for.
    pub(crate) fn function<'n>(&self, dotted: &'n str) -> Option<(&Loaded, &'n str)> {
        self.0.iter().find_map(|plugin| Some((&**plugin, dotted.strip_prefix(&plugin.prefix())?)))
    }

    /// The time that one request's calls have together: the longest that any may take alone.
    pub(crate) fn shared_time(&self) -> Duration {
        self.0.iter().map(|plugin| plugin.spec.timeout).max().unwrap_or_default()
    }
}
