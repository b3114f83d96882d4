//! Where the object that a lock names is served.

use celgate::Named;
use celgate::lock::Reference;
use kube::api::ApiResource;
use serde_json::{Value, json};

use crate::client::discovery::Discovery;
use crate::client::dynamic as api;
use crate::policies::compiler::Problem;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) resource: ApiResource,
    /// Empty for a cluster-scoped object.
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Place {
    pub(super) async fn find(discovery: &Discovery, object: &Reference) -> Result<Place, Problem> {
        let Reference { api_version, kind, namespace, name } = object;
        let found = discovery.find(api_version, &Named::Kind(kind.clone())).await;
        let found = found.map_err(unavailable)?.ok_or_else(|| Problem {
            reason: "UnknownResource",
            message: format!("the cluster serves no {kind} in {api_version}"),
        })?;
        let namespace = if found.namespaced { namespace.clone() } else { String::new() };
        Ok(Place { resource: found.resource.clone(), namespace, name: name.clone() })
    }

    /// The same for each version of the object.
    pub(super) fn key(&self) -> String {
        let ApiResource { group, plural, .. } = &self.resource;
        format!("{group}/{plural}/{}/{}", self.namespace, self.name)
    }

    /// A Namespace is in itself, to RBAC and to a webhook's selector.
    pub(super) fn enclosing_namespace(&self) -> &str {
        if self.is_namespace() { &self.name } else { &self.namespace }
    }

    pub(super) fn is_namespace(&self) -> bool {
        self.resource.group.is_empty() && self.resource.plural == "namespaces"
    }

    /// The `resourceAttributes` of an access review.
    pub(super) fn attributes(&self, verb: &str) -> Value {
        let ApiResource { group, plural, .. } = &self.resource;
        let is_on_collection = matches!(verb, "list" | "watch");
        let namespace = if is_on_collection { &self.namespace } else { self.enclosing_namespace() };
        json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": self.name})
    }

    pub(super) fn lacking(&self, user: &str, verbs: &str) -> Problem {
        let (resource, name) = (api::qualified_name(&self.resource), &self.name);
        let within = if self.namespace.is_empty() { "" } else { " in " };
        let message =
            format!("{user} may not {verbs} {resource} '{name}'{within}{}", self.namespace);
        Problem { reason: MISSING_PERMISSIONS, message }
    }
}

pub(super) const MISSING_PERMISSIONS: &str = "MissingPermissions";
pub(super) const UNAVAILABLE: &str = "Unavailable";

pub(super) fn unavailable(message: String) -> Problem {
    Problem { reason: UNAVAILABLE, message }
}
