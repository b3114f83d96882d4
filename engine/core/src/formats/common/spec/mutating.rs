//! Kyverno's MutatingPolicy and NamespacedMutatingPolicy, and our MutatingPolicy, which adds a few
//! fields to them. A MutatingAdmissionPolicy has the same `mutations`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::matching::MatchResources;
use super::validating::{Mode, PodControllers, Switch, WebhookConfiguration};
use super::{AllowOrDeny, Anything, AuditAnnotation, Named, PluginUse};
use crate::policy::FailurePolicy;

/// Which objects a policy changes, and how.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MutatingPolicySpec {
    #[schemars(required)]
    pub(crate) match_constraints: Option<MatchResources>,
    /// CEL that must all be true for the policy to apply.
    #[serde(default)]
    pub(crate) match_conditions: Vec<Named>,
    /// CEL that other expressions read as `variables.NAME`, evaluated anew for each mutation.
    #[serde(default)]
    pub(crate) variables: Vec<Named>,
    /// They run in order, and each sees the work of those before it.
    #[serde(default)]
    pub(crate) mutations: Vec<Mutation>,
    #[serde(default)]
    pub(crate) audit_annotations: Vec<AuditAnnotation>,
    /// Whether an error denies the request, or only drops the policy's changes. The default is Fail.
    pub(crate) failure_policy: Option<FailurePolicy>,
    /// With IfNeeded, the policy runs once more if a later one changes the object. The default is Never.
    pub(crate) reinvocation_policy: Option<ReinvocationPolicy>,
    /// Settings that expressions read as `params.KEY`, and that `--set` can change.
    pub(crate) params: Option<serde_json::Map<String, Anything>>,
    #[serde(default)]
    pub(crate) evaluation: MutatingEvaluation,
    pub(crate) autogen: Option<MutatingAutogen>,
    #[schemars(skip)]
    pub(crate) target_match_constraints: Option<Anything>,
    #[schemars(skip)]
    #[allow(dead_code, reason = "it has no effect without targets")]
    target_match_conditions: Option<Anything>,
    #[allow(dead_code, reason = "it configures Kyverno's own webhook")]
    webhook_configuration: Option<WebhookConfiguration>,
}

/// One change to the object.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Mutation {
    /// Which of the other fields is set. It is left out with `plugin`.
    pub(crate) patch_type: Option<PatchType>,
    pub(crate) apply_configuration: Option<ApplyConfiguration>,
    pub(crate) json_patch: Option<JsonPatch>,
    pub(crate) plugin: Option<PluginUse>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum PatchType {
    ApplyConfiguration,
    #[serde(rename = "JSONPatch")]
    JsonPatch,
}

/// Fields to merge into the object.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApplyConfiguration {
    /// CEL that gives an `Object{…}`, or a list of them.
    pub(crate) expression: String,
}

/// Operations on the object.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct JsonPatch {
    /// CEL that gives a list of `JSONPatch{…}`.
    pub(crate) expression: String,
    /// With Allow, `add` creates missing parents, and `remove` passes over a missing field. The default
    /// is Deny.
    pub(crate) missing_paths: Option<AllowOrDeny>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum ReinvocationPolicy {
    Never,
    IfNeeded,
}

/// When the policy runs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields configure Kyverno's background work")]
pub(crate) struct MutatingEvaluation {
    /// Turned off, the policy does nothing.
    pub(crate) admission: Option<Switch>,
    /// It cannot be turned on: celgate changes no object that exists already.
    pub(crate) mutate_existing: Option<Switch>,
    /// It must be Kubernetes.
    pub(crate) mode: Option<Mode>,
    /// Accepted for Kyverno's sake; atomic fields can always be replaced.
    pub(crate) use_server_side_apply: Option<bool>,
    /// Accepted for Kyverno's sake; it has no effect.
    background: Option<Switch>,
    /// Accepted for Kyverno's sake; it has no effect.
    skip_background_requests: Option<bool>,
}

/// The controllers whose templates a policy for Pods also changes. By default it changes only Pods.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MutatingAutogen {
    pub(crate) pod_controllers: Option<PodControllers>,
    /// Accepted for Kyverno's sake; it has no effect.
    #[allow(dead_code, reason = "it makes Kyverno write a MutatingAdmissionPolicy")]
    mutating_admission_policy: Option<Switch>,
}
