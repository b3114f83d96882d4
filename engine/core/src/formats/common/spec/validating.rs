//! Kyverno's ValidatingPolicy and ImageValidatingPolicy, namespaced too, and our ValidatingPolicy,
//! which has the fields of both and a few more.

use schemars::JsonSchema;
use serde::Deserialize;

use super::images::{Attestation, Attestor, Credentials, ImageReference, ValidationConfigurations};
use super::matching::MatchResources;
use super::{Action, AllowOrDeny, Anything, AuditAnnotation, Named, Validation};
use crate::policy::FailurePolicy;

/// What a policy judges, and by which rules.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PolicySpec {
    /// Required, except in JSON mode.
    pub(crate) match_constraints: Option<MatchResources>,
    /// CEL that must all be true for the policy to apply.
    #[serde(default)]
    pub(crate) match_conditions: Vec<Named>,
    /// CEL that other expressions read as `variables.NAME`, evaluated when first read.
    #[serde(default)]
    pub(crate) variables: Vec<Named>,
    #[serde(default)]
    pub(crate) validations: Vec<Validation>,
    #[serde(default)]
    pub(crate) audit_annotations: Vec<AuditAnnotation>,
    /// What a failed validation leads to. The default is Deny.
    #[serde(default)]
    pub(crate) validation_actions: Vec<Action>,
    /// Whether an expression that ends in an error counts as a failure. The default is Fail.
    pub(crate) failure_policy: Option<FailurePolicy>,
    /// Settings that expressions read as `params.KEY`, and that `--set` can change.
    pub(crate) params: Option<serde_json::Map<String, Anything>>,
    /// With Allow, an update passes a validation that the old object broke too, unless it adds an
    /// offending field. The default is Deny.
    pub(crate) existing_violations: Option<AllowOrDeny>,
    /// Those whose signatures `verifyImageSignatures` can ask about.
    #[serde(default)]
    pub(crate) attestors: Vec<Attestor>,
    #[serde(default)]
    pub(crate) attestations: Vec<Attestation>,
    /// The images that the policy is for. By default it is for all.
    #[serde(default)]
    pub(crate) match_image_references: Vec<ImageReference>,
    /// Globs for images to leave out, which are compared with REGISTRY/PATH:TAG or REGISTRY/PATH@DIGEST.
    #[serde(default)]
    pub(crate) skip_image_references: Vec<String>,
    /// CEL that gives more lists of images, which expressions read as `images.NAME`.
    #[serde(default)]
    pub(crate) images: Vec<Named>,
    pub(crate) credentials: Option<Credentials>,
    pub(crate) validation_configurations: Option<ValidationConfigurations>,
    pub(crate) evaluation: Option<Evaluation>,
    pub(crate) autogen: Option<Autogen>,
    #[allow(dead_code, reason = "it configures Kyverno's own webhook")]
    webhook_configuration: Option<WebhookConfiguration>,
}

/// When and on what the policy runs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Evaluation {
    /// With JSON, `object` is any document, and nothing is matched.
    pub(crate) mode: Option<Mode>,
    /// Turned off, failures are only audited.
    pub(crate) admission: Option<Switch>,
    /// Accepted for Kyverno's sake; it has no effect.
    #[allow(dead_code, reason = "it configures Kyverno's background scans")]
    background: Option<Switch>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Mode {
    Kubernetes,
    #[serde(rename = "JSON")]
    Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Switch {
    pub(crate) enabled: Option<bool>,
}

impl Switch {
    pub(crate) fn state(switch: &Option<Switch>) -> Option<bool> {
        switch.as_ref()?.enabled
    }
}

/// How a policy for Pods extends to their controllers.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Autogen {
    pub(crate) pod_controllers: Option<PodControllers>,
    /// Accepted for Kyverno's sake; it has no effect.
    #[allow(dead_code, reason = "it makes Kyverno write a ValidatingAdmissionPolicy")]
    validating_admission_policy: Option<Switch>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PodControllers {
    /// The plurals of the controllers to cover: by default all, and with `[]` none.
    pub(crate) controllers: Option<Vec<String>>,
}

/// Accepted for Kyverno's sake; it has no effect.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "it configures Kyverno's own webhook")]
pub(super) struct WebhookConfiguration {
    timeout_seconds: Option<i32>,
}
