//! The metrics that only a cluster has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::audit::AuditMetrics;
use crate::certificates::Served;
use crate::lookups::cache::LiveState;
use crate::policies::compiler::Compiler;

const PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Gauges {
    /// By resource, of which there are no more than there are watches.
    cached: Family<[(&'static str, String); 1], Gauge>,
    expiry: Gauge,
    leader: Gauge,
    pub(crate) audit: AuditMetrics,
}

impl Gauges {
    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("cache_objects", "Objects held for lookups", self.cached.clone());
        registry.register(
            "certificate_expiry_timestamp_seconds",
            "When the serving certificate expires",
            self.expiry.clone(),
        );
        registry.register("leader", "1 while this replica holds the Lease", self.leader.clone());
        registry.register_collector(Box::new(self.audit.clone()));
    }

    /// Runs for ever.
    pub(crate) async fn follow(
        self,
        compiler: Arc<Compiler>,
        state: Arc<LiveState>,
        leading: watch::Receiver<bool>,
        certificate: watch::Receiver<Option<Arc<Served>>>,
    ) {
        let mut reported = BTreeMap::new();
        loop {
            compiler.metrics.set_stale("watches", !compiler.documents.are_current());
            self.leader.set(i64::from(*leading.borrow()));
            let not_after = certificate.borrow().as_ref().map(|served| served.not_after);
            let expiry = not_after.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            self.expiry.set(expiry.map_or(0, |since| since.as_secs() as i64));
            let sizes = state.sizes();
            for gone in reported.into_keys().filter(|resource| !sizes.contains_key(resource)) {
                self.cached.remove(&[("resource", gone)]);
            }
            for (resource, size) in &sizes {
                self.cached.get_or_create(&[("resource", resource.clone())]).set(*size as i64);
            }
            reported = sizes;
            sleep(PERIOD).await;
        }
    }
}
