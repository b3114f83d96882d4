//! How a `celgate.dev/v1` policy is evaluated.

use super::{GROUP, MUTATING_POLICY, PLUGIN, POLICY};
use crate::formats::common::images::PINNING;
use crate::formats::{kubernetes, kyverno};
use crate::patch::mutation::{ListOrder, Operations};
use crate::policy::{
    AbsentObject, Defaulting, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope,
    MessageExpression, MissingNamespace, MutationDialect, Wording,
};
use crate::request::ResourceName;

pub(crate) static DIALECT: Dialect = Dialect {
    needs_binding: false,
    runs_in_api_server: false,
    mutation: None,
    is_exempt: is_own_configuration,
    judges_api_server: false,
    judges_generated: false,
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

pub(crate) static MUTATING_DIALECT: Dialect = Dialect {
    mutation: Some(MutationDialect {
        defaulting: Defaulting::NewParts,
        keeps_variables: false,
        error_discards_policy: true,
        list_order: ListOrder::Object,
        operations: Operations::Kubernetes,
        takes_only_json: false,
        refuses_unknown_fields: true,
        unchanged_is_skip: false,
        expects_own_output: true,
        runs_until_stable: false,
    }),
    ..DIALECT
};

pub(super) static PINNING_DIALECT: Dialect = Dialect { mutation: Some(PINNING), ..DIALECT };

/// The resources through which a policy that celgate enforces is repaired.
pub(crate) fn is_own_configuration(resource: ResourceName<'_>) -> bool {
    resource.group == GROUP
        && [POLICY.plural, MUTATING_POLICY.plural, PLUGIN.plural].contains(&resource.plural)
}
