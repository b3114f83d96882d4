//! Kubernetes' four types of patch, on plain JSON: where an object differs from a patch, and the
//! object with the patch applied. `mutation` has the patches of admission, on CEL's values.

mod drift;
mod error;
mod expected;
mod json_patch;
mod json_path;
pub(crate) mod mutation;
mod restore;
mod value;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::drift::Drift;
pub use self::error::PatchError;
pub(crate) use self::expected::Expected;
pub(crate) use self::json_patch::JsonPatch;
pub(crate) use self::json_path::JsonPath;
pub(crate) use self::restore::{RestoreContext, Siblings};
pub(crate) use self::value::merge_patch_between;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum PatchType {
    #[default]
    #[serde(rename = "application/strategic-merge-patch+json")]
    Strategic,
    #[serde(rename = "application/merge-patch+json")]
    Merge,
    #[serde(rename = "application/json-patch+json")]
    Json,
    #[serde(rename = "application/apply-patch+yaml")]
    Apply,
}
