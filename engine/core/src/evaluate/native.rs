//! A native check's findings as results.

use super::Evaluator;
use super::builder::DecisionBuilder;
use super::matching::{Match, Mismatch, View};
use crate::decision::{Outcome, RuleResult};
use crate::policy::{CheckInput, CheckOutcome, CheckResult, NativeCheck, Policy};

impl Evaluator<'_, '_> {
    pub(super) fn native<'e>(
        &self,
        policy: &'e Policy,
        check: &'e dyn NativeCheck,
        builder: &mut DecisionBuilder<'e>,
    ) {
        let found = check.evaluate(&CheckInput {
            admission: self.admission,
            cluster: self.lookups.cluster,
            manifest: builder.options.manifest.as_ref(),
            assumptions: &self.lookups.assumptions,
        });
        let matched =
            if found.is_empty() { Match::No(Mismatch::NoRule) } else { Match::Yes(View::AsSent) };
        builder.note(policy, || matched.describe(self.admission), Vec::new);
        let result = |outcome, message, actions| RuleResult {
            reason: check.reason(),
            ..RuleResult::new(policy, None, outcome, message, actions)
        };
        for CheckResult { rule, outcome } in found {
            let actions = policy.actions;
            let result = match outcome {
                Ok(CheckOutcome::Pass) => result(Outcome::Pass, "".into(), actions),
                Ok(CheckOutcome::Skip(reason)) => result(Outcome::Skip, reason.into(), actions),
                Ok(CheckOutcome::Fail { message, fields }) => {
                    RuleResult { fields, ..result(Outcome::Fail, message.into(), actions) }
                }
                Err(error) if error.is_unknown() => {
                    RuleResult::undetermined(policy, None, &error, actions)
                }
                Err(error) => {
                    result(Outcome::Error, error.to_string().into(), policy.on_rule_error(actions))
                }
            };
            builder.decision.results.push(RuleResult { rule, ..result });
        }
    }
}
