//! Results for a policy that read something unknown before any one validation was reached.

use celgate_cel::Error;

use super::builder::DecisionBuilder;
use super::validation::BindingEvaluator;
use crate::decision::RuleResult;
use crate::policy::{Actions, Binding, BoundPolicy};

impl<'e> DecisionBuilder<'e> {
    /// Records that matching, or the search for parameters, ended in `error`.
    pub(super) fn matching_failed(
        &mut self,
        bound: &'e BoundPolicy,
        binding: Option<&'e Binding>,
        error: &Error,
    ) {
        let policy = &*bound.policy;
        if !error.is_unknown() {
            return self.misconfigured(policy, binding, &error.to_string());
        }
        let bindings = binding.map_or(&bound.bindings[..], std::slice::from_ref);
        let actions = policy.possible_actions(bindings);
        self.decision.results.push(RuleResult::undetermined(policy, binding, error, actions));
    }
}

impl<'e> BindingEvaluator<'_, 'e> {
    /// Records that an unknown value decides whether the validations apply.
    pub(super) fn record_undetermined(&mut self, cause: &Error) {
        let actions = self.policy.possible_actions(std::slice::from_ref(self.binding));
        let result = self.undetermined(cause, actions);
        self.builder.decision.results.push(result);
    }

    pub(super) fn undetermined(&self, cause: &Error, actions: Actions) -> RuleResult<'e> {
        let result = RuleResult::undetermined(self.policy, Some(self.binding), cause, actions);
        RuleResult { rule: self.rule_name(), ..result }
    }
}
