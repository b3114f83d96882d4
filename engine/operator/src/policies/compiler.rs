//! Builds an engine from the local policies and the cluster's, and rebuilds it when either changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use celgate::internal::Role;
use celgate::{Diagnostic, DocumentStatus, Engine, PluginLoader};
use celgate_webhook::components::{Metrics, ReloadResult};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::documents::Document;
use super::kinds::{self, group_of};
use super::local::LocalSnapshot;
use super::plugins::{ClusterPluginLoader, PendingPlugin, RETRY_DELAY, RunningModules};
use super::upgrades::deleted_plugins_in_use;
use super::watches::DocumentWatches;
use crate::Settings;
use crate::conditions::{Problem, Reason};

/// The label of cluster documents in the reload metrics.
const RELOAD_SOURCE: &str = "cluster";

/// An engine, and what it was built from.
pub(crate) struct CompiledPolicies {
    pub(crate) engine: Engine,
    pub(crate) documents: Vec<Arc<Document>>,
    pub(crate) modules: RunningModules,
    /// The Plugins among `documents` that the cluster no longer has.
    deleted: Vec<Arc<Document>>,
    local: Arc<LocalSnapshot>,
}

/// When a pass of the compiler builds a new engine.
#[derive(Clone, Copy, PartialEq)]
enum Rebuild {
    IfDocumentsChanged,
    /// For a change in a plugin's code, which no document shows.
    Always,
}

/// Owns the engine that admission uses, and replaces it when the policies change.
pub(crate) struct Compiler {
    pub(crate) settings: Arc<Settings>,
    pub(crate) documents: DocumentWatches,
    pub(crate) local: Arc<ArcSwap<LocalSnapshot>>,
    pub(crate) plugins: Option<Arc<ClusterPluginLoader>>,
    pub(crate) metrics: Arc<Metrics>,
    /// The engine in use. `None` until every document has loaded once.
    pub(crate) compiled: watch::Sender<Option<Arc<CompiledPolicies>>>,
}

impl Compiler {
    /// Runs for ever. `documents_changed` signals a change in a document or a local file, and
    /// `modules_changed` a change in a plugin's code, or in whether it has loaded.
    pub(crate) async fn run(
        self: Arc<Self>,
        documents_changed: Arc<Notify>,
        modules_changed: Arc<Notify>,
    ) {
        self.metrics.init_reload_series(RELOAD_SOURCE);
        let mut must_retry = false;
        loop {
            let rebuild = tokio::select! {
                () = documents_changed.notified() => Rebuild::IfDocumentsChanged,
                () = modules_changed.notified() => Rebuild::Always,
                () = sleep(RETRY_DELAY), if must_retry => Rebuild::Always,
            };
            let compiler = self.clone();
            must_retry = spawn_blocking(move || compiler.update(rebuild)).await.is_err();
            if must_retry {
                tracing::error!("celgate failed while loading policies, which is a bug");
                self.metrics.count_reload(RELOAD_SOURCE, ReloadResult::Failure);
            }
        }
    }

    pub(crate) fn current(&self) -> Option<Arc<CompiledPolicies>> {
        self.compiled.borrow().clone()
    }

    pub(crate) fn loader(&self) -> Option<Arc<dyn PluginLoader>> {
        self.plugins.clone().map(|plugins| plugins as _)
    }

    /// Compiles `documents` with the local policies, without putting the result into use.
    pub(crate) fn compile(
        &self,
        documents: Vec<Arc<Document>>,
        loader: Option<Arc<dyn PluginLoader>>,
    ) -> CompiledPolicies {
        let local = self.local.load_full();
        let mut builder = local.builder();
        if let Some(loader) = loader {
            builder = builder.plugins(loader);
        }
        if let Some(previous) = self.current() {
            builder = builder.reusing(&previous.engine);
        }
        for document in &documents {
            if reason_to_ignore(document, &local.documents, &self.settings).is_none() {
                let audit_only = audit_only(document, &self.settings);
                builder = builder.source(audit_only.as_ref().unwrap_or(document).to_source());
            }
        }
        let engine = builder.build_leniently();
        CompiledPolicies {
            engine,
            documents,
            modules: RunningModules::default(),
            deleted: Vec::new(),
            local,
        }
    }

