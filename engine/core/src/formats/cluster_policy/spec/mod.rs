//! The documents as they are written. Patterns, conditions and values may be any YAML, and `syntax`
//! reads those from the document, which has their order and their lines.

#![allow(dead_code, reason = "many fields are only accepted, or are read from the document")]

pub(crate) mod images;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use self::images::{ImageExtractor, ImageVerification};
use crate::formats::common::spec::images::Credentials;
use crate::formats::common::spec::matching::{LabelSelector, RuleOperation};
use crate::formats::common::spec::{AllowOrDeny, AuditAnnotation, Named, Validation};
use crate::policy::FailurePolicy;

type Free = Option<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    /// Each is decoded on its own, so that a fault in one leaves the others in force.
    pub(crate) rules: Vec<IgnoredAny>,
    pub(crate) apply_rules: Option<ApplyRules>,
    pub(crate) failure_policy: Option<FailurePolicy>,
    pub(crate) validation_failure_action: Option<FailureAction>,
    pub(crate) validation_failure_action_overrides: Vec<ActionOverride>,
    pub(crate) emit_warning: bool,
    pub(crate) admission: Option<bool>,
    pub(crate) webhook_configuration: WebhookConfiguration,
    background: bool,
    schema_validation: bool,
    webhook_timeout_seconds: i32,
    mutate_existing_on_policy_update: bool,
    generate_existing_on_policy_update: bool,
    generate_existing: bool,
    use_server_side_apply: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum ApplyRules {
    All,
    One,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum FailureAction {
    #[serde(alias = "audit")]
    Audit,
    #[serde(alias = "enforce")]
    Enforce,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ActionOverride {
    pub(crate) action: FailureAction,
    #[serde(default)]
    pub(crate) namespaces: Vec<String>,
    pub(crate) namespace_selector: Option<LabelSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct WebhookConfiguration {
    pub(crate) failure_policy: Option<FailurePolicy>,
    pub(crate) match_conditions: Vec<Named>,
    timeout_seconds: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RuleSpec {
    pub(crate) name: String,
    pub(crate) r#match: Filter,
    pub(crate) exclude: Filter,
    pub(crate) context: Vec<ContextEntry>,
    preconditions: Free,
    pub(crate) cel_preconditions: Vec<Named>,
    pub(crate) validate: Validate,
    pub(crate) mutate: Mutate,
    generate: Free,
    pub(crate) verify_images: Vec<ImageVerification>,
    /// By kind.
    pub(crate) image_extractors: BTreeMap<String, Vec<ImageExtractor>>,
    skip_background_requests: bool,
    report_properties: BTreeMap<String, String>,
}

/// `any`, `all`, or the fields of one filter.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Filter {
    pub(crate) any: Vec<Filter>,
    pub(crate) all: Vec<Filter>,
    pub(crate) resources: Resources,
    pub(crate) subjects: Vec<Subject>,
    pub(crate) roles: Vec<String>,
    pub(crate) cluster_roles: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Resources {
    pub(crate) kinds: Vec<String>,
    pub(crate) name: String,
    pub(crate) names: Vec<String>,
    pub(crate) namespaces: Vec<String>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) selector: Option<LabelSelector>,
    pub(crate) namespace_selector: Option<LabelSelector>,
    pub(crate) operations: Vec<RuleOperation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Subject {
    pub(crate) kind: SubjectKind,
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) namespace: String,
    api_group: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum SubjectKind {
    User,
    Group,
    ServiceAccount,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Validate {
    pub(crate) message: String,
    pub(crate) failure_action: Option<FailureAction>,
    pub(crate) failure_action_overrides: Vec<ActionOverride>,
    pub(crate) allow_existing_violations: Option<bool>,
    pattern: Free,
    any_pattern: Option<Vec<IgnoredAny>>,
    deny: Option<Deny>,
    pub(crate) foreach: Vec<ForEach>,
    pub(crate) cel: Option<Cel>,
    pub(crate) pod_security: Option<PodSecurity>,
    manifests: Free,
    assert: Free,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Mutate {
    patch_strategic_merge: Free,
    patches_json6902: String,
    pub(crate) foreach: Vec<ForEachPatch>,
    targets: Free,
    mutate_existing_on_policy_update: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ForEachPatch {
    pub(crate) list: String,
    pub(crate) order: Option<Order>,
    pub(crate) context: Vec<ContextEntry>,
    preconditions: Free,
    patch_strategic_merge: Free,
    patches_json6902: String,
    pub(crate) foreach: Vec<ForEachPatch>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(crate) enum Order {
    Ascending,
    Descending,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Deny {
    conditions: Free,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ForEach {
    pub(crate) list: String,
    pub(crate) element_scope: Option<bool>,
    pub(crate) context: Vec<ContextEntry>,
    preconditions: Free,
    pattern: Free,
    any_pattern: Option<Vec<IgnoredAny>>,
    deny: Option<Deny>,
    pub(crate) foreach: Vec<ForEach>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Cel {
    pub(crate) expressions: Vec<Validation>,
    pub(crate) variables: Vec<Named>,
    pub(crate) audit_annotations: Vec<AuditAnnotation>,
    pub(crate) param_kind: Option<ParamKind>,
    pub(crate) param_ref: Option<ParamRef>,
    generate: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamKind {
    pub(crate) api_version: String,
    pub(crate) kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamRef {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) selector: Option<LabelSelector>,
    pub(crate) parameter_not_found_action: Option<AllowOrDeny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PodSecurity {
    pub(crate) level: Level,
    pub(crate) version: Option<String>,
    #[serde(default)]
    pub(crate) exclude: Vec<Exclusion>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Privileged,
    Baseline,
    Restricted,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Exclusion {
    pub(crate) control_name: String,
    pub(crate) images: Vec<String>,
    pub(crate) restricted_field: String,
    pub(crate) values: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ContextEntry {
    pub(crate) name: String,
    pub(crate) variable: Option<Variable>,
    pub(crate) config_map: Option<ConfigMapRef>,
    pub(crate) api_call: Option<ApiCall>,
    pub(crate) global_reference: Option<GlobalReference>,
    pub(crate) image_registry: Option<ImageRegistry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Variable {
    value: Free,
    jmes_path: String,
    default: Free,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConfigMapRef {
    name: String,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ApiCall {
    pub(crate) url_path: String,
    pub(crate) method: Option<Method>,
    pub(crate) data: Vec<KeyValue>,
    pub(crate) service: Option<Service>,
    jmes_path: String,
    default: Free,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Method {
    Get,
    Post,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyValue {
    key: String,
    value: Free,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Service {
    url: String,
    #[serde(default)]
    pub(crate) headers: Vec<KeyValue>,
    pub(crate) ca_bundle: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct GlobalReference {
    name: String,
    jmes_path: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ImageRegistry {
    reference: String,
    jmes_path: Option<String>,
    #[serde(default)]
    pub(crate) image_registry_credentials: Credentials,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ExceptionSpec {
    pub(crate) exceptions: Vec<ExceptedRules>,
    pub(crate) r#match: Filter,
    conditions: Free,
    #[serde(default)]
    pub(crate) pod_security: Vec<Exclusion>,
    background: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ExceptedRules {
    pub(crate) policy_name: String,
    pub(crate) rule_names: Vec<String>,
}
