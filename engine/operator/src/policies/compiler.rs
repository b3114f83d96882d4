//! Builds an engine from the local policies and the cluster's, again whenever either changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::ArcSwap;
use celgate::{Diagnostic, DocumentStatus, Engine, PluginLoader};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::Settings;
use crate::policies::documents::{Document, Documents, Role};
use crate::policies::local::Local;
use crate::policies::plugins::{Plugins, RETRY_PAUSE};
use celgate_webhook::components::{Metrics, ReloadResult};

/// Its name in the metrics of reloads.
const SOURCE: &str = "cluster";

/// An engine, and what it was built from.
pub(crate) struct Compiled {
    pub(crate) engine: Engine,
    pub(crate) documents: Vec<Arc<Document>>,
    local: Arc<Local>,
}

/// Why a document does not do its job: a reason in one word, for a status, and the cause.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

pub(crate) const NAMESPACE_NOT_LISTED: &str = "NamespaceNotListed";

pub(crate) struct Compiler {
    pub(crate) settings: Arc<Settings>,
    pub(crate) documents: Documents,
    pub(crate) local: Arc<ArcSwap<Local>>,
    pub(crate) plugins: Option<Arc<Plugins>>,
    pub(crate) metrics: Arc<Metrics>,
    /// `None` until everything has loaded once.
    pub(crate) in_force: watch::Sender<Option<Arc<Compiled>>>,
}

impl Compiler {
    /// Runs for ever. `changed` is told of documents and files, and `modules_changed` of ConfigMaps.
    pub(crate) async fn run(self: Arc<Self>, changed: Arc<Notify>, modules_changed: Arc<Notify>) {
        self.metrics.init_reload_series(SOURCE);
        let mut must_retry = false;
        loop {
            let is_forced = tokio::select! {
                () = changed.notified() => false,
                () = modules_changed.notified() => true,
                () = sleep(RETRY_PAUSE), if must_retry => true,
            };
            let compiler = self.clone();
            if spawn_blocking(move || compiler.update(is_forced)).await.is_err() {
                tracing::error!("celgate failed while loading policies, which is a bug");
                self.metrics.count_reload(SOURCE, ReloadResult::Failure);
                must_retry = true;
            } else {
                must_retry =
                    self.current().is_some_and(|now| now.failed_plugins().next().is_some());
            }
        }
    }

    pub(crate) fn current(&self) -> Option<Arc<Compiled>> {
        self.in_force.borrow().clone()
    }

    pub(crate) fn loader(&self) -> Option<Arc<dyn PluginLoader>> {
        self.plugins.clone().map(|plugins| plugins as _)
    }

    pub(crate) fn compile(
        &self,
        documents: Vec<Arc<Document>>,
        loader: Option<Arc<dyn PluginLoader>>,
    ) -> Compiled {
        let local = self.local.load_full();
        let mut builder = loader.into_iter().fold(local.builder(), |to, it| to.plugins(it));
        if let Some(earlier) = self.current() {
            builder = builder.reusing(&earlier.engine);
        }
        let counts = |document: &&Arc<Document>| {
            set_aside(document, &local.documents, &self.settings).is_none()
        };
        let sources = documents.iter().filter(counts).map(|document| document.to_source());
        let engine = sources.fold(builder, |to, source| to.source(source)).build_leniently();
        Compiled { engine, documents, local }
    }

    fn update(&self, is_forced: bool) {
        let Some(stored) = self.documents.all() else { return };
        let documents = Vec::from_iter(stored.into_iter().map(|stored| stored.document));
        let earlier = self.current();
        let is_same = |earlier: &Arc<Compiled>| {
            earlier.documents == documents && Arc::ptr_eq(&earlier.local, &self.local.load())
        };
        if !is_forced && earlier.as_ref().is_some_and(is_same) {
            return;
        }
        let compiled = Arc::new(self.compile(documents, self.loader()));
        self.metrics.set_active_policies(compiled.engine.policy_names());
        self.in_force.send_replace(Some(compiled.clone()));
        if let Some(plugins) = &self.plugins {
            plugins.keep_only(|name| compiled.plugins().any(|plugin| plugin.name == name));
        }
        let logged = earlier.as_ref().map(|it| it.complaints(&self.settings)).unwrap_or_default();
        for problem in compiled.complaints(&self.settings).difference(&logged) {
            tracing::warn!(problem, "policy warning");
        }
        tracing::info!(count = compiled.engine.policy_names().count(), "policies loaded");
        if earlier.is_some() {
            self.metrics.count_reload(SOURCE, ReloadResult::Success);
        }
    }
}

impl Compiled {
    /// What the engine made of one of `documents`, unless that is not in force as it is written.
    pub(crate) fn outcome(
        &self,
        document: &Document,
        settings: &Settings,
    ) -> Result<&DocumentStatus, Problem> {
        if let Some(problem) = set_aside(document, &self.local.documents, settings) {
            return Err(problem);
        }
        let invalid = |message| Problem { reason: "Invalid", message };
        match self.engine.documents().iter().find(|status| document.is_subject_of(status)) {
            None => Err(invalid("it could not be read".to_owned())),
            Some(status) if status.errors.is_empty() => Ok(status),
            Some(status) => Err(invalid(describe(&status.errors, document))),
        }
    }

    pub(crate) fn failed_plugins(&self) -> impl Iterator<Item = &DocumentStatus> {
        self.plugins().filter(|plugin| !plugin.warnings.is_empty())
    }

    fn plugins(&self) -> impl Iterator<Item = &DocumentStatus> {
        self.engine.documents().iter().filter(|status| status.kind == "Plugin")
    }

    fn complaints(&self, settings: &Settings) -> BTreeSet<String> {
        let ignored = self.documents.iter().filter_map(|document| {
            let Problem { message, .. } = set_aside(document, &self.local.documents, settings)?;
            Some(format!("{}: {message}", document.title()))
        });
        self.engine.warnings().iter().map(Diagnostic::to_string).chain(ignored).collect()
    }
}

/// Why a document is kept from the engine altogether. `local` are those of packs and files.
pub(crate) fn set_aside(
    document: &Document,
    local: &[DocumentStatus],
    settings: &Settings,
) -> Option<Problem> {
    let problem = |reason, message: &str| Some(Problem { reason, message: message.to_owned() });
    let is_listed = || settings.exception_namespaces.iter().any(|it| it == document.namespace());
    let source = document.spec()["source"].as_str().unwrap_or_default();
    let is_remote = source.starts_with("oci://") || source.starts_with("configmap://");
    if document.is(Role::Exception) && !is_listed() {
        let message =
            "it exempts nothing, since its namespace is not among celgate's exception namespaces";
        problem(NAMESPACE_NOT_LISTED, message)
    } else if document.is(Role::Plugin) && !is_remote {
        let message = "`spec.source` must start with `oci://` or `configmap://`: \
                       a Plugin in a cluster may not name a file";
        problem("Invalid", message)
    } else if local.iter().any(|status| document.is_subject_of(status)) {
        problem("NameTaken", "its name is taken by one from celgate's own packs or files")
    } else {
        None
    }
}

/// Lines and columns are left out, since they are those of a text that no user has seen.
pub(crate) fn describe(diagnostics: &[Diagnostic], document: &Document) -> String {
    let prefix = format!("{} '{}': ", document.kind_name(), document.name());
    let describe = |diagnostic: &Diagnostic| {
        let message = diagnostic.message.strip_prefix(&prefix).unwrap_or(&diagnostic.message);
        let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("; {help}"));
        format!("{message}{help}")
    };
    Vec::from_iter(diagnostics.iter().map(describe)).join("; ")
}