    fn update(&self, rebuild: Rebuild) {
        self.documents.follow_templates();
        let Some(stored) = self.documents.all() else { return };
        let mut documents = Vec::from_iter(stored.into_iter().map(|stored| stored.document));
        let previous = self.current();
        let deleted = previous.as_ref().map(|it| deleted_plugins_in_use(&documents, it));
        let deleted = deleted.unwrap_or_default();
        documents.extend_from_slice(&deleted);
        let is_in_use = |documents: &[Arc<Document>]| {
            let previous = previous.as_ref().filter(|_| rebuild == Rebuild::IfDocumentsChanged);
            previous.is_some_and(|it| {
                it.documents == documents
                    && it.deleted == deleted
                    && Arc::ptr_eq(&it.local, &self.local.load())
            })
        };
        if is_in_use(&documents) {
            return;
        }
        let started = Instant::now();
        let compile = |documents: &[Arc<Document>]| {
            self.compile_with_good_modules(documents, &deleted, previous.as_deref())
        };
        let (mut compiled, pending) = compile(&documents);
        if let Some(previous) = &previous {
            let ready = without_waiting(&compiled.documents, &previous.documents, &pending);
            if is_in_use(&ready) {
                return;
            } else if ready != compiled.documents {
                compiled = compile(&ready).0;
            }
        } else if pending
            .iter()
            .any(|plugin| plugin.is_in_grace && compiled.uses_plugin(&plugin.name))
        {
            return;
        }
        let compiled = Arc::new(CompiledPolicies { deleted, ..compiled });
        self.metrics.set_active_policies(compiled.engine.policy_names());
        self.compiled.send_replace(Some(compiled.clone()));
        self.plugins.iter().for_each(|plugins| plugins.drop_unused(started));
        let logged =
            previous.as_ref().map(|previous| previous.warnings(&self.settings)).unwrap_or_default();
        for problem in compiled.warnings(&self.settings).difference(&logged) {
            tracing::warn!(problem, "policy warning");
        }
        tracing::info!(count = compiled.engine.policy_names().count(), "policies loaded");
        if previous.is_some() {
            self.metrics.count_reload(RELOAD_SOURCE, ReloadResult::Success);
        }
    }
}

/// What is run in the place of `document`, if the settings keep it from denying.
pub(super) fn audit_only(document: &Document, settings: &Settings) -> Option<Document> {
    let has_actions = document.is(Role::Policy) || document.is(Role::Shared);
    (has_actions && kinds::is_only_audited(document.group(), settings))
        .then(|| document.to_audit_only())
}

/// The documents to put in force while the `pending` plugins load. Until then such a plugin keeps its
/// `previous` version. So do its users, but only during its grace.
fn without_waiting(
    documents: &[Arc<Document>],
    previous: &[Arc<Document>],
    pending: &[PendingPlugin],
) -> Vec<Arc<Document>> {
    let version_to_use = |document: &Arc<Document>| {
        let earlier = || previous.iter().find(|it| it.uid() == document.uid()).cloned();
        let is_itself = |plugin: &PendingPlugin| document.is_plugin_named(&plugin.name);
        let mut in_grace = pending.iter().filter(|plugin| plugin.is_in_grace);
        if in_grace.any(|plugin| is_itself(plugin) || document.uses_plugin(&plugin.name)) {
            earlier()
        } else if pending.iter().any(is_itself) {
            earlier().or_else(|| Some(document.clone()))
        } else {
            Some(document.clone())
        }
    };
    documents.iter().filter_map(version_to_use).collect()
}

impl CompiledPolicies {
    /// A plugin from a local file counts as used.
    fn uses_plugin(&self, name: &str) -> bool {
        self.documents.iter().any(|document| document.uses_plugin(name))
            || self.has_local_plugin(name)
    }

    pub(crate) fn has_local_plugin(&self, name: &str) -> bool {
        self.local.documents.iter().any(|status| is_plugin(status) && status.name == name)
    }

