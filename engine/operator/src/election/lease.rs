//! Elects, through a Lease, the one replica that writes to the cluster.
//!
//! Clocks are never compared between machines. A candidate takes over once it has itself seen the
//! Lease stand still for its whole duration, and a leader that cannot renew steps down well before.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::client::{self, ApiError};
use crate::logging::LastError;

pub(crate) const LEASE_DURATION_SECONDS: i32 = 12;
/// How long a renewal makes this replica the leader, counted from before the request was sent.
/// Shorter than the Lease's duration, so that two replicas never lead at once.
const RENEW_DEADLINE: Duration = Duration::from_secs(8);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

/// Ends the identity of a replica that serves [`OBJECT_VERSION_PATH`](crate::registration::OBJECT_VERSION_PATH).
/// Earlier releases do not, so during an upgrade one of them must lead for as long as any serves.
const REVISION: &str = "_r2";
/// How long a Lease that an earlier release has given up is left to that release's other replicas.
const HEAD_START: Duration = Duration::from_secs(4);

/// Why an attempt to acquire or renew the Lease failed.
#[derive(Debug, thiserror::Error)]
enum ElectionError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("the API server did not answer in time")]
    Timeout,
}

/// What one replica knows of the election.
pub(crate) struct Election {
    /// Whether this replica leads.
    pub(crate) leading: watch::Receiver<bool>,
    /// When this replica last saw any replica renew the Lease.
    pub(crate) renewed: watch::Receiver<Instant>,
}

/// Joins the election, and creates the Lease whenever it is missing.
///
/// On `stop` the Lease is released, and then the channels close. Wait for that before exiting.
pub(crate) fn elect(
    client: Client,
    namespace: &str,
    lease: &str,
    stop: CancellationToken,
) -> Election {
    let leading = watch::Sender::new(false);
    let renewed = watch::Sender::new(Instant::now());
    let election = Election { leading: leading.subscribe(), renewed: renewed.subscribe() };
    // The identity has a random suffix, because a restarted container keeps its Pod's name and must
    // not take itself for the leader.
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "celgate".into());
    let mut elector = Elector {
        leases: Api::namespaced(client, namespace),
        name: lease.into(),
        renewed,
        candidate: Candidate::new(format!("{host}_{:016x}{REVISION}", fastrand::u64(..))),
    };
    tokio::spawn(async move {
        let (term, term_end) = watch::channel(None);
        let both =
            async { tokio::join!(elector.run(term), publish_leadership(term_end, &leading)) };
        stop.run_until_cancelled(both).await;
        leading.send_replace(false);
        if client::call_within(ATTEMPT_TIMEOUT, elector.release()).await.is_err() {
            tracing::warn!(lease = elector.name, "cannot give the Lease up; it will run out");
        }
    });
    election
}

/// Sets `leading` while the term lasts. This runs apart from the renewals, so that a request that
/// hangs cannot prolong a term.
async fn publish_leadership(
    mut term_end: watch::Receiver<Option<Instant>>,
    leading: &watch::Sender<bool>,
) {
    loop {
        let end = term_end.borrow_and_update().filter(|end| Instant::now() < *end);
        let is_leader = end.is_some();
        if leading
            .send_if_modified(|was_leader| std::mem::replace(was_leader, is_leader) != is_leader)
        {
            tracing::info!("{}", if is_leader { "leading" } else { "no longer leading" });
        }
        tokio::select! {
            changed = term_end.changed() => if changed.is_err() { return },
            () = sleep_until(end.unwrap_or_else(Instant::now)), if is_leader => {}
        }
    }
}

struct Elector {
    leases: Api<Lease>,
    name: String,
    candidate: Candidate,
    renewed: watch::Sender<Instant>,
}

impl Elector {
    /// Runs for ever, publishing the end of this replica's term after each attempt.
    async fn run(&mut self, term_end: watch::Sender<Option<Instant>>) {
        let mut last_error = LastError::default();
        loop {
            let started = Instant::now();
            let attempt = timeout(ATTEMPT_TIMEOUT, self.try_acquire_or_renew()).await;
            let outcome = attempt.unwrap_or(Err(ElectionError::Timeout));
            if let Ok(is_held) = outcome {
                term_end.send_replace(is_held.then_some(started + RENEW_DEADLINE));
                self.renewed.send_replace(if is_held {
                    started
                } else {
                    self.candidate.unchanged_since
                });
            }
            if let Some(problem) = last_error.track(&outcome) {
                tracing::warn!(lease = self.name, problem, "cannot take part in the election");
            }
            sleep(if matches!(outcome, Ok(true)) { RENEW_INTERVAL } else { RETRY_INTERVAL }).await;
        }
    }

