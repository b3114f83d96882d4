//! The admission request that a check judges.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::Result;

/// An admission request. `T` is the object's type: a struct with just the fields that the check
/// reads (the fastest), or by default any JSON.
///
/// Where a Pod rule covers a controller, the objects are its template, presented as a Pod, and
/// `kind` and `resource` are a Pod's.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request<T = Value> {
    /// What is being done.
    pub operation: Operation,
    /// The object's kind.
    #[serde(default)]
    pub kind: GroupVersionKind,
    /// The resource that is asked for.
    #[serde(default)]
    pub resource: GroupVersionResource,
    /// The subresource, such as `status`, or nothing.
    #[serde(default)]
    pub sub_resource: String,
    /// The object's name. It is empty while the name is yet to be generated.
    #[serde(default)]
    pub name: String,
    /// The object's namespace, or nothing.
    #[serde(default)]
    pub namespace: String,
    /// The user who makes the request.
    #[serde(default)]
    pub user_info: UserInfo,
    /// Whether the API server will store nothing, as with `kubectl --dry-run=server`.
    #[serde(default, deserialize_with = "null_as_false")]
    pub dry_run: bool,
    /// The new object. There is none on a deletion.
    pub object: Option<T>,
    /// The stored object. There is none on a creation.
    pub old_object: Option<T>,
}

fn null_as_false<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(false))
}

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// Creates an object.
    Create,
    /// Changes an object.
    Update,
    /// Removes an object.
    Delete,
    /// Opens a stream, as `kubectl exec` does.
    Connect,
}

/// A kind, such as `apps`, `v1`, `Deployment`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GroupVersionKind {
    /// Empty for the core group.
    pub group: String,
    /// The API version.
    pub version: String,
    /// The kind's name.
    pub kind: String,
}

/// A resource, such as `apps`, `v1`, `deployments`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GroupVersionResource {
    /// Empty for the core group.
    pub group: String,
    /// The API version.
    pub version: String,
    /// The plural name.
    pub resource: String,
}

/// Who makes a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct UserInfo {
    /// The user's name.
    pub username: String,
    /// An ID that tells apart users with the same name.
    pub uid: String,
    /// The user's groups.
    pub groups: Vec<String>,
    /// Whatever else the authenticator said.
    pub extra: BTreeMap<String, Vec<String>>,
}

/// Requests for tests. The kind, name and namespace are the object's; set other fields afterwards.
impl<T: DeserializeOwned> Request<T> {
    /// A request to create `object`.
    pub fn create(object: Value) -> Result<Request<T>> {
        Request::for_objects("CREATE", &object, &Value::Null)
    }

    /// A request to change `old_object` into `object`.
    pub fn update(old_object: Value, object: Value) -> Result<Request<T>> {
        Request::for_objects("UPDATE", &object, &old_object)
    }

    /// A request to delete `old_object`.
    pub fn delete(old_object: Value) -> Result<Request<T>> {
        Request::for_objects("DELETE", &Value::Null, &old_object)
    }

    fn for_objects(operation: &str, object: &Value, old_object: &Value) -> Result<Request<T>> {
        let subject = if object.is_null() { old_object } else { object };
        let text = |pointer| subject.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let api_version = text("/apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Ok(serde_json::from_value(json!({
            "operation": operation,
            "kind": {"group": group, "version": version, "kind": text("/kind")},
            "name": text("/metadata/name"),
            "namespace": text("/metadata/namespace"),
            "object": object,
            "oldObject": old_object,
        }))?)
    }
}