    /// One sentence for each plugin that runs its last good module and whose name is `wanted`.
    pub(crate) fn kept_modules(
        &self,
        wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = String> {
        self.modules.kept().filter(move |(name, _)| wanted(name)).map(|(name, reason)| {
            format!("the Plugin '{name}' runs its last good module, since {reason}")
        })
    }

    /// The engine's status for one of `documents`. Fails if the document is ignored or invalid.
    pub(crate) fn status_of(
        &self,
        document: &Document,
        settings: &Settings,
    ) -> Result<&DocumentStatus, Problem> {
        if let Some(problem) = reason_to_ignore(document, &self.local.documents, settings) {
            return Err(problem);
        }
        let invalid = |message| Problem { reason: Reason::Invalid, message };
        match self.engine.documents().iter().find(|status| document.is_described_by(status)) {
            None => Err(invalid("it could not be read".to_owned())),
            Some(status) if status.errors.is_empty() => Ok(status),
            Some(status) => {
                let message = summarize(&status.errors, document.kind_name(), document.name());
                Err(match status.only_lacks_rules() {
                    true => Problem { reason: Reason::Unsupported, message },
                    false => invalid(message),
                })
            }
        }
    }

    /// The warnings for the log: the engine's own, and one for each ignored document and kept module.
    fn warnings(&self, settings: &Settings) -> BTreeSet<String> {
        let ignored = self.documents.iter().filter_map(|document| {
            let Problem { message, .. } =
                reason_to_ignore(document, &self.local.documents, settings)?;
            Some(format!("{}: {message}", document.display_name()))
        });
        let own = self.engine.warnings().iter().map(Diagnostic::to_string);
        own.chain(ignored).chain(self.kept_modules(|_| true)).collect()
    }
}

/// The Plugins whose code did not load, which the engine records as a warning on the document.
pub(crate) fn failed_plugins(engine: &Engine) -> impl Iterator<Item = &DocumentStatus> {
    engine.documents().iter().filter(|status| is_plugin(status) && !status.warnings.is_empty())
}

fn is_plugin(status: &DocumentStatus) -> bool {
    let kind = kinds::find(group_of(&status.api_version), &status.kind);
    kind.is_some_and(|kind| kind.role() == Role::Plugin)
}

/// Why `document` must not be passed to the engine, if it must not. `local` describes the documents
/// from packs and files, which win over a cluster document of the same name.
pub(crate) fn reason_to_ignore(
    document: &Document,
    local: &[DocumentStatus],
    settings: &Settings,
) -> Option<Problem> {
    let is_listed =
        || settings.exception_namespaces.iter().any(|name| name == document.namespace());
    let source = document.spec()["source"].as_str().unwrap_or_default();
    let is_remote = source.starts_with("oci://") || source.starts_with("configmap://");
    if document.is(Role::Exception) && !is_listed() {
        let message =
            "it exempts nothing, since its namespace is not among celgate's exception namespaces";
        Some(Problem::new(Reason::NamespaceNotListed, message))
    } else if document.is(Role::Plugin) && !is_remote {
        let message = "`spec.source` must start with `oci://` or `configmap://`: \
                       a Plugin in a cluster may not name a file";
        Some(Problem::new(Reason::Invalid, message))
    } else if settings.gatekeeper_audit
        && kinds::is_gatekeeper(document.group())
        && document.mutates()
    {
        Some(Problem::new(Reason::NotJudged, "it is off, since Gatekeeper's policies only audit"))
    } else if local.iter().any(|status| document.is_described_by(status)) {
        let message = "its name is taken by one from celgate's own packs or files";
        Some(Problem::new(Reason::NameTaken, message))
    } else {
        None
    }
}

/// Joins the diagnostics of the object `name` into one message for its status. Lines and columns
/// are left out, since they refer to JSON that celgate generated and no user has seen.
pub(crate) fn summarize<'a>(
    diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
    kind: &str,
    name: &str,
) -> String {
    let prefix = format!("{kind} '{name}': ");
    let describe = |diagnostic: &Diagnostic| {
        let message = diagnostic.message.strip_prefix(&prefix).unwrap_or(&diagnostic.message);
        let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("; {help}"));
        format!("{message}{help}")
    };
    Vec::from_iter(diagnostics.into_iter().map(describe)).join("; ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::policies::documents::StoredDocument;

    fn document(kind: &str, name: &str, generation: i64, spec: Value) -> Arc<Document> {
        let metadata = json!({"name": name, "uid": name, "generation": generation});
        let object = json!({"apiVersion": "celgate.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
        StoredDocument::new(serde_json::from_value(object).unwrap()).document
    }

    #[test]
    fn only_a_loading_plugin_and_its_users_keep_their_previous_version() {
        let documents = |generation| {
            let policy = |name, validation| {
                document("ValidatingPolicy", name, generation, json!({"validations": [validation]}))
            };
            [
                document("Plugin", "slow", generation, json!({"source": generation})),
                policy("user", json!({"plugin": {"name": "slow"}})),
                policy("other", json!({"expression": "true"})),
            ]
        };
        let generations = |is_in_grace| {
            let pending = [PendingPlugin { name: "slow".to_owned(), is_in_grace }];
            Vec::from_iter(
                without_waiting(&documents(2), &documents(1), &pending)
                    .iter()
                    .map(|it| it.generation()),
            )
        };
        assert_eq!(generations(true), [1, 1, 2]);
        assert_eq!(generations(false), [1, 2, 2]);
    }
}
