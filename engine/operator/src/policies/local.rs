//! The policies that come from files and packs, beside the cluster's own.

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use celgate::{
    Diagnostic, DocumentStatus, Engine, EngineBuilder, Manifest, PluginLoader, Source, files_under,
};
use tokio::sync::Notify;

use celgate_webhook::ServeError;
use celgate_webhook::components::{FileReloader, Reloadable};

/// What is enforced beside the cluster's policies. Start from [`LocalPolicies::default`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LocalPolicies {
    /// Files and folders, reloaded when they change.
    pub paths: Vec<PathBuf>,
    /// The names of built-in packs.
    pub packs: Vec<String>,
    /// `POLICY.KEY` and a value, as for [`EngineBuilder::set`], for the policies of those two.
    pub settings: Vec<(String, String)>,
    /// Loads all plugins, the cluster's too. Without one, a Plugin is an error.
    pub plugins: Option<Arc<dyn PluginLoader>>,
}

/// The files as they were when they last loaded without a fault. An engine is built from this and
/// never from the files, which might be half written just when a policy in the cluster changes.
pub(crate) struct Local {
    given: LocalPolicies,
    manifests: Vec<Manifest>,
    pub(crate) documents: Vec<DocumentStatus>,
    changed: Arc<Notify>,
}

impl Local {
    pub(crate) fn keep_loaded(
        reloaders: &mut FileReloader,
        given: LocalPolicies,
        changed: Arc<Notify>,
    ) -> Result<Arc<ArcSwap<Local>>, ServeError> {
        let paths = given.paths.clone();
        reloaders.load_and_watch(paths, Box::new(move |_| Local::load(&given, &changed)))
    }

    /// Has everything but a loader of plugins.
    pub(crate) fn builder(&self) -> EngineBuilder {
        let builder = self.given.packs.iter().fold(Engine::builder(), EngineBuilder::pack);
        let builder = self.manifests.iter().cloned().fold(builder, EngineBuilder::manifest);
        let settings = self.given.settings.iter();
        settings.fold(builder, |builder, (target, value)| builder.set(target, value))
    }

    fn load(given: &LocalPolicies, changed: &Arc<Notify>) -> Result<Local, Vec<Diagnostic>> {
        let manifests = read(&given.paths).map_err(|fault| vec![fault])?;
        let (documents, changed) = (Vec::new(), changed.clone());
        let mut local = Local { given: given.clone(), manifests, documents, changed };
        if !(given.paths.is_empty() && given.packs.is_empty() && given.settings.is_empty()) {
            let builder =
                given.plugins.iter().cloned().fold(local.builder(), EngineBuilder::plugins);
            let engine = builder.build().map_err(|error| error.diagnostics().to_vec())?;
            local.documents = engine.documents().to_vec();
        }
        Ok(local)
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Manifest>, Diagnostic> {
    let mut manifests = Vec::new();
    for path in paths {
        for file in files_under(path)? {
            manifests.extend(Source::read(&file)?.manifests());
        }
    }
    manifests.into_iter().collect()
}

impl Reloadable for Local {
    const SOURCE: &'static str = "policies";

    fn on_loaded(&self) {
        self.changed.notify_one();
    }
}
