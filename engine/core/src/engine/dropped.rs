//! Says when a rule may have missed a field because it was dropped as misplaced.

use crate::apiserver::{MisplacedField, misplaced_fields};
use crate::decision::Decision;
use crate::document::Manifest;
use crate::policy::{Mutation, Policy, Test};

/// A note for each misplaced field of `written` that a policy with a result in `decision` reads.
pub(super) fn notes(written: &Manifest, decision: &Decision<'_>) -> Vec<String> {
    if decision.results.is_empty() {
        return Vec::new();
    }
    let note = |MisplacedField { entry, parent }| {
        let reader = decision.results.iter().find(|result| reads(result.policy, &entry.key))?;
        let place = written.locate(entry.position, 1);
        Some(format!(
            "`{}` at {place} is no field of {}, so it is dropped, and the policy {} does not see it",
            entry.key,
            parent.group_and_name().1,
            reader.policy(),
        ))
    };
    misplaced_fields(&written.to_node()).into_iter().filter_map(note).collect()
}

fn reads(policy: &Policy, field: &str) -> bool {
    let expressions = &policy.expressions;
    let named =
        expressions.conditions.iter().chain(&expressions.variables).map(|(_, program)| program);
    let tests = expressions.validations.iter().filter_map(|validation| match &validation.test {
        Test::Expression(program) => Some(program),
        Test::Plugin(_) | Test::Rego(_) => None,
    });
    let mutations = expressions.mutations.steps.iter().filter_map(Mutation::program);
    named.chain(tests).chain(mutations).any(|program| program.names_field(field))
}
