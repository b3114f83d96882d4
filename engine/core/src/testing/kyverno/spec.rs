//! The documents of `cli.kyverno.io`. Paths and objects are only validated here. The runner reads
//! them from the document, which has their line numbers.

#![allow(dead_code, reason = "many fields are only accepted")]

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

type Ignored = Option<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Test {
    api_version: String,
    kind: String,
    metadata: Ignored,
    /// Deprecated in favour of `metadata.name`.
    name: String,
    policies: Vec<String>,
    exceptions: Vec<String>,
    resources: Vec<String>,
    param_resources: Vec<String>,
    cluster_resources: Vec<String>,
    json_payload: String,
    json_payloads: Vec<String>,
    pub(super) variables: String,
    values: Option<Values>,
    pub(super) userinfo: String,
    pub(super) context: String,
    pub(super) api_call_responses: Vec<ApiCall>,
    global_context_entries: Vec<GlobalContextEntry>,
    results: Vec<Expectation>,
    checks: Vec<IgnoredAny>,
    target_resources: Vec<String>,
    http_payloads: Vec<String>,
    envoy_payloads: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Expectation {
    pub(super) policy: String,
    pub(super) result: Option<Status>,
    /// Deprecated in favour of `result`.
    pub(super) status: Option<Status>,
    resources: Vec<String>,
    /// Deprecated in favour of `resources`.
    resource: String,
    /// Deprecated in favour of `resources: [NAMESPACE/NAME]`.
    pub(super) namespace: String,
    resource_specs: Vec<ResourceSpec>,
    pub(super) operation: String,
    kind: String,
    pub(super) rule: String,
    is_validating_policy: bool,
    is_validating_admission_policy: bool,
    is_mutating_policy: bool,
    is_mutating_admission_policy: bool,
    is_generating_policy: bool,
    is_deleting_policy: bool,
    is_image_validating_policy: bool,
    pub(super) fail_on_missing_resources: bool,
    patched_resource: String,
    patched_resources: String,
    generated_resource: String,
    generated_resources: Vec<String>,
    clone_source_resource: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Pass,
    Fail,
    Warn,
    Error,
    Skip,
}

/// Selects objects. An empty field matches anything.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ResourceSpec {
    pub(super) group: String,
    pub(super) version: String,
    pub(super) kind: String,
    pub(super) namespace: String,
    pub(super) name: String,
    subresource: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Values {
    api_version: String,
    kind: String,
    metadata: Ignored,
    pub(super) global_values: Map<String, Value>,
    namespaces: Vec<BTreeMap<String, IgnoredAny>>,
    namespace_selector: Vec<NamespaceLabels>,
    pub(super) subresources: Vec<Subresource>,
    pub(super) policies: Vec<PolicyValues>,
    variables: Ignored,
}

/// Values for the variables of a ClusterPolicy. They never reach a policy that is written in CEL.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PolicyValues {
    pub(super) name: String,
    pub(super) resources: Vec<NamedValues>,
    pub(super) rules: Vec<NamedValues>,
}

/// For one resource or one rule.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct NamedValues {
    pub(super) name: String,
    pub(super) values: Map<String, Value>,
    pub(super) foreach_values: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NamespaceLabels {
    name: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Subresource {
    pub(super) subresource: ApiResource,
    pub(super) parent_resource: ApiResource,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ApiResource {
    /// Such as `pods` or `pods/exec`.
    pub(super) name: String,
    pub(super) group: String,
    pub(super) version: String,
    pub(super) kind: String,
    singular_name: String,
    namespaced: bool,
    verbs: Vec<String>,
    short_names: Vec<String>,
    categories: Vec<String>,
    storage_version_hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct UserFile {
    api_version: String,
    kind: String,
    metadata: Ignored,
    user_info: UserInfo,
    /// As `NAMESPACE:NAME`.
    pub(super) roles: Vec<String>,
    pub(super) cluster_roles: Vec<String>,
    synchronize: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct UserInfo {
    username: String,
    uid: String,
    groups: Vec<String>,
    extra: BTreeMap<String, Vec<String>>,
}

/// A `Context` or a `ClusterResource`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Context {
    api_version: String,
    kind: String,
    metadata: Ignored,
    pub(super) spec: ContextSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ContextSpec {
    resources: Vec<IgnoredAny>,
    crds: Vec<String>,
    pub(super) images: Vec<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApiCall {
    pub(super) url: String,
    #[serde(default)]
    pub(super) method: String,
    pub(super) response: Response,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Response {
    #[serde(default)]
    pub(super) status_code: u16,
    pub(super) body: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct GlobalContextEntry {
    pub(super) name: String,
    pub(super) data: Option<Value>,
    pub(super) resources: Option<Vec<IgnoredAny>>,
    pub(super) resource_files: Option<Vec<String>>,
    field_path: Option<String>,
    projections: Option<Vec<Projection>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Projection {
    name: String,
    path: String,
}
