//! Results for a policy that read something unknown before any one validation was reached.

use celgate_cel::Error;

use super::builder::DecisionBuilder;
use super::validation::BindingEvaluator;
use crate::decision::RuleResult;
use crate::policy::{Actions, Binding, BoundPolicy, Policy};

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
        let actions = possible_actions(policy, bindings);
        self.decision.results.push(RuleResult::undetermined(policy, binding, error, actions));
    }
}

impl<'e> BindingEvaluator<'_, 'e> {
    /// Records that an unknown value decides whether the validations apply.
    pub(super) fn record_undetermined(&mut self, cause: &Error) {
        let actions = possible_actions(self.policy, std::slice::from_ref(self.binding));
        let result = self.undetermined(cause, actions);
        self.builder.decision.results.push(result);
    }

    pub(super) fn undetermined(&self, cause: &Error, actions: Actions) -> RuleResult<'e> {
        RuleResult::undetermined(self.policy, Some(self.binding), cause, actions)
    }
}

fn possible_actions(policy: &Policy, bindings: &[Binding]) -> Actions {
    let own = policy.expressions.validations.iter().filter_map(|validation| validation.actions);
    let all = own.chain(bindings.iter().map(|binding| binding.actions));
    all.fold(Actions::NONE, |so_far, more| Actions {
        deny: so_far.deny || more.deny,
        warn: so_far.warn || more.warn,
        audit: so_far.audit || more.audit,
    })
}
