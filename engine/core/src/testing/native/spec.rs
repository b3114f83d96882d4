//! `test.yaml` as it is written. The comments are also the descriptions in its JSON Schema.
//!
//! Objects and paths are only validated here. The runner reads them from the document, which has
//! their line numbers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::testing::mock_cluster::{AccessRule, HttpAnswer};
use crate::testing::mock_registry::MockImage;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields are read from the document")]
pub(crate) struct TestSpec {
    pub(super) api_version: String,
    pub(super) kind: String,
    /// Has no effect.
    metadata: Option<Map<String, Value>>,
    /// Files and folders of policies. With neither these nor `packs`, the files beside the test.
    pub(super) policies: Option<Vec<String>>,
    /// Built-in packs, such as pod-security/baseline.
    #[serde(default)]
    pub(super) packs: Vec<String>,
    /// Fields for each case that does not give them itself.
    defaults: Option<Case>,
    pub(super) cases: Vec<Case>,
}

/// A request, the world around it, and what should come of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields are read from the document")]
pub(super) struct Case {
    /// What the case shows.
    pub(super) name: Option<String>,
    /// The object, or the path of a file of objects, which are judged one by one.
    object: Option<Objects>,
    /// The object as it was, which makes the operation UPDATE.
    old_object: Option<Objects>,
    /// The default is CREATE.
    pub(super) operation: Option<Operation>,
    /// Such as `status`.
    pub(super) subresource: Option<String>,
    /// What the subresource belongs to, if it takes an object of another kind: `v1/pods` for exec.
    pub(super) resource: Option<String>,
    /// Who asks. The default is `celgate`.
    pub(super) user: Option<String>,
    /// The user's groups.
    #[serde(default)]
    pub(super) groups: Vec<String>,
    /// All that is in the cluster: Namespaces, parameters, CRDs, anything looked up.
    pub(super) state: Option<Vec<Objects>>,
    /// Changes to the policies' `params`, by POLICY.KEY.
    #[serde(default)]
    pub(super) set: BTreeMap<String, Value>,
    /// The time, as in 2030-01-31T12:00:00Z.
    pub(super) now: Option<String>,
    /// The first that covers a question answers it. With none, access is not allowed.
    pub(super) authorizer: Option<Vec<AccessRule>>,
    #[serde(default)]
    pub(super) http: Vec<HttpAnswer>,
    /// What `image.GetMetadata` gives, by image.
    #[serde(default)]
    pub(super) images: BTreeMap<String, Value>,
    /// The digests, signatures and attestations of images, by image.
    #[serde(default)]
    pub(super) registry: BTreeMap<String, MockImage>,
    /// What `globalContext.Get` gives, by name. A projection is a key of the entry.
    #[serde(default)]
    pub(super) global_context: BTreeMap<String, Value>,

    /// The one policy whose results count. By default, all do.
    pub(super) policy: Option<String>,
    /// The gravest outcome among the results.
    pub(super) expect: Option<Expected>,
    /// A part of a result's message. `action` and `fields` are then those of such results.
    pub(super) message: Option<String>,
    /// What the failure leads to.
    pub(super) action: Option<Action>,
    /// The paths of all offending fields, in any order.
    pub(super) fields: Option<Vec<String>>,
    /// The whole object after all mutations, without the API server's defaults. With several objects,
    /// it has one for each, in their order.
    mutated: Option<Objects>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an object or a path")]
#[allow(dead_code, reason = "it is read from the document")]
pub(super) enum Objects {
    Path(String),
    Inline(Map<String, Value>),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Expected {
    Pass,
    Fail,
    Error,
    Skip,
    Unmatched,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Deny,
    Warn,
    Audit,
}
