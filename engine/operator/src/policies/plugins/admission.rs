//! The modules that the admission of a document compiles it against.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use celgate::internal::PluginFailure;
use celgate::{Plugin, PluginLoader, PluginSpec};

use super::{ClusterPluginLoader, RunningModules, STILL_LOADING, code_of, is_file};
use crate::policies::documents::Document;

/// Waits for the modules that one document is about, and gives the running module of any other plugin.
/// It blocks, so do not use it from an async task.
pub(crate) struct AdmissionLoader {
    loader: Arc<ClusterPluginLoader>,
    running: RunningModules,
    /// `None` waits for nothing.
    document: Option<(Arc<Document>, Instant)>,
    failure: OnceLock<PluginFailure>,
}

impl AdmissionLoader {
    pub(crate) fn new(
        loader: &Arc<ClusterPluginLoader>,
        running: RunningModules,
        document: Option<(Arc<Document>, Instant)>,
    ) -> Arc<Self> {
        let loader = loader.clone();
        Arc::new(AdmissionLoader { loader, running, document, failure: OnceLock::new() })
    }

    /// For a document that is a Plugin, why its module has not loaded, if it has not.
    pub(crate) fn failure(&self) -> Option<&PluginFailure> {
        self.failure.get()
    }

    fn running(&self, spec: &PluginSpec) -> Option<Arc<dyn Plugin>> {
        self.running.0.get(&spec.name).map(|module| module.code.without_cache())
    }
}

impl PluginLoader for AdmissionLoader {
    fn load(&self, spec: &PluginSpec) -> Result<Arc<dyn Plugin>, String> {
        match &self.document {
            _ if is_file(spec) => self.loader.load(spec),
            Some((document, deadline)) if document.is_plugin_named(&spec.name) => {
                let outcome = self.loader.wait_for(spec, *deadline);
                // The author may push the module and apply the Plugin again at once.
                self.loader.forget_failure(spec);
                let still_loading =
                    || PluginFailure { message: STILL_LOADING.to_owned(), is_permanent: false };
                match outcome.unwrap_or_else(|| Err(still_loading())) {
                    Ok(code) => Ok(code.without_cache()),
                    Err(failure) => Err(self.failure.get_or_init(|| failure).message.clone()),
                }
            }
            Some((document, deadline)) if document.uses_plugin(&spec.name) => {
                match (self.loader.wait_for(spec, *deadline), self.running(spec)) {
                    (Some(Err(_)), Some(last_good)) => Ok(last_good),
                    (outcome, _) => Ok(code_of(outcome)?.without_cache()),
                }
            }
            _ => self.running(spec).ok_or_else(|| STILL_LOADING.to_owned()),
        }
    }
}
