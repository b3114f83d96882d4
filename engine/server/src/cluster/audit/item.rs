//! One listed object, and the request that would create it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

pub(super) struct Item {
    pub(super) metadata: Metadata,
    /// A JSON object with an `apiVersion` and a `kind`.
    pub(super) json: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) uid: String,
    pub(super) labels: Option<BTreeMap<String, String>>,
    pub(super) owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: Option<IgnoredAny>,
    kind: Option<IgnoredAny>,
    metadata: Metadata,
}

impl Item {
    /// The items of a built-in list have no type. They get it here, since it is by its `kind` that
    /// the engine knows a Secret and keeps its data out of results.
    pub(super) fn parse(text: &str, resource: &ApiResource) -> Option<Item> {
        let Head { api_version, kind, metadata } = serde_json::from_str(text).ok()?;
        let mut json = String::from("{");
        if api_version.is_none() {
            json += &format!(r#""apiVersion":{},"#, json!(resource.api_version));
        }
        if kind.is_none() {
            json += &format!(r#""kind":{},"#, json!(resource.kind));
        }
        json += text.trim_start().strip_prefix('{')?;
        Some(Item { metadata, json })
    }

    /// The API server lists in the order of this.
    pub(super) fn key(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// The namespace of its request, which for a Namespace is its own name.
    pub(super) fn namespace(&self, resource: &ApiResource) -> &str {
        let is_namespace = resource.group.is_empty() && resource.plural == "namespaces";
        if is_namespace { &self.metadata.name } else { &self.metadata.namespace }
    }

    /// An AdmissionReview of its creation, by nobody in particular.
    pub(super) fn to_review(&self, resource: &ApiResource) -> String {
        let ApiResource { group, version, kind, plural, .. } = resource;
        let kind = json!({"group": group, "version": version, "kind": kind});
        let served = json!({"group": group, "version": version, "resource": plural});
        let Metadata { name, uid, .. } = &self.metadata;
        let uid = json!(if uid.is_empty() { "unknown" } else { uid });
        let (name, namespace, object) = (json!(name), json!(self.namespace(resource)), &self.json);
        format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{{
            "uid":{uid},"name":{name},"namespace":{namespace},"operation":"CREATE","dryRun":false,
            "kind":{kind},"requestKind":{kind},"resource":{served},"requestResource":{served},
            "options":{{"apiVersion":"meta.k8s.io/v1","kind":"CreateOptions"}},
            "userInfo":{{}},"oldObject":null,"object":{object}}}}}"#
        )
    }
}