    /// Returns whether this replica holds the Lease afterwards.
    async fn try_acquire_or_renew(&mut self) -> Result<bool, ElectionError> {
        loop {
            let (metadata, found) = match client::call(self.leases.get(&self.name)).await {
                Ok(lease) => (lease.metadata, lease.spec.unwrap_or_default()),
                // A deleted Lease counts as unchanged, so its holder makes the next one, and the
                // others wait their turn.
                Err(error) if error.is_missing_object(&self.name) => {
                    let name = Some(self.name.clone());
                    (ObjectMeta { name, ..ObjectMeta::default() }, self.candidate.observed.clone())
                }
                Err(error) => return Err(error.into()),
            };
            let lease = Lease { metadata, spec: self.candidate.claim(found, Instant::now()) };
            if lease.spec.is_none() {
                return Ok(false);
            }
            // The resourceVersion that was read lets only one of several candidates succeed. With
            // none, the update creates the Lease. RBAC can limit that by name, unlike a POST.
            match client::call(self.leases.replace(&self.name, &PostParams::default(), &lease))
                .await
            {
                Ok(written) => {
                    self.candidate.observed = written.spec.unwrap_or_default();
                    self.candidate.unchanged_since = Instant::now();
                    return Ok(true);
                }
                Err(ApiError::Conflict(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn release(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(&self.name).await?;
        if let Some(spec) = lease.spec.as_mut().filter(|spec| self.candidate.holds(spec)) {
            spec.holder_identity = None;
            self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

/// The election's rules, without I/O.
struct Candidate {
    identity: String,
    observed: LeaseSpec,
    unchanged_since: Instant,
    /// Whether the last holder that was seen is of an earlier release.
    follows_earlier_release: bool,
}

impl Candidate {
    fn new(identity: String) -> Self {
        Candidate {
            identity,
            observed: LeaseSpec::default(),
            unchanged_since: Instant::now(),
            follows_earlier_release: false,
        }
    }

    fn holds(&self, lease: &LeaseSpec) -> bool {
        lease.holder_identity.as_ref() == Some(&self.identity)
    }

    /// Returns the spec to write if the Lease is this replica's, free or abandoned.
    fn claim(&mut self, mut lease: LeaseSpec, now: Instant) -> Option<LeaseSpec> {
        if lease != self.observed {
            self.observed = lease.clone();
            self.unchanged_since = now;
        }
        let holder = lease.holder_identity.as_deref().filter(|holder| !holder.is_empty());
        if let Some(holder) = holder {
            self.follows_earlier_release = !holder.ends_with(REVISION);
        }
        let time = Some(MicroTime(Timestamp::now()));
        if !self.holds(&lease) {
            let seconds = lease.lease_duration_seconds.unwrap_or(0).max(LEASE_DURATION_SECONDS);
            let term = Duration::from_secs(holder.map_or(0, |_| seconds.unsigned_abs().into()));
            let head_start = if self.follows_earlier_release { HEAD_START } else { Duration::ZERO };
            if now - self.unchanged_since < term + head_start {
                return None;
            }
            lease.holder_identity = Some(self.identity.clone());
            lease.acquire_time = time.clone();
            lease.lease_transitions =
                Some(lease.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        Some(LeaseSpec {
            renew_time: time,
            lease_duration_seconds: Some(LEASE_DURATION_SECONDS),
            ..lease
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(start: Instant, seconds: u64) -> Instant {
        start + Duration::from_secs(seconds)
    }

    #[test]
    fn a_free_lease_is_taken_at_once_and_a_renewal_is_no_transition() {
        let mut first = Candidate::new("first".into());
        let now = Instant::now();
        let taken = first.claim(LeaseSpec::default(), now).unwrap();
        let renewed = first.claim(taken.clone(), now).unwrap();
        assert!(first.holds(&renewed));
        assert_eq!(renewed.acquire_time, taken.acquire_time);
        assert_eq!(renewed.lease_transitions, Some(0));

        let released = LeaseSpec { holder_identity: None, ..renewed };
        let taken = Candidate::new("second".into()).claim(released, now).unwrap();
        assert_eq!(taken.lease_transitions, Some(1));
    }

    #[test]
    fn a_held_lease_is_taken_only_after_standing_still_whatever_the_holder_s_clock_says() {
        let mut second = Candidate::new("second".into());
        let start = Instant::now();
        let renewed_at = |second| LeaseSpec {
            holder_identity: Some(format!("first{REVISION}")),
            renew_time: Some(MicroTime(Timestamp::from_second(second).unwrap())),
            lease_duration_seconds: Some(LEASE_DURATION_SECONDS),
            ..LeaseSpec::default()
        };
        assert_eq!(second.claim(renewed_at(1), start), None);
        assert_eq!(second.claim(renewed_at(2), after(start, 100)), None);
        assert_eq!(second.claim(renewed_at(2), after(start, 100) + RENEW_DEADLINE), None);
        let taken = second.claim(renewed_at(2), after(start, 112)).unwrap();
        assert!(second.holds(&taken));
    }

    #[test]
    fn an_earlier_release_s_replicas_succeed_each_other_first() {
        let (mut new, start) = (Candidate::new(format!("new{REVISION}")), Instant::now());
        let held = LeaseSpec { holder_identity: Some("old".into()), ..LeaseSpec::default() };
        assert_eq!(new.claim(held, start), None);
        assert_eq!(new.claim(LeaseSpec::default(), after(start, 1)), None);
        assert!(new.claim(LeaseSpec::default(), after(start, 1) + HEAD_START).is_some());
    }

    #[tokio::test]
    async fn a_term_that_is_not_renewed_ends() {
        let (term, term_end) = watch::channel(Some(after(Instant::now(), 3600)));
        let (leading, mut is_leader) = watch::channel(false);
        tokio::spawn(async move { publish_leadership(term_end, &leading).await });
        is_leader.wait_for(|is_leader| *is_leader).await.unwrap();
        term.send_replace(Some(Instant::now() + Duration::from_millis(10)));
        let ended =
            timeout(Duration::from_secs(60), is_leader.wait_for(|is_leader| !*is_leader)).await;
        assert!(matches!(ended, Ok(Ok(_))));
    }
}
