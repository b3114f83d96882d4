//! Counts results by policy. Only the policies in force have series, so there are never more than
//! twelve for each, however many policies come and go.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use celgate::{Action, Decision, Outcome};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

const OUTCOMES: [Outcome; 4] = [Outcome::Pass, Outcome::Fail, Outcome::Error, Outcome::Skip];
const ACTIONS: [Action; 3] = [Action::Deny, Action::Warn, Action::Audit];

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];
/// One policy's counters, each looked up once, so that a request takes no lock to be counted.
type Series = [[OnceLock<Counter>; ACTIONS.len()]; OUTCOMES.len()];

#[derive(Default)]
pub(super) struct Decisions {
    results: Family<Labels<3>, Counter>,
    plugin_faults: Family<Labels<1>, Counter>,
    by_policy: ArcSwap<HashMap<String, Arc<Series>>>,
}

impl Decisions {
    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register("decisions", "Results of policies", self.results.clone());
        let faults = self.plugin_faults.clone();
        registry.register("plugin_faults", "Calls of a plugin that ended in an error", faults);
    }

    pub(super) fn expect<'n>(&self, policies: impl Iterator<Item = &'n str>) {
        let earlier = self.by_policy.load_full();
        let series = |name: &str| (name.to_owned(), earlier.get(name).cloned().unwrap_or_default());
        let in_force = Arc::new(HashMap::from_iter(policies.map(series)));
        self.by_policy.store(in_force.clone());
        for gone in earlier.keys().filter(|name| !in_force.contains_key(*name)) {
            for outcome in OUTCOMES {
                for action in ACTIONS {
                    self.results.remove(&labels(gone, outcome, action));
                }
            }
        }
    }

    pub(super) fn count(&self, decision: &Decision<'_>) {
        let by_policy = self.by_policy.load();
        for result in decision.results() {
            let (policy, outcome, action) = (result.policy(), result.outcome(), result.action());
            if let Some(series) = by_policy.get(policy) {
                let find = || self.results.get_or_create(&labels(policy, outcome, action)).clone();
                series[outcome as usize][action as usize].get_or_init(find).inc();
            }
        }
        for plugin in decision.failed_plugins() {
            self.plugin_faults.get_or_create(&[("plugin", printable(plugin))]).inc();
        }
    }
}

fn labels(policy: &str, outcome: Outcome, action: Action) -> Labels<3> {
    [
        ("policy", printable(policy)),
        ("outcome", outcome.to_string()),
        ("action", action.to_string()),
    ]
}

/// The encoder escapes nothing, and a broken policy may have any name.
fn printable(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}
