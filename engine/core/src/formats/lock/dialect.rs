//! How a ResourceLock is evaluated.

use crate::formats::{kubernetes, kyverno};
use crate::policy::{
    AbsentObject, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope, MessageExpression,
    MissingNamespace, Wording,
};

/// A lock is a native check, which does its own matching and has no expressions. So of these
/// fields, only those for exemptions, errors, the status and the wording of denials take effect.
pub(super) static DIALECT: Dialect = Dialect {
    needs_binding: false,
    runs_in_api_server: false,
    mutation: None,
    is_exempt: |_| false,
    judges_api_server: false,
    judges_generated: false,
    has_match_policy: false,
    names_match_generate_name: false,
    missing_namespace: MissingNamespace::Error,
    absent_object: AbsentObject::Null,
    request_has_objects: true,
    conditions_see_namespace: true,
    annotations_see_authorizer: true,
    stops_at_first_failure: false,
    allows_cleanup: false,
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
