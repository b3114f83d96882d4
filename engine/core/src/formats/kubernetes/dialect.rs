//! How the API server evaluates its admission policies.

use crate::patch::mutation::{ListOrder, Operations};
use crate::policy::{
    AbsentObject, Defaulting, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope,
    MessageExpression, MissingNamespace, MutationDialect, Violation, Wording,
};
use crate::request::ResourceName;

pub(super) static DIALECT: Dialect = Dialect {
    needs_binding: true,
    runs_in_api_server: true,
    mutation: None,
    is_exempt,
    judges_api_server: true,
    judges_generated: false,
    has_match_policy: true,
    names_match_generate_name: false,
    missing_namespace: MissingNamespace::Error,
    absent_object: AbsentObject::Null,
    request_has_objects: false,
    conditions_see_namespace: false,
    annotations_see_authorizer: false,
    stops_at_first_failure: false,
    allows_cleanup: false,
    existing_violation: ExistingViolation::SameFields,
    message_expression: MessageExpression::SingleLine,
    runs_all_messages: true,
    accepts_non_bool: true,
    failure_policy_covers: FailurePolicyScope::AllErrors,
    error_is_failure: false,
    misconfiguration_denies: true,
    annotation_error_denies: true,
    deny_status: DenyStatus::FromReason,
    wording: Wording {
        expression_error,
        condition_error_prefix: "",
        validation_error_prefix: "",
        false_condition,
        denial: |violation| sentence("ValidatingAdmissionPolicy ", violation, " denied request: "),
        joint_denial: None,
        warning: |violation| {
            sentence("Validation failed for ValidatingAdmissionPolicy ", violation, ": ")
        },
    },
};

pub(super) static MUTATING_DIALECT: Dialect = Dialect {
    mutation: Some(MutationDialect {
        defaulting: Defaulting::WholeObject,
        keeps_variables: false,
        error_discards_policy: false,
        list_order: ListOrder::Patch,
        operations: Operations::Kubernetes,
        takes_only_json: true,
        refuses_unknown_fields: true,
        unchanged_is_skip: false,
        expects_own_output: false,
        runs_until_stable: false,
    }),
    deny_status: DenyStatus::ForbiddenAsInvalid,
    wording: Wording {
        denial: |violation| sentence("policy ", violation, " denied request: "),
        ..DIALECT.wording
    },
    ..DIALECT
};

fn is_exempt(resource: ResourceName<'_>) -> bool {
    match resource.group {
        super::GROUP => resource.plural.contains("admissionpolic"),
        "authentication.k8s.io" | "authorization.k8s.io" => resource.plural.ends_with("reviews"),
        _ => false,
    }
}

pub(crate) fn expression_error(source: &str, cause: String) -> String {
    format!("expression '{source}' resulted in error: {cause}")
}

/// The names of the policy and its binding, between `before` and `after`, and then the message.
fn sentence(before: &str, violation: &Violation<'_>, after: &str) -> String {
    let [with, binding] = violation.binding.map_or([""; 2], |name| ["' with binding '", name]);
    [before, "'", violation.policy, with, binding, "'", after, violation.message].concat()
}

pub(crate) fn false_condition(name: &str) -> String {
    format!("the condition '{name}' is false")
}
