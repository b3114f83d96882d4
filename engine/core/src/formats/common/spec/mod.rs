//! Policy documents as they are written.
//!
//! Every type refuses unknown fields, since a misspelt one would switch a rule off. The comments
//! on the types of `celgate.dev/v1` are also the descriptions in their JSON Schemas.

pub(crate) mod exception;
pub(crate) mod images;
pub(crate) mod matching;
pub(crate) mod mutating;
pub(crate) mod validating;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::{Actions, Reason};

pub(crate) type Anything = serde_json::Value;

/// A Kubernetes object with a `spec`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "some fields are only accepted")]
pub(crate) struct Document<Spec> {
    api_version: String,
    kind: String,
    pub(crate) metadata: Metadata,
    pub(crate) spec: Spec,
    /// Written by the cluster.
    status: Option<Anything>,
}

/// The name, labels and annotations, as for any Kubernetes object.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[allow(dead_code, reason = "most fields are only accepted")]
pub(crate) struct Metadata {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) namespace: String,
    #[serde(default)]
    pub(crate) labels: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) annotations: BTreeMap<String, String>,
    creation_timestamp: Option<String>,
    deletion_grace_period_seconds: Option<i64>,
    deletion_timestamp: Option<String>,
    finalizers: Option<Vec<String>>,
    generate_name: Option<String>,
    generation: Option<i64>,
    managed_fields: Option<Anything>,
    owner_references: Option<Anything>,
    resource_version: Option<String>,
    self_link: Option<String>,
    uid: Option<String>,
}

impl Metadata {
    /// `NAMESPACE/NAME`, or the name alone if there is no namespace.
    pub(crate) fn qualified_name(&self) -> String {
        if self.namespace.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }
}

/// A CEL expression with a name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Named {
    pub(crate) name: String,
    pub(crate) expression: String,
}

/// A rule that a request must satisfy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Validation {
    /// CEL that is true if the request is acceptable.
    #[serde(default)]
    pub(crate) expression: String,
    pub(crate) plugin: Option<PluginUse>,
    /// What to say when it is not.
    #[serde(default)]
    pub(crate) message: String,
    /// CEL that gives the message. `message` stands in if it fails.
    #[serde(default)]
    pub(crate) message_expression: String,
    /// The status of a denial. The default is Invalid.
    #[schemars(with = "Option<Reason>")]
    pub(crate) reason: Option<String>,
    /// Replaces the policy's `validationActions` for this rule.
    pub(crate) action: Option<Action>,
}

/// A plugin's check, run in place of an expression.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PluginUse {
    /// The name of a Plugin.
    pub(crate) name: String,
    /// Which of its checks; needed only if it has several.
    pub(crate) check: Option<String>,
    /// Passed to the check, which validates them when the policy loads.
    #[serde(default)]
    pub(crate) settings: serde_json::Map<String, Anything>,
    /// CEL that gives a map of further settings from `params`. It runs when the policy loads.
    pub(crate) settings_expression: Option<String>,
}

/// A value for the API server's audit log.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct AuditAnnotation {
    pub(crate) key: String,
    /// CEL that gives a string, or null for no annotation.
    pub(crate) value_expression: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Action {
    Deny,
    Warn,
    Audit,
}

impl Action {
    pub(crate) fn to_set(listed: &[Action]) -> Actions {
        Actions {
            deny: listed.contains(&Action::Deny),
            warn: listed.contains(&Action::Warn),
            audit: listed.contains(&Action::Audit),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum AllowOrDeny {
    Allow,
    Deny,
}

/// The expressions that every format of policy has.
pub(crate) struct Rules<'s> {
    pub(crate) match_conditions: &'s [Named],
    pub(crate) variables: &'s [Named],
    pub(crate) validations: &'s [Validation],
    pub(crate) audit_annotations: &'s [AuditAnnotation],
}
