//! ResourceLock. It has the fields of the `redhatcop.redhat.io` ResourceLocker, and two more.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::formats::common::spec::Anything;
use crate::patch::PatchType;

/// Objects and patches that must stay as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LockSpec {
    /// Objects to create if they are missing, and to keep as written.
    #[serde(default)]
    pub(crate) resources: Vec<LockedResource>,
    /// Patches to hold on objects that something else owns.
    #[serde(default)]
    pub(crate) patches: Vec<LockedPatch>,
    #[serde(default)]
    pub(crate) service_account_ref: AccountRef,
    /// Only to refuse drift at admission, or only to undo it. The default is both.
    pub(crate) enforcement: Option<Enforcement>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LockedResource {
    /// An object of any kind. With no namespace, it is in the lock's.
    pub(crate) object: serde_json::Map<String, Anything>,
    /// What may change freely, such as `.spec.hard['requests.cpu']`. `.metadata`, `.status` and
    /// `.spec.replicas` always may.
    #[serde(default)]
    pub(crate) excluded_paths: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LockedPatch {
    /// Its name within the lock.
    pub(crate) id: String,
    pub(crate) target_object_ref: ObjectRef,
    /// The default is a strategic merge patch.
    pub(crate) patch_type: Option<PatchType>,
    /// The objects that the patch is computed from.
    #[serde(default)]
    pub(crate) source_object_refs: Vec<ObjectRef>,
    /// A Go template that gives the patch as YAML. `.` is the list of sources.
    pub(crate) patch_template: Option<String>,
    /// CEL that gives the patch, instead of a template. `sources` is the list of sources.
    pub(crate) patch_expression: Option<String>,
}

/// An object, by its kind and name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ObjectRef {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    /// The default is the lock's.
    #[serde(default)]
    pub(crate) namespace: String,
    /// For a source, the part of it to pass on, such as `$.metadata.uid`.
    #[serde(default)]
    pub(crate) field_path: String,
    /// Accepted for ResourceLocker's sake, and not used.
    pub(crate) uid: Option<String>,
    /// Accepted for ResourceLocker's sake, and not used.
    pub(crate) resource_version: Option<String>,
}

/// The ServiceAccount, in the lock's namespace, as which every read and write is made.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AccountRef {
    /// The default is `default`.
    #[serde(default)]
    pub(crate) name: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Enforcement {
    Prevent,
    Repair,
}
