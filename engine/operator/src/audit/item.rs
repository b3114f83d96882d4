//! One object from a list, and the AdmissionReview that would create it.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// An object as JSON text, with only its metadata parsed. The engine parses the rest.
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

/// The fields that [`Item::parse`] reads.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TypeAndMetadata {
    api_version: Option<IgnoredAny>,
    kind: Option<IgnoredAny>,
    metadata: Metadata,
}

impl Item {
    /// Adds `apiVersion` and `kind` if they are missing, as they are in lists of built-in
    /// resources. The engine needs `kind` to recognise a Secret and keep its data out of the
    /// results.
    pub(super) fn parse(text: &str, resource: &ApiResource) -> Option<Item> {
        let TypeAndMetadata { api_version, kind, metadata } = serde_json::from_str(text).ok()?;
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

    /// `namespace/name`, which is the key by which the API server sorts a list.
    pub(super) fn key(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    /// The `namespace` of a request for this object. For a Namespace, that is its own name.
    pub(super) fn namespace(&self, resource: &ApiResource) -> &str {
        let is_namespace = resource.group.is_empty() && resource.plural == "namespaces";
        if is_namespace { &self.metadata.name } else { &self.metadata.namespace }
    }

    /// An AdmissionReview for the creation of this object.
    pub(super) fn to_review(&self, resource: &ApiResource, user_info: &Value) -> String {
        let ApiResource { group, version, kind, plural, .. } = resource;
        let kind = json!({"group": group, "version": version, "kind": kind});
        let served = json!({"group": group, "version": version, "resource": plural});
        let Metadata { name, uid, .. } = &self.metadata;
        let uid = json!(if uid.is_empty() { "unknown" } else { uid });
        let name = json!(name);
        let namespace = json!(self.namespace(resource));
        let object = &self.json;
        format!(
            r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{{
            "uid":{uid},"name":{name},"namespace":{namespace},"operation":"CREATE","dryRun":false,
            "kind":{kind},"requestKind":{kind},"resource":{served},"requestResource":{served},
            "options":{{"apiVersion":"meta.k8s.io/v1","kind":"CreateOptions"}},
            "userInfo":{user_info},"oldObject":null,"object":{object}}}}}"#
        )
    }
}

/// Builds a request's `userInfo`. Adds the groups that impersonation would add, as
/// [`celgate::Request::user`] does.
pub(super) fn user_info(user: &str, groups: &[String]) -> Value {
    let account = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    let mut groups = match account {
        Some((namespace, _)) if groups.is_empty() => {
            vec!["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{namespace}")]
        }
        _ => groups.to_vec(),
    };
    let is_anonymous = user == "system:anonymous";
    let implicit_group =
        if is_anonymous { "system:unauthenticated" } else { "system:authenticated" };
    if !groups.iter().any(|group| group == implicit_group) {
        groups.push(implicit_group.to_owned());
    }
    json!({"username": user, "groups": groups})
}
