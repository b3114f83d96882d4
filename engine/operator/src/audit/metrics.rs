//! Exports the latest audit as metrics. They are swapped in as one snapshot, so a scrape never
//! mixes two audits. Only the leader exports any.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwapOption;
use celgate::RuleResult;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::Coverage;

#[derive(Clone, Debug, Default)]
pub(crate) struct AuditMetrics(Arc<ArcSwapOption<Snapshot>>);

#[derive(Debug)]
pub(super) struct Snapshot {
    pub(super) counts: ResultCounts,
    /// The names of the policies that were audited.
    pub(super) policies: BTreeSet<String>,
    pub(super) coverage: Coverage,
    pub(super) ended: SystemTime,
    pub(super) duration: Duration,
}

/// The number of results by policy, outcome and action.
#[derive(Debug, Default)]
pub(super) struct ResultCounts(BTreeMap<[String; 3], i64>);

impl ResultCounts {
    pub(super) fn add(&mut self, results: &[RuleResult<'_>]) {
        for result in results {
            let outcome = match result.is_undetermined() {
                true => "not-auditable".to_owned(),
                false => result.outcome().to_string(),
            };
            // The Prometheus encoder does not escape label values, and an invalid policy can have
            // any name.
            let policy = result.policy().replace(['"', '\\', '\n'], "_");
            *self.0.entry([policy, outcome, result.action().to_string()]).or_default() += 1;
        }
    }
}

impl AuditMetrics {
    /// `None` before the first audit. The count is `None` if that audit did not have the policy, or found
    /// nothing but was incomplete.
    pub(crate) fn violations(&self, policy: &str) -> Option<Option<i64>> {
        let snapshot = self.0.load_full()?;
        let counts = snapshot.counts.0.iter().filter(|([name, outcome, _], _)| {
            name == policy && ["fail", "error"].contains(&&**outcome)
        });
        let count = counts.map(|(_, count)| count).sum();
        let is_known =
            count > 0 || snapshot.policies.contains(policy) && snapshot.coverage.gaps().is_empty();
        Some(is_known.then_some(count))
    }

    pub(super) fn publish(&self, snapshot: Option<Snapshot>) {
        self.0.store(snapshot.map(Arc::new));
    }
}

impl Collector for AuditMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some(snapshot) = self.0.load_full() else { return Ok(()) };
        let Snapshot { counts, coverage, ended, duration, .. } = &*snapshot;
        let help = "Results of the latest audit";
        let mut results =
            encoder.encode_descriptor("audit_results", help, None, MetricType::Gauge)?;
        for ([policy, outcome, action], count) in &counts.0 {
            let labels = [("policy", &**policy), ("outcome", outcome), ("action", action)];
            results.encode_family(&labels)?.encode_gauge(count)?;
        }
        let help = "Objects that the latest audit judged";
        let mut objects =
            encoder.encode_descriptor("audit_objects", help, None, MetricType::Gauge)?;
        for resource in &coverage.resources {
            let labels = [("resource", &*resource.resource), ("coverage", resource.reach.as_str())];
            objects.encode_family(&labels)?.encode_gauge(&(resource.objects as i64))?;
        }
        let ended = ended.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let is_complete = f64::from(coverage.gaps().is_empty());
        for (name, help, value) in [
            ("audit_complete", "1 if the latest audit saw all that it should", is_complete),
            ("audit_timestamp_seconds", "When the latest audit ended", ended),
            ("audit_duration_seconds", "How long the latest audit took", duration.as_secs_f64()),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)?;
        }
        Ok(())
    }
}
