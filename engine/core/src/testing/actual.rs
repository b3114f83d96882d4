//! The actual results of a request, for comparing with a test's expectation.

use crate::decision::{Decision, Outcome, RuleResult};

/// The results that an expectation is about.
pub(super) struct ActualResults<'d, 'e> {
    pub(super) results: Vec<&'d RuleResult<'e>>,
    decision: &'d Decision<'e>,
}

impl<'d, 'e> ActualResults<'d, 'e> {
    pub(super) fn of(
        decision: &'d Decision<'e>,
        is_selected: impl Fn(&RuleResult<'e>) -> bool,
    ) -> Self {
        let results = decision.results().iter().filter(|result| is_selected(result)).collect();
        ActualResults { results, decision }
    }

    /// The most severe outcome, so that an error is never taken for a failure. `None` if no policy
    /// matched.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        [Outcome::Error, Outcome::Fail, Outcome::Pass, Outcome::Skip]
            .into_iter()
            .find(|outcome| self.results.iter().any(|result| result.outcome() == *outcome))
    }

    /// A line for each result that has a message, each assumption and each line of a plugin's log.
    pub(super) fn describe(&self) -> impl Iterator<Item = String> {
        let results = self.results.iter().filter(|result| !result.message().is_empty());
        let assumptions = self.decision.assumptions().iter().cloned();
        results.map(|result| describe(result)).chain(assumptions).chain(self.plugin_log())
    }

    pub(super) fn plugin_log(&self) -> impl Iterator<Item = String> {
        self.decision.plugin_log.iter().map(|line| line.text.clone())
    }
}

fn describe(result: &RuleResult<'_>) -> String {
    let paths = Vec::from_iter(result.fields().iter().map(|field| field.path.as_str()));
    let fields = if paths.is_empty() { String::new() } else { format!(" ({})", paths.join(", ")) };
    format!("{}[{}]: {}{fields}", result.outcome(), result.policy(), result.message())
}
