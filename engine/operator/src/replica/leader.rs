//! What only the elected replica does: it writes the registration, and then the statuses, so that
//! a policy that says `Ready` is already being sent its requests.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::certificates::Served;
use crate::policies::status::Statuses;
use crate::registration::Registration;

/// How soon it notices what it has no watch on: an edited registration, a new permission, an expiry.
const ROUND_PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Leader {
    pub(crate) leading: watch::Receiver<bool>,
    pub(crate) certificate: watch::Receiver<Option<Arc<Served>>>,
    pub(crate) registration: Arc<Registration>,
    pub(crate) statuses: Statuses,
}

impl Leader {
    /// Runs for ever, and does nothing while another replica leads.
    pub(crate) async fn run(mut self) {
        let mut in_force = self.statuses.compiler.in_force.subscribe();
        let mut faults = [Complaint::default(), Complaint::default()];
        loop {
            let is_leading = *self.leading.borrow_and_update();
            let compiled = in_force.borrow_and_update().clone();
            let served = self.certificate.borrow_and_update().clone();
            if let (true, Some(compiled), Some(served)) = (is_leading, compiled, served) {
                let interests = compiled.engine.interests();
                let registered = self.registration.keep(&interests, &served.ca_bundle).await;
                faults[0].log("the registration", &registered);
                faults[1].log("a status", &self.statuses.keep(&compiled, &registered).await);
            }
            tokio::select! {
                Ok(()) = self.leading.changed() => {}
                Ok(()) = in_force.changed() => {}
                Ok(()) = self.certificate.changed() => {}
                () = self.registration.locks.changed() => {}
                () = sleep(ROUND_PERIOD) => {}
            }
        }
    }
}

/// Logs a fault that lasts only once.
#[derive(Default)]
struct Complaint(Option<String>);

impl Complaint {
    fn log(&mut self, what: &str, outcome: &Result<(), String>) {
        let cause = outcome.as_ref().err();
        if cause.is_some() && cause != self.0.as_ref() {
            tracing::error!(cause, "cannot write {what}; trying again");
        }
        self.0 = cause.cloned();
    }
}
