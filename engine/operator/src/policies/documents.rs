//! The policies, exceptions and plugins that are stored in the cluster.

use std::sync::Arc;

use celgate::{DocumentStatus, Source};
use kube::Client;
use kube::api::{ApiResource, DynamicObject};
use serde_json::Value;
use tokio::sync::Notify;

use crate::Settings;
use crate::client::dynamic as api;
use crate::client::watch_cache::{Health, IfForbidden, Mirror, Target};

pub(crate) const OWN_GROUP: &str = "celgate.dev";
pub(crate) const KYVERNO_GROUP: &str = "policies.kyverno.io";
const KYVERNO_VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha1"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Policy,
    Exception,
    Plugin,
}

/// A resource that holds documents.
pub(crate) struct Kind {
    pub(crate) group: &'static str,
    pub(crate) name: &'static str,
    pub(crate) plural: &'static str,
    pub(crate) role: Role,
    pub(crate) namespaced: bool,
}

pub(crate) const PLUGINS: Kind = Kind::new(OWN_GROUP, "Plugin", "plugins", Role::Plugin, false);

static KINDS: [Kind; 6] = [
    Kind::new(OWN_GROUP, "ValidatingPolicy", "validatingpolicies", Role::Policy, false),
    Kind::new(OWN_GROUP, "PolicyException", "policyexceptions", Role::Exception, true),
    PLUGINS,
    Kind::new(KYVERNO_GROUP, "ValidatingPolicy", "validatingpolicies", Role::Policy, false),
    Kind::new(
        KYVERNO_GROUP,
        "NamespacedValidatingPolicy",
        "namespacedvalidatingpolicies",
        Role::Policy,
        true,
    ),
    Kind::new(KYVERNO_GROUP, "PolicyException", "policyexceptions", Role::Exception, true),
];

impl Kind {
    const fn new(
        group: &'static str,
        name: &'static str,
        plural: &'static str,
        role: Role,
        namespaced: bool,
    ) -> Self {
        Kind { group, name, plural, role, namespaced }
    }

    pub(crate) fn enabled(settings: &Settings) -> impl Iterator<Item = &'static Kind> + Clone {
        KINDS.iter().filter(|kind| kind.group == OWN_GROUP || settings.kyverno_policies)
    }

    pub(crate) fn resource(&self) -> ApiResource {
        api::resource(&format!("{}/v1", self.group), self.name, self.plural)
    }
}

/// One stored object, without the parts that change though its meaning does not.
#[derive(PartialEq)]
pub(crate) struct Document(DynamicObject);

/// A document, and the status that it has in the cluster.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) document: Arc<Document>,
    pub(crate) status: Arc<Value>,
}

impl Stored {
    pub(crate) fn new(mut object: DynamicObject) -> Self {
        let status = object.data.as_object_mut().and_then(|fields| fields.remove("status"));
        let metadata = &mut object.metadata;
        (metadata.resource_version, metadata.managed_fields) = (None, None);
        if let Some(annotations) = &mut metadata.annotations {
            annotations.remove(LAST_APPLIED);
        }
        let status = Arc::new(status.unwrap_or_default());
        Stored { document: Arc::new(Document(object)), status }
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
        KINDS.iter().find(|kind| (kind.group, kind.name) == (self.group(), self.kind_name()))
    }

    pub(crate) fn is(&self, role: Role) -> bool {
        self.kind().is_some_and(|kind| kind.role == role)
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

    /// Whether `status` is about a document of this kind and name.
    pub(crate) fn is_subject_of(&self, status: &DocumentStatus) -> bool {
        (self.name(), self.namespace(), self.kind_name(), self.group())
            == (&*status.name, &*status.namespace, &*status.kind, group_of(&status.api_version))
    }

    /// Such as `PolicyException.celgate.dev shop/legacy`.
    pub(crate) fn title(&self) -> String {
        let slash = if self.namespace().is_empty() { "" } else { "/" };
        format!("{}.{} {}{slash}{}", self.kind_name(), self.group(), self.namespace(), self.name())
    }

    pub(crate) fn to_source(&self) -> Source {
        // What was parsed from JSON cannot fail to be written as JSON.
        Source::new(self.title(), serde_json::to_string_pretty(&self.0).unwrap_or_default())
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The watches on all documents.
pub(crate) struct Documents(Vec<Mirror<Stored>>);

impl Documents {
    pub(crate) fn watch(client: &Client, settings: &Settings, changed: &Arc<Notify>) -> Self {
        let mirrors = Kind::enabled(settings).flat_map(|kind| {
            namespaces_to_watch(kind, settings).into_iter().map(|namespace| {
                let optional_versions =
                    if kind.group == OWN_GROUP { &[] } else { KYVERNO_VERSIONS };
                let if_forbidden = match kind.role {
                    Role::Exception => IfForbidden::Empty,
                    Role::Policy | Role::Plugin => IfForbidden::EmptyWithNamespace,
                };
                let plain = Target::new(kind.resource(), namespace);
                let target = Target { optional_versions, if_forbidden, ..plain };
                Mirror::start(client, target, Stored::new, changed.clone())
            })
        });
        Documents(mirrors.collect())
    }

    pub(crate) fn are_current(&self) -> bool {
        self.0.iter().all(|mirror| mirror.contents.borrow().health == Health::Current)
    }

    /// `None` until every kind has been listed. While a watch is broken, it is what was last seen.
    pub(crate) fn all(&self) -> Option<Vec<Stored>> {
        let mut all = Vec::new();
        for mirror in &self.0 {
            all.extend(mirror.contents.borrow().objects.as_ref()?.values().cloned());
        }
        Some(all)
    }
}

/// Exceptions that do not count are watched too, so that their status can say so.
fn namespaces_to_watch<'s>(kind: &Kind, settings: &'s Settings) -> Vec<&'s str> {
    if !kind.namespaced || settings.watch_namespaces.is_empty() {
        return vec![""];
    }
    let counted = settings.exception_namespaces.iter().filter(|_| kind.role == Role::Exception);
    let mut namespaces =
        Vec::from_iter(settings.watch_namespaces.iter().chain(counted).map(String::as_str));
    namespaces.sort_unstable();
    namespaces.dedup();
    namespaces
}
