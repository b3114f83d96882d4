//! How a `celgate.dev/v1` policy is evaluated.

use super::{GROUP, PLUGIN, POLICY};
use crate::formats::{kubernetes, kyverno};
use crate::policy::{
    AbsentObject, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope, MessageExpression,
    MissingNamespace, Wording,
};
use crate::request::ResourceName;

pub(super) static DIALECT: Dialect = Dialect {
    needs_binding: false,
    runs_in_api_server: false,
    is_exempt: is_own_configuration,
    judges_api_server: false,
    has_match_policy: true,
    names_match_generate_name: false,
    missing_namespace: MissingNamespace::Error,
    absent_object: AbsentObject::Null,
    request_has_objects: true,
    conditions_see_namespace: true,
    annotations_see_authorizer: true,
    stops_at_first_failure: false,
    allows_cleanup: true,
    existing_violation: ExistingViolation::SameFields,
    message_expression: MessageExpression::SingleLine,
    runs_all_messages: false,
    accepts_non_bool: false,
    failure_policy_covers: FailurePolicyScope::AllErrors,
    error_is_failure: false,
    misconfiguration_denies: false,
    annotation_error_denies: false,
    deny_status: DenyStatus::FromReason,
    wording: Wording {
        expression_error: kubernetes::expression_error,
        condition_error_prefix: "",
        validation_error_prefix: "",
        false_condition: kubernetes::false_condition,
        denial: kyverno::violation,
        joint_denial: None,
        warning: kyverno::violation,
    },
};

/// The resources through which a policy that celgate enforces is repaired.
pub(crate) fn is_own_configuration(resource: ResourceName<'_>) -> bool {
    resource.group == GROUP && [POLICY.plural, PLUGIN.plural].contains(&resource.plural)
}
