//! The leader's loop. It writes the webhook configuration before the statuses, so that a policy
//! that says `Ready` is already being sent its requests.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::certificates::ServingCertificate;
use crate::conditions::Problem;
use crate::logging::LastError;
use crate::policies::status::StatusWriter;
use crate::registration::Registration;

/// How soon the leader notices changes that it does not watch: an edited webhook configuration, a
/// new permission, an expired exception.
const RESYNC_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Leader {
    pub(super) leading: watch::Receiver<bool>,
    pub(super) certificate: watch::Receiver<Option<Arc<ServingCertificate>>>,
    pub(super) registration: Arc<Registration>,
    pub(super) statuses: StatusWriter,
}

impl Leader {
    /// Runs for ever, and does nothing while another replica leads.
    pub(super) async fn run(mut self) {
        let mut policies = self.statuses.compiler.compiled.subscribe();
        let mut registration_error = LastError::default();
        let mut status_error = LastError::default();
        loop {
            let is_leading = *self.leading.borrow_and_update();
            let compiled = policies.borrow_and_update().clone();
            let certificate = self.certificate.borrow_and_update().clone();
            if is_leading
                && let Some(compiled) = compiled
                && let Some(certificate) = certificate
            {
                let interests = compiled.engine.interests();
                let registered =
                    self.registration.reconcile(&interests, &certificate.ca_bundle).await;
                if let Some(cause) = registration_error.track(&registered) {
                    tracing::error!(cause, "cannot write the registration; trying again");
                }
                let unregistered = registered.err().map(Problem::not_registered);
                let written = self.statuses.reconcile(&compiled, unregistered.as_ref()).await;
                if let Some(cause) = status_error.track(&written) {
                    tracing::error!(cause, "cannot write a status; trying again");
                }
            }
            tokio::select! {
                Ok(()) = self.leading.changed() => {}
                Ok(()) = policies.changed() => {}
                Ok(()) = self.certificate.changed() => {}
                () = self.registration.locks.changed() => {}
                () = sleep(RESYNC_INTERVAL) => {}
            }
        }
    }
}
