//! Kyverno's PolicyException, and ours, which adds a reason.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Named;
use super::validating::Mode;

/// Which requests are exempt from which policies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ExceptionSpec {
    pub(crate) policy_refs: Vec<PolicyRef>,
    /// Why the exception is needed.
    #[schemars(required)]
    pub(crate) reason: Option<String>,
    /// CEL that must all be true for the exception to apply. With none, it always does.
    #[serde(default)]
    pub(crate) match_conditions: Vec<Named>,
    /// An RFC 3339 time from which it no longer applies.
    pub(crate) expires_at: Option<String>,
    /// Instead of exempting, passes these to the policy as `exceptions.allowedImages`.
    #[serde(default)]
    pub(crate) images: Vec<String>,
    /// Instead of exempting, passes these to the policy as `exceptions.allowedValues`.
    #[serde(default)]
    pub(crate) allowed_values: Vec<String>,
    /// How an exempt request is reported. The default is skip.
    pub(crate) report_result: Option<ReportResult>,
    /// Accepted for Kyverno's sake; the policy's own mode counts.
    #[allow(dead_code, reason = "the policy's own mode counts")]
    evaluation_mode: Option<Mode>,
    /// Free-form notes, such as a ticket.
    #[allow(dead_code, reason = "they are for people")]
    properties: Option<BTreeMap<String, String>>,
}

/// A policy, by its kind and name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PolicyRef {
    /// Such as ValidatingPolicy, MutatingPolicy or ValidatingAdmissionPolicy.
    pub(crate) kind: String,
    pub(crate) name: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ReportResult {
    Skip,
    Pass,
}
