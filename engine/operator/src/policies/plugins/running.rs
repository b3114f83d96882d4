//! The module that each plugin runs: its newest, or else the last one that worked.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use celgate::{Plugin, PluginLoader, PluginSpec};

use super::{CachingPlugin, ClusterPluginLoader, LOAD_GRACE, code_of, is_file, lock};

/// The modules of one engine, by the plugin's name.
#[derive(Clone, Default)]
pub(crate) struct RunningModules(pub(super) BTreeMap<String, RunningModule>);

#[derive(Clone)]
pub(super) struct RunningModule {
    pub(super) code: Arc<CachingPlugin>,
    /// Why this is not the module that the Plugin names, if it is not.
    kept_because: Option<String>,
}

/// A plugin whose first attempt to load has not ended.
pub(crate) struct PendingPlugin {
    pub(crate) name: String,
    /// Whether its users should still wait for it.
    pub(crate) is_in_grace: bool,
}

/// A loader for one compile, which notes what it gave and what it could not give yet.
pub(crate) struct RecordingLoader {
    loader: Arc<ClusterPluginLoader>,
    previous: RunningModules,
    /// The plugins that must keep their previous module, and why.
    held_back: BTreeMap<String, String>,
    given: Mutex<(RunningModules, Vec<PendingPlugin>)>,
}

impl RunningModules {
    pub(crate) fn has(&self, plugin: &str) -> bool {
        self.0.contains_key(plugin)
    }

    pub(crate) fn sha256(&self, plugin: &str) -> Option<&str> {
        self.0.get(plugin)?.code.sha256()
    }

    /// The plugins that run their last good module, each with the reason.
    pub(crate) fn kept(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, module)| Some((&**name, module.kept_because.as_deref()?)))
    }

    /// The plugins that ran another module in `previous`.
    pub(crate) fn replaced_since(&self, previous: &RunningModules) -> Vec<String> {
        let replaced = self.0.iter().filter(|(name, module)| {
            previous.0.get(*name).is_some_and(|before| !Arc::ptr_eq(&before.code, &module.code))
        });
        replaced.map(|(name, _)| name.clone()).collect()
    }
}

impl RecordingLoader {
    pub(crate) fn new(
        loader: &Arc<ClusterPluginLoader>,
        previous: RunningModules,
        held_back: BTreeMap<String, String>,
    ) -> Arc<Self> {
        let loader = loader.clone();
        Arc::new(RecordingLoader { loader, previous, held_back, given: Mutex::default() })
    }

    pub(crate) fn take_given(&self) -> (RunningModules, Vec<PendingPlugin>) {
        std::mem::take(&mut lock(&self.given))
    }
}

impl PluginLoader for RecordingLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        if is_file(spec) {
            return self.loader.load(spec);
        }
        let name = &spec.name;
        let (outcome, started) = self.loader.find_or_start(spec);
        let outcome = outcome.borrow().clone();
        let (running, pending) = &mut *lock(&self.given);
        if outcome.is_none() {
            let is_in_grace = started.elapsed() < LOAD_GRACE;
            pending.push(PendingPlugin { name: name.clone(), is_in_grace });
        }
        let keep = |before: &RunningModule, reason| RunningModule {
            code: before.code.clone(),
            kept_because: Some(reason),
        };
        let module = match (code_of(outcome), self.previous.0.get(name), self.held_back.get(name)) {
            (_, Some(before), Some(reason)) => keep(before, reason.clone()),
            (Err(cause), Some(before), None) => {
                keep(before, format!("its new module did not load: {cause}"))
            }
            (newest, _, _) => RunningModule { code: newest?, kept_because: None },
        };
        running.0.insert(name.clone(), module.clone());
        Ok(module.code)
    }
}
