//! The metrics that only cluster mode exports.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::audit::AuditMetrics;
use crate::certificates::ServingCertificate;
use crate::lookups::cache::ClusterCache;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct ClusterMetrics {
    /// Labelled by resource. The limit on watches bounds the number of labels.
    cache_objects: Family<[(&'static str, String); 1], Gauge>,
    cache_bypassed: Family<[(&'static str, String); 1], Gauge>,
    cache_bytes: Gauge,
    certificate_expiry: Gauge,
    leader: Gauge,
    pub(super) audit: AuditMetrics,
}

impl ClusterMetrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register("cache_objects", "Objects held for lookups", self.cache_objects.clone());
        registry.register(
            "cache_bypassed",
            "1 while a resource's objects do not fit in the memory for lookups",
            self.cache_bypassed.clone(),
        );
        registry.register(
            "cache_bytes",
            "Memory that the objects held for lookups take",
            self.cache_bytes.clone(),
        );
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "When the serving certificate expires",
            self.certificate_expiry.clone(),
        );
        registry.register("leader", "1 while this replica holds the Lease", self.leader.clone());
        registry.register_collector(Box::new(self.audit.clone()));
    }

    /// Runs for ever, sampling the replica's state into the gauges.
    pub(super) async fn run(
        self,
        cache: Arc<ClusterCache>,
        leading: watch::Receiver<bool>,
        certificate: watch::Receiver<Option<Arc<ServingCertificate>>>,
    ) {
        let mut reported = BTreeMap::new();
        loop {
            self.leader.set(i64::from(*leading.borrow()));
            let not_after = certificate.borrow().as_ref().map(|serving| serving.not_after);
            let expiry = not_after.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            self.certificate_expiry.set(expiry.map_or(0, |since| since.as_secs() as i64));
            self.cache_bytes.set(cache.watches.bytes() as i64);
            let watched = cache.watches.usage();
            for unwatched in reported.into_keys().filter(|resource| !watched.contains_key(resource))
            {
                let labels = [("resource", unwatched)];
                self.cache_objects.remove(&labels);
                self.cache_bypassed.remove(&labels);
            }
            for (resource, usage) in &watched {
                let labels = [("resource", resource.clone())];
                self.cache_objects.get_or_create(&labels).set(usage.objects as i64);
                self.cache_bypassed.get_or_create(&labels).set(usage.is_bypassed.into());
            }
            reported = watched;
            sleep(SAMPLE_INTERVAL).await;
        }
    }
}
