//! How Gatekeeper evaluates constraints and mutators.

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
    judges_generated: true,
    has_match_policy: false,
    names_match_generate_name: false,
    missing_namespace: MissingNamespace::Error,
    absent_object: AbsentObject::Null,
    request_has_objects: false,
    conditions_see_namespace: false,
    annotations_see_authorizer: false,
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
    deny_status: DenyStatus::Forbidden,
    wording: Wording {
        expression_error: kubernetes::expression_error,
        condition_error_prefix: "",
        validation_error_prefix: "",
        false_condition: kubernetes::false_condition,
        denial: violation,
        joint_denial: Some(|_, all| Vec::from_iter(all.iter().map(|it| it.message)).join("\n")),
        warning: violation,
    },
};

/// `gator verify` counts every violation, also in an update that removes a finalizer.
pub(super) static SUITE_DIALECT: Dialect =
    Dialect { allows_cleanup: false, mutation: None, ..DIALECT };

pub(super) static MUTATING_DIALECT: Dialect = Dialect {
    mutation: Some(MutationDialect {
        defaulting: Defaulting::None,
        keeps_variables: true,
        error_discards_policy: true,
        list_order: ListOrder::Object,
        operations: Operations::Standard,
        takes_only_json: false,
        refuses_unknown_fields: false,
        unchanged_is_skip: false,
        expects_own_output: true,
        runs_until_stable: true,
    }),
    judges_generated: false,
    ..DIALECT
};

fn violation(violation: &Violation<'_>) -> String {
    format!("[{}] {}", violation.policy, violation.message)
}
