//! What a request came to, in the terms that tests use.

use crate::decision::{Decision, Outcome, RuleResult};

/// The results that an expectation is about.
pub(super) struct Actual<'d, 'e> {
    pub(super) results: Vec<&'d RuleResult<'e>>,
    assumptions: &'d [String],
}

impl<'d, 'e> Actual<'d, 'e> {
    pub(super) fn of(
        decision: &'d Decision<'e>,
        is_meant: impl Fn(&RuleResult<'e>) -> bool,
    ) -> Self {
        let results = decision.results().iter().filter(|result| is_meant(result)).collect();
        Actual { results, assumptions: decision.assumptions() }
    }

    /// The gravest outcome, so that an error never passes for a failure. `None` if nothing matched.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        [Outcome::Error, Outcome::Fail, Outcome::Pass, Outcome::Skip]
            .into_iter()
            .find(|outcome| self.results.iter().any(|result| result.outcome() == *outcome))
    }

    /// Each result that has something to say, and what was assumed on the way.
    pub(super) fn describe(&self) -> impl Iterator<Item = String> {
        let results = self.results.iter().filter(|result| !result.message().is_empty());
        results.map(|result| describe(result)).chain(self.assumptions.iter().cloned())
    }
}

fn describe(result: &RuleResult<'_>) -> String {
    let paths = Vec::from_iter(result.fields().iter().map(|field| field.path.as_str()));
    let fields = if paths.is_empty() { String::new() } else { format!(" ({})", paths.join(", ")) };
    format!("{}[{}]: {}{fields}", result.outcome(), result.policy(), result.message())
}
