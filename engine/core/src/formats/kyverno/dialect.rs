//! How Kyverno evaluates a ValidatingPolicy, a MutatingPolicy and an ImageValidatingPolicy.

use crate::formats::common::images::PINNING;
use crate::formats::{celgate, kubernetes};
use crate::patch::mutation::{ListOrder, Operations};
use crate::policy::{
    AbsentObject, Defaulting, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope,
    MessageExpression, MissingNamespace, MutationDialect, Violation, Wording,
};

pub(super) static DIALECT: Dialect = Dialect {
    needs_binding: false,
    runs_in_api_server: false,
    mutation: None,
    is_exempt: celgate::is_own_configuration,
    judges_api_server: false,
    judges_generated: false,
    has_match_policy: false,
    names_match_generate_name: true,
    missing_namespace: MissingNamespace::Null,
    absent_object: AbsentObject::EmptyMap,
    request_has_objects: true,
    conditions_see_namespace: true,
    annotations_see_authorizer: true,
    stops_at_first_failure: true,
    allows_cleanup: true,
    existing_violation: ExistingViolation::SameFields,
    message_expression: MessageExpression::Verbatim,
    runs_all_messages: false,
    accepts_non_bool: false,
    failure_policy_covers: FailurePolicyScope::Matching,
    error_is_failure: false,
    misconfiguration_denies: false,
    annotation_error_denies: false,
    deny_status: DenyStatus::BadRequest,
    wording: Wording {
        expression_error: |_, cause| cause,
        condition_error_prefix: "failed to load context: ",
        validation_error_prefix: "error: ",
        false_condition: kubernetes::false_condition,
        denial: violation,
        joint_denial: None,
        warning: violation,
    },
};

pub(super) static MUTATING_DIALECT: Dialect = Dialect {
    mutation: Some(MutationDialect {
        defaulting: Defaulting::None,
        keeps_variables: true,
        error_discards_policy: true,
        list_order: ListOrder::Patch,
        operations: Operations::Kubernetes,
        takes_only_json: false,
        refuses_unknown_fields: false,
        unchanged_is_skip: false,
        expects_own_output: false,
        runs_until_stable: false,
    }),
    failure_policy_covers: FailurePolicyScope::AllErrors,
    ..DIALECT
};

/// A registry's outage is an error in a validation, which `failurePolicy` must cover.
pub(super) static IMAGE_DIALECT: Dialect =
    Dialect { mutation: None, failure_policy_covers: FailurePolicyScope::AllErrors, ..DIALECT };

pub(super) static PINNING_DIALECT: Dialect = Dialect { mutation: Some(PINNING), ..IMAGE_DIALECT };

pub(crate) fn violation(violation: &Violation<'_>) -> String {
    let what = if violation.is_error { "error" } else { "failed" };
    format!("Policy {} {what}: {}", violation.policy, violation.message)
}
