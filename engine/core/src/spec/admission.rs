//! Kubernetes' ValidatingAdmissionPolicy and its Binding.

use serde::Deserialize;

use super::matching::{LabelSelector, MatchResources};
use super::{Action, AllowOrDeny, AuditAnnotation, FailurePolicy, Named, Validation};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    pub(crate) param_kind: Option<ParamKind>,
    pub(crate) match_constraints: MatchResources,
    #[serde(default)]
    pub(crate) failure_policy: FailurePolicy,
    #[serde(default)]
    pub(crate) match_conditions: Vec<Named>,
    #[serde(default)]
    pub(crate) variables: Vec<Named>,
    #[serde(default)]
    pub(crate) validations: Vec<Validation>,
    #[serde(default)]
    pub(crate) audit_annotations: Vec<AuditAnnotation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamKind {
    pub(crate) api_version: String,
    pub(crate) kind: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct BindingSpec {
    pub(crate) policy_name: String,
    pub(crate) param_ref: Option<ParamRef>,
    pub(crate) match_resources: Option<MatchResources>,
    pub(crate) validation_actions: Vec<Action>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ParamRef {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) namespace: String,
    pub(crate) selector: Option<LabelSelector>,
    pub(crate) parameter_not_found_action: AllowOrDeny,
}
