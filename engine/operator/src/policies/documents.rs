//! Watches the cluster's documents: its policies, exceptions and plugins.

use std::sync::Arc;

use celgate::internal::{Kind, Role};
use celgate::{DocumentStatus, Source};
use kube::Client;
use kube::api::DynamicObject;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::actions;
use super::kinds::{self, CELGATE_GROUP, CLUSTER_POLICY_GROUP, group_of};
use crate::Settings;
use crate::client::watch_cache::{OnForbidden, WatchCache, WatchTarget};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A policy, exception or plugin, without its status and the metadata that changes on every write.
/// Comparing two therefore shows whether a recompile is needed.
#[derive(PartialEq)]
pub(crate) struct Document(DynamicObject);

/// A document, and the status that it has in the cluster.
#[derive(Clone)]
pub(crate) struct StoredDocument {
    pub(crate) document: Arc<Document>,
    pub(crate) status: Arc<Value>,
}

impl StoredDocument {
    pub(crate) fn new(mut object: DynamicObject) -> Self {
        let status = object.data.as_object_mut().and_then(|fields| fields.remove("status"));
        let metadata = &mut object.metadata;
        metadata.resource_version = None;
        metadata.managed_fields = None;
        if let Some(annotations) = &mut metadata.annotations {
            annotations.remove(LAST_APPLIED);
        }
        let status = Arc::new(status.unwrap_or_default());
        StoredDocument { document: Arc::new(Document(object)), status }
    }
}

impl Document {
    pub(crate) fn group(&self) -> &str {
        group_of(self.0.types.as_ref().map_or("", |types| &types.api_version))
    }

    pub(crate) fn kind_name(&self) -> &str {
        self.0.types.as_ref().map_or("", |types| &types.kind)
    }

    pub(crate) fn kind(&self) -> Option<&'static Kind> {
        kinds::find(self.group(), self.kind_name())
    }

    pub(crate) fn is(&self, role: Role) -> bool {
        self.kind().is_some_and(|kind| kind.role() == role)
    }

    pub(crate) fn namespace(&self) -> &str {
        self.0.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.0.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> &str {
        self.0.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(crate) fn generation(&self) -> i64 {
        self.0.metadata.generation.unwrap_or_default()
    }

    pub(crate) fn spec(&self) -> &Value {
        &self.0.data["spec"]
    }

    /// The actions that a policy's failures can lead to, the strongest first.
    pub(crate) fn actions(&self) -> Vec<&'static str> {
        match self.group() {
            CLUSTER_POLICY_GROUP => actions::of_rules(self.spec()),
            _ if self.kind().is_some_and(Kind::mutates) => actions::of_mutations(self.spec()),
            _ => actions::of_validations(self.spec()),
        }
    }

    pub(crate) fn mutates(&self) -> bool {
        self.actions().contains(&actions::MUTATE)
    }

    /// The same policy, switched off for admission. Its failures are then only audited.
    pub(crate) fn to_audit_only(&self) -> Document {
        let mut object = self.0.clone();
        let change = match self.group() {
            CLUSTER_POLICY_GROUP => json!({"spec": {"admission": false}}),
            _ => json!({"spec": {"evaluation": {"admission": {"enabled": false}}}}),
        };
        json_patch::merge(&mut object.data, &change);
        Document(object)
    }

    /// Whether a validation or mutation names the plugin, or an expression seems to call one of its functions.
    pub(crate) fn uses_plugin(&self, name: &str) -> bool {
        let lists = ["validations", "mutations"].map(|key| self.spec()[key].as_array());
        let mut steps = lists.into_iter().flatten().flatten();
        let prefix = format!("plugins.{}.", name.replace(['-', '.'], "_"));
        self.group() == CELGATE_GROUP
            && (steps.any(|step| step["plugin"]["name"] == name)
                || self.spec().to_string().contains(&prefix))
    }

    /// Whether the engine's `status` describes a document with this group, kind, namespace and
    /// name.
    pub(crate) fn is_described_by(&self, status: &DocumentStatus) -> bool {
        (self.name(), self.namespace(), self.kind_name(), self.group())
            == (&*status.name, &*status.namespace, &*status.kind, group_of(&status.api_version))
    }

    /// Identifies the document in messages, such as `PolicyException.celgate.dev shop/legacy`.
    pub(crate) fn display_name(&self) -> String {
        let slash = if self.namespace().is_empty() { "" } else { "/" };
        format!("{}.{} {}{slash}{}", self.kind_name(), self.group(), self.namespace(), self.name())
    }

    pub(crate) fn to_source(&self) -> Source {
        // An object that was parsed from JSON always serializes.
        Source::new(self.display_name(), serde_json::to_string_pretty(&self.0).unwrap_or_default())
    }
}

/// One watch for each enabled kind, or for each kind and namespace.
pub(crate) struct DocumentWatches(Vec<WatchCache<StoredDocument>>);

impl DocumentWatches {
    pub(crate) fn watch(client: &Client, settings: &Settings, changed: &Arc<Notify>) -> Self {
        let caches = kinds::enabled(settings).flat_map(|kind| {
            namespaces_to_watch(kind, settings).into_iter().map(|namespace| {
                // celgate's own CRDs must be installed, but an installation that does not mutate may
                // lack that one. Another project's may come and go.
                let optional_versions = if kind.group == CELGATE_GROUP && !kind.mutates() {
                    &[]
                } else {
                    kind.versions
                };
                let on_forbidden = match kind.role() {
                    Role::Exception => OnForbidden::Clear,
                    Role::Policy | Role::Binding | Role::Plugin | Role::Lock => {
                        OnForbidden::ClearIfNamespaceDeleted
                    }
                };
                let defaults = WatchTarget::new(kinds::resource(kind), namespace);
                let target = WatchTarget { optional_versions, on_forbidden, ..defaults };
                WatchCache::start(client, target, StoredDocument::new, changed.clone())
            })
        });
        DocumentWatches(caches.collect())
    }

    pub(crate) fn are_current(&self) -> bool {
        self.0.iter().all(|cache| cache.contents.borrow().current().is_some())
    }

    /// Every document, or `None` until each watch has listed once. A failed watch contributes the
    /// documents that it saw last. A stale one contributes no exception, which may have been withdrawn.
    pub(crate) fn all(&self) -> Option<Vec<StoredDocument>> {
        let mut all = Vec::new();
        for cache in &self.0 {
            let contents = cache.contents.borrow();
            let is_stale = contents.is_stale();
            let counts =
                |stored: &&StoredDocument| !(is_stale && stored.document.is(Role::Exception));
            all.extend(contents.objects.as_ref()?.values().filter(counts).cloned());
        }
        Some(all)
    }
}

/// The namespaces in which to watch `kind`, where "" means all. Exceptions outside the exception
/// namespaces are watched too, so that their status can say that they are ignored.
fn namespaces_to_watch<'s>(kind: &Kind, settings: &'s Settings) -> Vec<&'s str> {
    if !kind.namespaced || settings.watch_namespaces.is_empty() {
        return vec![""];
    }
    let for_exceptions =
        settings.exception_namespaces.iter().filter(|_| kind.role() == Role::Exception);
    let mut namespaces =
        Vec::from_iter(settings.watch_namespaces.iter().chain(for_exceptions).map(String::as_str));
    namespaces.sort_unstable();
    namespaces.dedup();
    namespaces
}
