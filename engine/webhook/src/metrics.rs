//! What `/metrics` reports. Label values are fixed words or the names of what is loaded, never
//! anything from a request.

mod decisions;

use std::fmt;
use std::time::Duration;

use celgate::Decision;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use self::decisions::DecisionMetrics;
use super::Config;

const LATENCY_BUCKETS: [f64; 14] = [
    0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0,
];

type Labels<const COUNT: usize> = [(&'static str, &'static str); COUNT];

/// How a request to `/validate` ended.
#[derive(Clone, Copy)]
pub(super) enum Verdict {
    Allowed,
    Denied,
    /// With a 4xx status.
    Refused,
    /// With a 5xx status.
    Error,
}

/// In the order of [`Verdict`].
const VERDICTS: [&str; 4] = ["allowed", "denied", "refused", "error"];

/// How an attempt to reload ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReloadResult {
    /// The new version is in use.
    Success,
    /// The last good version stays in use.
    Failure,
}

impl ReloadResult {
    fn label(self) -> &'static str {
        match self {
            ReloadResult::Success => "success",
            ReloadResult::Failure => "failure",
        }
    }
}

/// The metrics that a webhook serves at `/metrics`.
pub struct Metrics {
    registry: Registry,
    /// One counter for each verdict, looked up at startup so that counting a request takes no lock.
    requests: [Counter; VERDICTS.len()],
    latency: Histogram,
    pub(super) connections_shed: Counter,
    reloads: Family<Labels<2>, Counter>,
    stale: Family<Labels<1>, Gauge>,
    decisions: DecisionMetrics,
}

impl Metrics {
    /// Registers the webhook's metrics, then those of `register_more`, then the journal's.
    pub fn new(config: &Config, register_more: impl FnOnce(&mut Registry)) -> Self {
        let requests = Family::<Labels<1>, Counter>::default();
        let latency = Histogram::new(LATENCY_BUCKETS);
        let reloads = Family::default();
        let stale = Family::default();
        let mut registry = Registry::with_prefix("celgate");
        registry.register("requests", "Requests to /validate", requests.clone());
        registry.register(
            "request_duration_seconds",
            "Time from a request's headers to its answer",
            latency.clone(),
        );
        let connections_shed = Counter::default();
        registry.register(
            "connections_shed",
            "Connections closed because too many were open",
            connections_shed.clone(),
        );
        registry.register("reloads", "Attempts to load what has changed", reloads.clone());
        registry.register("stale", "1 while changes fail to come into force", stale.clone());
        let decisions = DecisionMetrics::default();
        decisions.register(&mut registry);
        register_more(&mut registry);
        if let Some(journal) = &config.journal {
            journal.register_metrics(&mut registry);
        }
        let requests =
            VERDICTS.map(|verdict| requests.get_or_create(&[("verdict", verdict)]).clone());
        Metrics { registry, requests, latency, connections_shed, reloads, stale, decisions }
    }

    /// Sets the policies whose results are counted, and removes the series of all others.
    pub fn set_active_policies<'n>(&self, names: impl Iterator<Item = &'n str>) {
        self.decisions.set_active_policies(names);
    }

    pub(super) fn count_results(&self, decision: &Decision<'_>) {
        self.decisions.count(decision);
    }

    pub(super) fn count_request(&self, verdict: Verdict, took: Duration) {
        self.requests[verdict as usize].inc();
        self.latency.observe(took.as_secs_f64());
    }

    /// Starts the reload series of `source` at zero, because PromQL's `rate` misses the first event
    /// of a series that starts at one.
    pub fn init_reload_series(&self, source: &'static str) {
        for result in [ReloadResult::Success, ReloadResult::Failure].map(ReloadResult::label) {
            self.reloads.get_or_create(&[("source", source), ("result", result)]).inc_by(0);
        }
        self.set_stale(source, false);
    }

    /// Counts an attempt to reload `source`, which is stale from a failure until the next success.
    pub fn count_reload(&self, source: &'static str, result: ReloadResult) {
        self.set_stale(source, result == ReloadResult::Failure);
        let result = result.label();
        self.reloads.get_or_create(&[("source", source), ("result", result)]).inc();
    }

    /// Sets the gauge that says whether changes to `source` are failing to take effect.
    pub fn set_stale(&self, source: &'static str, is_stale: bool) {
        self.stale.get_or_create(&[("source", source)]).set(i64::from(is_stale));
    }

    /// All metrics, in the OpenMetrics text format.
    pub fn to_text(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}
