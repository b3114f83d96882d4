//! How Kyverno evaluates the rules of a ClusterPolicy.

use std::collections::BTreeMap;

use crate::document::yaml_string;
use crate::formats::common::images::PINNING;
use crate::formats::{celgate, kubernetes};
use crate::patch::mutation::{ListOrder, Operations};
use crate::policy::{
    AbsentObject, Defaulting, DenyStatus, Dialect, ExistingViolation, FailurePolicyScope,
    MessageExpression, MissingNamespace, MutationDialect, Violation, Wording,
};

pub(super) static DIALECT: Dialect = TRANSLATED;

/// For a rule whose body is `cel`.
pub(super) static CEL_DIALECT: Dialect = Dialect {
    stops_at_first_failure: true,
    message_expression: MessageExpression::SingleLine,
    error_is_failure: true,
    wording: Wording {
        expression_error: kubernetes::expression_error,
        condition_error_prefix: "",
        validation_error_prefix: "",
        false_condition: |_| "cel preconditions not met".to_owned(),
        ..TRANSLATED.wording
    },
    ..TRANSLATED
};

pub(super) static MUTATING_DIALECT: Dialect = Dialect {
    mutation: Some(MutationDialect {
        defaulting: Defaulting::None,
        keeps_variables: true,
        error_discards_policy: true,
        list_order: ListOrder::Patch,
        operations: Operations::Standard,
        takes_only_json: false,
        refuses_unknown_fields: false,
        unchanged_is_skip: true,
        expects_own_output: true,
        runs_until_stable: false,
    }),
    ..TRANSLATED
};

/// For `verifyImages`.
pub(super) static IMAGE_DIALECT: Dialect = Dialect {
    stops_at_first_failure: true,
    wording: Wording { validation_error_prefix: "failed to verify image: ", ..TRANSLATED.wording },
    ..TRANSLATED
};

pub(super) static PINNING_DIALECT: Dialect = Dialect { mutation: Some(PINNING), ..IMAGE_DIALECT };

const TRANSLATED: Dialect = Dialect {
    needs_binding: false,
    runs_in_api_server: false,
    mutation: None,
    is_exempt: celgate::is_own_configuration,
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
    existing_violation: ExistingViolation::Anywhere,
    message_expression: MessageExpression::Template,
    runs_all_messages: false,
    accepts_non_bool: false,
    failure_policy_covers: FailurePolicyScope::AllErrors,
    error_is_failure: false,
    misconfiguration_denies: false,
    annotation_error_denies: false,
    deny_status: DenyStatus::BadRequest,
    wording: Wording {
        expression_error: |_, cause| cause,
        condition_error_prefix: "failed to evaluate preconditions: ",
        validation_error_prefix: "variable substitution failed: ",
        false_condition: |_| "preconditions not met".to_owned(),
        denial: |violation| violation.message.to_owned(),
        joint_denial: Some(blocked),
        warning: |violation| {
            let Violation { policy, rule, message, .. } = violation;
            format!("policy {policy}.{}: {message}", rule.unwrap_or_default())
        },
    },
};

/// The messages as YAML, by policy and rule.
fn blocked(object: &str, violations: &[Violation<'_>]) -> String {
    let mut policies: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
    for Violation { policy, rule, message, .. } in violations {
        let rules = policies.entry(policy).or_default();
        rules.entry(rule.unwrap_or_default()).or_default().push(message);
    }
    let mut text = format!("\n\nresource {object} was blocked due to the following policies \n\n");
    for (policy, rules) in policies {
        text += &format!("{policy}:\n");
        for (rule, messages) in rules {
            text += &format!("  {rule}: {}\n", yaml_string(&messages.join("; ")));
        }
    }
    text
}
