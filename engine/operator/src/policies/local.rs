//! Loads the policies from files and packs, which are enforced beside the cluster's.

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use celgate::internal::RegoCompiler;
use celgate::{
    Diagnostic, DocumentStatus, Engine, EngineBuilder, Manifest, PluginLoader, Source, files_under,
};
use celgate_webhook::ServeError;
use celgate_webhook::components::{FileReloader, Reloadable};
use tokio::sync::Notify;

/// Policies from files and packs, to enforce beside the cluster's. Start from
/// [`LocalPolicies::default`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LocalPolicies {
    /// Files and folders, reloaded when they change.
    pub paths: Vec<PathBuf>,
    /// The names of built-in packs.
    pub packs: Vec<String>,
    /// Pairs of `POLICY.KEY` and a value, as for [`EngineBuilder::set`]. They apply to the policies
    /// from `paths` and `packs`.
    pub settings: Vec<(String, String)>,
    /// Whether to leave out what celgate does not support, as [`EngineBuilder::skip_unsupported`]
    /// does. It applies to the cluster's policies too.
    pub skip_unsupported: bool,
    /// The loader for all plugins, the cluster's included. Without a loader, a Plugin is an error.
    pub plugins: Option<Arc<dyn PluginLoader>>,
    /// For all ConstraintTemplates, as for [`EngineBuilder::rego`]. Without it, Rego is unsupported.
    pub rego: Option<Arc<dyn RegoCompiler>>,
}

/// The local files as of their last successful load. Engines are built from this snapshot, since
/// the files themselves may be half written just when a policy in the cluster changes.
pub(crate) struct LocalSnapshot {
    config: LocalPolicies,
    manifests: Vec<Manifest>,
    pub(crate) documents: Vec<DocumentStatus>,
    changed: Arc<Notify>,
}

impl LocalSnapshot {
    /// Loads the files, and has `reloader` reload them. `changed` is notified after each load.
    pub(crate) fn load_and_watch(
        reloader: &mut FileReloader,
        config: LocalPolicies,
        changed: Arc<Notify>,
    ) -> Result<Arc<ArcSwap<LocalSnapshot>>, ServeError> {
        let paths = config.paths.clone();
        reloader.load_and_watch(paths, Box::new(move |_| LocalSnapshot::load(&config, &changed)))
    }

    /// A builder with the local packs, manifests and settings, but no plugin loader.
    pub(crate) fn builder(&self) -> EngineBuilder {
        let builder = self.config.rego.iter().cloned().fold(Engine::builder(), EngineBuilder::rego);
        let mut builder = self.config.packs.iter().fold(builder, EngineBuilder::pack);
        if self.config.skip_unsupported {
            builder = builder.skip_unsupported();
        }
        let builder = self.manifests.iter().cloned().fold(builder, EngineBuilder::manifest);
        let settings = self.config.settings.iter();
        settings.fold(builder, |builder, (target, value)| builder.set(target, value))
    }

    fn load(
        config: &LocalPolicies,
        changed: &Arc<Notify>,
    ) -> Result<LocalSnapshot, Vec<Diagnostic>> {
        let manifests = read_manifests(&config.paths).map_err(|error| vec![error])?;
        let mut local = LocalSnapshot {
            config: config.clone(),
            manifests,
            documents: Vec::new(),
            changed: changed.clone(),
        };
        if !(config.paths.is_empty() && config.packs.is_empty() && config.settings.is_empty()) {
            let builder =
                config.plugins.iter().cloned().fold(local.builder(), EngineBuilder::plugins);
            let engine = builder.build().map_err(|error| error.diagnostics().to_vec())?;
            local.documents = engine.documents().to_vec();
        }
        Ok(local)
    }
}

fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Manifest>, Diagnostic> {
    let mut manifests = Vec::new();
    for path in paths {
        for file in files_under(path)? {
            manifests.extend(Source::read(&file)?.manifests());
        }
    }
    manifests.into_iter().collect()
}

impl Reloadable for LocalSnapshot {
    const SOURCE: &'static str = "policies";

    fn on_loaded(&self) {
        self.changed.notify_one();
    }
}
