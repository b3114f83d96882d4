//! What one rule made of one request.

use std::borrow::Cow;
use std::fmt;

use celgate_cel::Error;
use serde::Serialize;

use crate::document::Field;
use crate::policy::{Action, Actions, Binding, Policy, Reason, Violation};

/// What a rule came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Every validation of the policy holds, or its mutations were applied.
    Pass,
    /// A validation is false.
    Fail,
    /// An expression gave no value, or the policy is misconfigured. See also
    /// [`RuleResult::is_undetermined`].
    Error,
    /// The policy matched, but a condition or an exception set it aside.
    Skip,
}

/// In lower case, such as `fail`.
impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Outcome::Pass => "pass",
            Outcome::Fail => "fail",
            Outcome::Error => "error",
            Outcome::Skip => "skip",
        })
    }
}

/// One validation that failed or ended in an error, or one policy that passed or was skipped.
#[derive(Clone)]
pub struct RuleResult<'e> {
    pub(crate) policy: &'e Policy,
    /// `None` for an error in the policy's own configuration.
    pub(crate) binding: Option<&'e Binding>,
    pub(crate) rule: Option<&'e str>,
    pub(crate) outcome: Outcome,
    /// Empty for an error that `failurePolicy` ignores.
    pub(crate) actions: Actions,
    pub(crate) message: Cow<'e, str>,
    pub(crate) validation: Option<usize>,
    pub(crate) reason: Reason,
    pub(crate) fields: Vec<Field>,
    pub(crate) is_undetermined: bool,
}

impl<'e> RuleResult<'e> {
    pub(crate) fn new(
        policy: &'e Policy,
        binding: Option<&'e Binding>,
        outcome: Outcome,
        message: Cow<'e, str>,
        actions: Actions,
    ) -> Self {
        let actions = if policy.is_audit_only { Actions::AUDIT } else { actions };
        RuleResult {
            policy,
            binding,
            rule: policy.rule_name(None),
            outcome,
            actions,
            message,
            validation: None,
            reason: Reason::Invalid,
            fields: Vec::new(),
            is_undetermined: false,
        }
    }

    /// `actions` are those that a failure could have led to.
    pub(crate) fn undetermined(
        policy: &'e Policy,
        binding: Option<&'e Binding>,
        cause: &Error,
        actions: Actions,
    ) -> Self {
        let message = cause.to_string().into();
        RuleResult {
            is_undetermined: true,
            ..Self::new(policy, binding, Outcome::Error, message, actions)
        }
    }

    pub(super) fn as_violation(&self) -> Violation<'_> {
        Violation {
            policy: self.policy(),
            binding: self.binding(),
            rule: self.rule,
            message: &self.message,
            is_error: self.outcome == Outcome::Error,
        }
    }

    /// The policy's name.
    pub fn policy(&self) -> &'e str {
        &self.policy.name
    }

    /// The binding's name, for a ValidatingAdmissionPolicy.
    pub fn binding(&self) -> Option<&'e str> {
        self.binding?.name.as_deref()
    }

    /// The rule's name, in a document that names its rules. For a ResourceLock it is a patch's `id`.
    pub fn rule(&self) -> Option<&'e str> {
        self.rule
    }

    /// The index in the policy's `validations`, if the result is that of one.
    pub fn validation(&self) -> Option<usize> {
        self.validation
    }

    /// Pass, fail, error or skip.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether the rule read something that is [not known](crate::Request::unknown), which the
    /// message names. So that it is never taken for a pass, the outcome is then an error that
    /// `failurePolicy` does not cover, with the action that a failure could have had.
    pub fn is_undetermined(&self) -> bool {
        self.is_undetermined
    }

    /// What a failure leads to. An error that `failurePolicy` ignores is only audited.
    pub fn action(&self) -> Action {
        self.actions.strongest()
    }

    /// Whether it is a failure or an error.
    pub fn is_violation(&self) -> bool {
        matches!(self.outcome, Outcome::Fail | Outcome::Error)
    }

    /// Whether it refuses the request.
    pub fn denies(&self) -> bool {
        self.is_violation() && self.actions.deny
    }

    /// The policy's message, the error, or the reason for a skip. Empty for a plain pass.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The fields at fault, in order of their paths.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
}

impl fmt::Debug for RuleResult<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter
            .debug_struct("RuleResult")
            .field("policy", &self.policy())
            .field("outcome", &self.outcome))
        .field("action", &self.action())
        .field("message", &self.message)
        .field("fields", &self.fields)
        .finish_non_exhaustive()
    }
}
