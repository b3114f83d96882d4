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
use crate::policies::compiler::Compiler;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct ClusterMetrics {
    /// Labelled by resource. The limit on watches bounds the number of labels.
    cache_objects: Family<[(&'static str, String); 1], Gauge>,
    certificate_expiry: Gauge,
    leader: Gauge,
    pub(super) audit: AuditMetrics,
}

impl ClusterMetrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register("cache_objects", "Objects held for lookups", self.cache_objects.clone());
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
        compiler: Arc<Compiler>,
        cache: Arc<ClusterCache>,
        leading: watch::Receiver<bool>,
        certificate: watch::Receiver<Option<Arc<ServingCertificate>>>,
    ) {
        let mut reported = BTreeMap::new();
        loop {
            compiler.metrics.set_stale("watches", !compiler.documents.are_synced());
            self.leader.set(i64::from(*leading.borrow()));
            let not_after = certificate.borrow().as_ref().map(|serving| serving.not_after);
            let expiry = not_after.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            self.certificate_expiry.set(expiry.map_or(0, |since| since.as_secs() as i64));
            let sizes = cache.sizes();
            for unwatched in reported.into_keys().filter(|resource| !sizes.contains_key(resource)) {
                self.cache_objects.remove(&[("resource", unwatched)]);
            }
            for (resource, size) in &sizes {
                self.cache_objects
                    .get_or_create(&[("resource", resource.clone())])
                    .set(*size as i64);
            }
            reported = sizes;
            sleep(SAMPLE_INTERVAL).await;
        }
    }
}
