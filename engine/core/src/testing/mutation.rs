//! Compares a mutated object with the expected one, and tries the policies on their own output.

use celgate_cel::{Arena, REDACTED};

use super::mock_cluster::MockCluster;
use crate::decision::{Decision, RuleResult};
use crate::document::{Diagnostic, Node};
use crate::engine::Engine;
use crate::patch::mutation::{Difference, changes, show, to_path};
use crate::request::Request;

const MAX_LINES: usize = 20;

/// A line for each field in which `actual`, the object of `decision`, is not as `expected`.
pub(super) fn differences(expected: &Node, actual: &Node, decision: &Decision<'_>) -> Vec<String> {
    let arena = Arena::new();
    let [expected, actual] = [expected, actual].map(|it| it.to_value(&arena));
    let mut lines = Vec::new();
    changes(expected, actual, &arena, &mut |Difference { path, before, after }| {
        let [wanted, found] =
            [(expected, before), (actual, after)].map(|(root, value)| match value {
                None => "nothing".to_owned(),
                Some(_) if decision.mutated.reveals_secret => REDACTED.to_owned(),
                Some(value) => show(root, path, value),
            });
        lines.push(format!("{}: expected {wanted}, got {found}", to_path(path)));
    });
    limited(lines)
}

/// What goes wrong if the webhook is called again on the object that `first` gave, as the API server
/// may do. Only the policies whose names are `is_tested` count.
pub(super) fn second_call(
    engine: &Engine,
    request: &Request,
    cluster: &MockCluster,
    first: &Decision<'_>,
    is_tested: impl Fn(&str) -> bool,
) -> Result<Vec<String>, Diagnostic> {
    let Some(mutated) = first.mutated() else { return Ok(Vec::new()) };
    let request = Request { manifest: mutated.clone(), ..request.clone() };
    let second = engine.judge_with(&request, &cluster.state, cluster)?;
    // Two policies that set one field change it on every call, and yet leave it as it was.
    let changes =
        second.changes().iter().filter(|it| second.patch().is_some() && is_tested(it.policy));
    let changes =
        changes.map(|it| format!("on its own output, {} changes {} again", it.policy, it.path));
    let fails = |result: &&RuleResult<'_>| result.policy.mutates() && result.is_violation();
    let is_new = |result: &&RuleResult<'_>| {
        !first.results().iter().filter(fails).any(|it| it.policy() == result.policy())
    };
    let errors =
        second.results().iter().filter(fails).filter(is_new).filter(|it| is_tested(it.policy()));
    let errors =
        errors.map(|it| format!("on its own output, {} fails: {}", it.policy(), it.message()));
    Ok(limited(changes.chain(errors).collect()))
}

fn limited(mut lines: Vec<String>) -> Vec<String> {
    if let Some(more) = lines.len().checked_sub(MAX_LINES + 1) {
        lines.truncate(MAX_LINES);
        lines.push(format!("and {} more", more + 1));
    }
    lines
}
