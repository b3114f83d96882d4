//! Counts results by policy. Only active policies have series, at most twelve each, so the number
//! of series stays bounded as policies come and go.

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
/// One policy's counters by outcome and action. Each is looked up on first use and then cached, so
/// that counting a result takes no lock.
type Series = [[OnceLock<Counter>; ACTIONS.len()]; OUTCOMES.len()];

#[derive(Default)]
pub(super) struct DecisionMetrics {
    results: Family<Labels<3>, Counter>,
    plugin_faults: Family<Labels<1>, Counter>,
    by_policy: ArcSwap<HashMap<String, Arc<Series>>>,
}

impl DecisionMetrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register("decisions", "Results of policies", self.results.clone());
        let faults = self.plugin_faults.clone();
        registry.register("plugin_faults", "Calls of a plugin that ended in an error", faults);
    }

    pub(super) fn set_active_policies<'n>(&self, policies: impl Iterator<Item = &'n str>) {
        let previous = self.by_policy.load_full();
        let series =
            |name: &str| (name.to_owned(), previous.get(name).cloned().unwrap_or_default());
        let active = Arc::new(HashMap::from_iter(policies.map(series)));
        self.by_policy.store(active.clone());
        for removed in previous.keys().filter(|name| !active.contains_key(*name)) {
            for outcome in OUTCOMES {
                for action in ACTIONS {
                    self.results.remove(&labels(removed, outcome, action));
                }
            }
        }
    }

    pub(super) fn count(&self, decision: &Decision<'_>) {
        let by_policy = self.by_policy.load();
        for result in decision.results() {
            let policy = result.policy();
            let outcome = result.outcome();
            let action = result.action();
            if let Some(series) = by_policy.get(policy) {
                let find = || self.results.get_or_create(&labels(policy, outcome, action)).clone();
                series[outcome as usize][action as usize].get_or_init(find).inc();
            }
        }
        for plugin in decision.failed_plugins() {
            self.plugin_faults.get_or_create(&[("plugin", label_value(plugin))]).inc();
        }
    }
}

fn labels(policy: &str, outcome: Outcome, action: Action) -> Labels<3> {
    [
        ("policy", label_value(policy)),
        ("outcome", outcome.to_string()),
        ("action", action.to_string()),
    ]
}

/// Makes a name safe as a label value. The encoder escapes nothing, and an invalid policy can have
/// any name.
fn label_value(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}
