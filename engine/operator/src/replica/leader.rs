//! The leader's two loops. One writes the webhook configuration. The other writes the statuses of the
//! policies that the first has registered, so a policy that says `Ready` is already being sent its
//! requests. Nothing that a status needs can delay the configuration.

use std::sync::{Arc, Weak};
use std::time::Duration;

use celgate::internal::ScopedInterest;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::certificates::ServingCertificate;
use crate::conditions::Problem;
use crate::logging::LastError;
use crate::policies::compiler::CompiledPolicies;
use crate::policies::status::{StatusWriter, Unregistered};
use crate::registration::{Plans, Plurals, Registration};

/// How soon the leader notices changes that it does not watch: an edited webhook configuration, a
/// new permission, an expired exception.
const RESYNC_INTERVAL: Duration = Duration::from_secs(2);

/// The last attempt to register some policies.
#[derive(Clone)]
pub(super) struct Attempt {
    compiled: Arc<CompiledPolicies>,
    unregistered: Unregistered,
}

pub(super) struct Registrar {
    pub(super) leading: watch::Receiver<bool>,
    pub(super) policies: watch::Receiver<Option<Arc<CompiledPolicies>>>,
    pub(super) certificate: watch::Receiver<Option<Arc<ServingCertificate>>>,
    pub(super) registration: Arc<Registration>,
    pub(super) plurals: Plurals,
    /// `None` while another replica leads.
    pub(super) attempt: watch::Sender<Option<Attempt>>,
    /// Set while the configuration is missing or empty, or cannot be read or written.
    pub(super) is_stale: watch::Sender<bool>,
}

impl Registrar {
    /// Runs for ever. While another replica leads, this only checks that the configuration is there.
    pub(super) async fn run(mut self) {
        let mut last_error = LastError::default();
        let mut last_mutating_error = LastError::default();
        let mut planned = None;
        loop {
            let is_leading = *self.leading.borrow_and_update();
            let compiled = self.policies.borrow_and_update().clone().filter(|_| is_leading);
            let certificate = self.certificate.borrow_and_update().clone();
            if let Some(compiled) = compiled
                && let Some(certificate) = certificate
                && let Some(plans) = plans_for(&compiled, &mut self.plurals, &mut planned).await
            {
                // First, so that a replica which sees the validating one has no reason to wait.
                let mutating = self
                    .registration
                    .reconcile_mutating(&plans.mutating, &certificate.ca_bundle)
                    .await;
                if let Some(cause) = last_mutating_error.track(&mutating) {
                    tracing::error!(
                        cause,
                        "cannot write the MutatingWebhookConfiguration; trying again"
                    );
                }
                let registered =
                    self.registration.reconcile(&plans.validating, &certificate.ca_bundle).await;
                if let Some(cause) = last_error.track(&registered) {
                    tracing::error!(cause, "cannot write the registration; trying again");
                }
                self.is_stale.send_replace(registered.is_err() || mutating.is_err());
                let [validating, mutating] =
                    [registered, mutating].map(|it| it.err().map(Problem::not_registered));
                self.attempt.send_replace(Some(Attempt {
                    compiled,
                    unregistered: Unregistered { validating, mutating },
                }));
            } else {
                self.attempt.send_replace(None);
                self.is_stale.send_replace(self.registration.is_filled().await != Ok(true));
            }
            tokio::select! {
                Ok(()) = self.leading.changed() => {}
                Ok(()) = self.policies.changed() => {}
                Ok(()) = self.certificate.changed() => {}
                () = self.registration.locks.changed() => {}
                () = sleep(RESYNC_INTERVAL) => {}
            }
        }
    }
}

/// The plans for one engine.
struct Planned {
    policies: Weak<CompiledPolicies>,
    /// Those of the validating policies, and those of the mutating ones.
    interests: [Vec<ScopedInterest>; 2],
    plans: Plans,
}

/// The plans for `compiled`, which are made only if `last` is for other policies or lacks a plural.
async fn plans_for<'p>(
    compiled: &Arc<CompiledPolicies>,
    plurals: &mut Plurals,
    last: &'p mut Option<Planned>,
) -> Option<&'p Plans> {
    let policies = Arc::downgrade(compiled);
    let (mut interests, plans) = match last.take().filter(|it| it.policies.ptr_eq(&policies)) {
        Some(planned) => (planned.interests, Some(planned.plans)),
        None => {
            plurals.expire();
            let compiled = compiled.clone();
            let both = move || {
                [compiled.engine.scoped_interests(), compiled.engine.scoped_mutating_interests()]
            };
            (spawn_blocking(both).await.ok()?, None)
        }
    };
    let has_new_plurals =
        plurals.add_to(&mut interests[0]).await | plurals.add_to(&mut interests[1]).await;
    let (plans, interests) = match plans.filter(|_| !has_new_plurals) {
        Some(plans) => (plans, interests),
        None => spawn_blocking(move || (Plans::new(&interests[0], &interests[1]), interests))
            .await
            .ok()?,
    };
    Some(&last.insert(Planned { policies, interests, plans }).plans)
}

/// Runs for ever, and makes a pass over the statuses after each of the [`Registrar`]'s attempts.
pub(super) async fn write_statuses(
    mut statuses: StatusWriter,
    mut attempts: watch::Receiver<Option<Attempt>>,
) {
    let mut last_error = LastError::default();
    while attempts.changed().await.is_ok() {
        let Some(Attempt { compiled, unregistered }) = attempts.borrow_and_update().clone() else {
            continue;
        };
        let mut leadership = attempts.clone();
        tokio::select! {
            written = statuses.reconcile(&compiled, &unregistered) => {
                if let Some(cause) = last_error.track(&written) {
                    tracing::error!(cause, "cannot write a status; trying again");
                }
            }
            _ = leadership.wait_for(Option::is_none) => {}
        }
    }
}
