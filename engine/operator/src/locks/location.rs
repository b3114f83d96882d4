//! Resolves an object that a lock names to its resource, namespace and name in the API.

use celgate::Named;
use celgate::internal::lock::Reference;
use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::client::discovery::Discovery;
use crate::client::resources;
use crate::conditions::{Problem, Reason};

/// Where the API server serves one object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Location {
    pub(super) resource: ApiResource,
    /// Empty for a cluster-scoped object.
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Location {
    pub(super) async fn resolve(
        discovery: &Discovery,
        object: &Reference,
    ) -> Result<Location, Problem> {
        let Reference { api_version, kind, namespace, name } = object;
        let found = discovery.find(api_version, &Named::Kind(kind.clone())).await;
        let found = found.map_err(Problem::unavailable)?.ok_or_else(|| Problem {
            reason: Reason::UnknownResource,
            message: format!("the cluster serves no {kind} in {api_version}"),
        })?;
        let namespace = if found.namespaced { namespace.clone() } else { String::new() };
        Ok(Location { resource: found.resource.clone(), namespace, name: name.clone() })
    }

    /// Identifies the object regardless of its API version.
    pub(super) fn key(&self) -> String {
        let ApiResource { group, plural, .. } = &self.resource;
        format!("{group}/{plural}/{}/{}", self.namespace, self.name)
    }

    /// The namespace that RBAC and a webhook's `namespaceSelector` see. For a Namespace, that is
    /// its own name.
    pub(super) fn enclosing_namespace(&self) -> &str {
        if self.is_namespace() { &self.name } else { &self.namespace }
    }

    pub(super) fn is_namespace(&self) -> bool {
        self.resource.group.is_empty() && self.resource.plural == "namespaces"
    }

    /// The `resourceAttributes` of an access review for `verb` on this object.
    pub(super) fn resource_attributes(&self, verb: &str) -> Value {
        let ApiResource { group, plural, .. } = &self.resource;
        let is_on_collection = matches!(verb, "list" | "watch");
        let namespace = if is_on_collection { &self.namespace } else { self.enclosing_namespace() };
        json!({
            "verb": verb,
            "group": group,
            "resource": plural,
            "namespace": namespace,
            "name": self.name,
        })
    }

    /// The problem to report when RBAC does not let `user` use `verbs` on this object.
    pub(super) fn missing_permissions(&self, user: &str, verbs: &str) -> Problem {
        let resource = resources::qualified_name(&self.resource);
        let name = &self.name;
        let within = if self.namespace.is_empty() { "" } else { " in " };
        let message =
            format!("{user} may not {verbs} {resource} '{name}'{within}{}", self.namespace);
        Problem { reason: Reason::MissingPermissions, message }
    }
}
