//! How a policy format behaves when it is evaluated.

use super::MutationDialect;
use crate::request::ResourceName;

/// Each behaviour in which formats differ. It has no default, so a new format must choose them all.
pub(crate) struct Dialect {
    /// Whether a policy does nothing until a binding names it.
    pub(crate) needs_binding: bool,
    /// Whether the API server evaluates the format itself in a cluster, with no webhook.
    pub(crate) runs_in_api_server: bool,
    /// Set for a policy that mutates rather than validates.
    pub(crate) mutation: Option<MutationDialect>,

    /// The resources that a policy never sees, so that it cannot block its own repair.
    pub(crate) is_exempt: fn(ResourceName<'_>) -> bool,
    /// Whether a policy sees the API server's own requests.
    pub(crate) judges_api_server: bool,
    /// Whether it also judges the objects that an [`Expansion`](super::Expansion) generates.
    pub(crate) judges_generated: bool,
    /// Without `matchPolicy`, resource rules are compared with the version that was sent.
    pub(crate) has_match_policy: bool,
    /// Whether `resourceNames` also match the start of a nameless object's `generateName`.
    pub(crate) names_match_generate_name: bool,
    pub(crate) missing_namespace: MissingNamespace,

    pub(crate) absent_object: AbsentObject,
    /// Whether `request.object` and `request.oldObject` exist.
    pub(crate) request_has_objects: bool,
    /// If not, `namespaceObject` is null in `matchConditions`.
    pub(crate) conditions_see_namespace: bool,
    /// If not, `authorizer` is an error in `auditAnnotations`.
    pub(crate) annotations_see_authorizer: bool,

    /// Whether the validations after a failed one are left out.
    pub(crate) stops_at_first_failure: bool,
    /// Whether the updates that remove an offender, such as scaling it down or dropping its
    /// finalizer, may keep its existing violations.
    pub(crate) allows_cleanup: bool,
    pub(crate) existing_violation: ExistingViolation,
    pub(crate) message_expression: MessageExpression,
    /// Whether every `messageExpression` counts towards the budget, also that of a validation that
    /// holds. They then compute their variables again, without `authorizer`.
    pub(crate) runs_all_messages: bool,
    /// Whether a result that is no bool fails a validation and meets a condition. If not, it is an
    /// error.
    pub(crate) accepts_non_bool: bool,

    pub(crate) failure_policy_covers: FailurePolicyScope,
    /// Whether a validation that ends in an error is reported as failed.
    pub(crate) error_is_failure: bool,
    /// Whether an error in compiling, matching or finding parameters denies, whatever the actions.
    pub(crate) misconfiguration_denies: bool,
    /// Whether an error in an audit annotation denies, whatever the actions.
    pub(crate) annotation_error_denies: bool,

    pub(crate) deny_status: DenyStatus,
    pub(crate) wording: Wording,
}

/// What happens when the cluster has no Namespace of the request's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MissingNamespace {
    /// An error. Files may simply leave a Namespace out, so for them a new one is assumed.
    Error,
    /// `namespaceObject` is null, and selectors see only the name label.
    Null,
}

/// What `object` is on a delete, and `oldObject` on a create.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AbsentObject {
    Null,
    EmptyMap,
}

/// Which violations count as existing, in a policy that allows those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ExistingViolation {
    /// Those at the fields where the old object broke the same validation.
    SameFields,
    /// All, if creating the old object would have broken the policy anywhere.
    Anywhere,
}

/// How the result of a `messageExpression` becomes the message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MessageExpression {
    /// It is trimmed. After an error, or if it has several lines or is too long, `message` is used.
    SingleLine,
    /// It is cut to length and otherwise kept. An error's text becomes the message.
    Verbatim,
    /// It is cut to length and otherwise kept. After an error, `message` is used.
    Template,
}

/// The errors that `failurePolicy: Ignore` lets pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FailurePolicyScope {
    AllErrors,
    /// Only those up to and including `matchConditions`, where an error then skips the policy. An
    /// error in a validation counts as its failure.
    Matching,
}

/// The HTTP status of a denial.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DenyStatus {
    /// The one that the validation's `reason` names.
    FromReason,
    BadRequest,
    Forbidden,
    /// 403, with the reason Invalid.
    ForbiddenAsInvalid,
}

/// A format's messages, word for word as its own engine gives them, since users match on them.
#[derive(Clone, Copy)]
pub(crate) struct Wording {
    /// From an expression's source and the cause of its error.
    pub(crate) expression_error: fn(source: &str, cause: String) -> String,
    /// Goes before an error in `matchConditions`.
    pub(crate) condition_error_prefix: &'static str,
    /// Goes before an error in a validation or an audit annotation.
    pub(crate) validation_error_prefix: &'static str,
    /// The reason for a skip, from the name of a false condition.
    pub(crate) false_condition: fn(&str) -> String,
    pub(crate) denial: fn(&Violation<'_>) -> String,
    /// Makes one text of all the format's denials, for an object written as `KIND/NAMESPACE/NAME`.
    /// Without it they are joined by `; `.
    pub(crate) joint_denial: Option<fn(object: &str, &[Violation<'_>]) -> String>,
    pub(crate) warning: fn(&Violation<'_>) -> String,
}

/// What a denial or a warning is made from.
pub(crate) struct Violation<'a> {
    pub(crate) policy: &'a str,
    pub(crate) binding: Option<&'a str>,
    pub(crate) rule: Option<&'a str>,
    pub(crate) message: &'a str,
    /// Whether the rule ended in an error, rather than in false.
    pub(crate) is_error: bool,
}
