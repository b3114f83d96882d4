//! Decides when a replica is ready. A ready replica stays ready during an outage of the API server:
//! no requests arrive meanwhile, and every replica must be in service when the API server is back.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::certificates::ServingCertificate;
use crate::logging::LastError;
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::CompiledPolicies;
use crate::registration::Registration;

const REGISTRATION_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Readiness {
    pub(super) policies: watch::Receiver<Option<Arc<CompiledPolicies>>>,
    pub(super) has_plugins: watch::Receiver<bool>,
    pub(super) cache: Arc<ClusterCache>,
    pub(super) certificate: watch::Receiver<Option<Arc<ServingCertificate>>>,
    pub(super) registration: Arc<Registration>,
    /// What `/readyz` says that the replica is waiting for. `None` once the replica is ready.
    pub(super) waiting_for: watch::Sender<Option<&'static str>>,
}

impl Readiness {
    /// Waits for each requirement in turn and marks the replica ready. Then runs for ever, starting
    /// the watches that each new engine needs.
    pub(super) async fn run(mut self) {
        self.waiting_for.send_replace(Some("the policies"));
        if self.policies.wait_for(Option::is_some).await.is_err() {
            return;
        }
        self.waiting_for.send_replace(Some("a plugin that other replicas have"));
        if self.has_plugins.wait_for(|has_plugins| *has_plugins).await.is_err() {
            return;
        }
        self.waiting_for.send_replace(Some("the watches"));
        self.start_watches().await;
        self.waiting_for.send_replace(Some("the certificate"));
        if self.certificate.wait_for(Option::is_some).await.is_err() {
            return;
        }
        self.waiting_for.send_replace(Some("the registration"));
        self.await_registration().await;
        self.waiting_for.send_replace(None);
        tracing::info!("ready");
        while self.policies.changed().await.is_ok() {
            self.start_watches().await;
        }
    }

    async fn start_watches(&mut self) {
        let Some(compiled) = self.policies.borrow_and_update().clone() else { return };
        let documents = compiled.engine.documents().iter();
        let needs = Vec::from_iter(documents.flat_map(|document| document.needs.iter().cloned()));
        self.cache.start_watches(&needs).await;
    }

    /// Waits for the webhook configuration, so that an installation is not reported complete while
    /// it enforces nothing. Any configuration will do, since during an upgrade an older replica
    /// writes it.
    async fn await_registration(&self) {
        let mut last_error = LastError::default();
        loop {
            match self.registration.is_pending().await {
                Ok(false) => return,
                Ok(true) => {}
                Err(error) => {
                    if let Some(cause) = last_error.if_new(&error) {
                        tracing::error!(cause, "cannot read the registration; trying again");
                    }
                }
            }
            sleep(REGISTRATION_POLL_INTERVAL).await;
        }
    }
}
