//! Reports each part of a replica that may be out of date, in `celgate_stale` and in the log.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::client::watch_cache::STALE_AFTER;
use crate::locks::prevention::LockWatcher;
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::Compiler;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Staleness {
    pub(super) compiler: Arc<Compiler>,
    pub(super) cache: Arc<ClusterCache>,
    pub(super) locks: LockWatcher,
    /// When this replica last saw the Lease renewed.
    pub(super) lease_renewed: watch::Receiver<Instant>,
    pub(super) registration: watch::Receiver<bool>,
    pub(super) certificate: watch::Receiver<bool>,
}

impl Staleness {
    /// Runs for ever.
    pub(super) async fn run(self) {
        let started = Instant::now();
        let mut logged = BTreeSet::new();
        loop {
            for (source, is_stale, effect) in self.sample() {
                self.compiler.metrics.set_stale(source, is_stale);
                // Most parts are stale for a moment at the start.
                if is_stale && started.elapsed() >= STALE_AFTER && logged.insert(source) {
                    tracing::warn!(source, effect, "stale");
                } else if !is_stale && logged.remove(source) {
                    tracing::info!(source, "no longer stale");
                }
            }
            sleep(SAMPLE_INTERVAL).await;
        }
    }

    /// Each source, whether it is stale, and what that means.
    fn sample(&self) -> [(&'static str, bool, &'static str); 7] {
        [
            (
                "watches",
                !self.compiler.documents.are_current(),
                "changes to policies may not come into force",
            ),
            (
                "plugins",
                self.compiler.current().is_some_and(|it| it.modules.kept().next().is_some()),
                "a plugin runs its last good module, which a new replica cannot get",
            ),
            ("locks", !self.locks.is_current(), "changes to locks may not come into force"),
            ("lookups", self.cache.watches.any_stale(), "lookups go to the API server"),
            (
                "leader",
                self.lease_renewed.borrow().elapsed() >= STALE_AFTER,
                "no replica is seen to lead, so the registration, statuses and certificate are not kept",
            ),
            (
                "registration",
                *self.registration.borrow(),
                "the API server may not send what the policies match",
            ),
            (
                "certificate",
                *self.certificate.borrow(),
                "the Secret is missing, unusable or out of sight",
            ),
        ]
    }
}
