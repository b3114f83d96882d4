//! Elects, through a Lease, the one replica that writes to the cluster.
//!
//! Clocks are never compared between machines. A candidate takes over once it has itself seen the
//! Lease stand still for its whole duration, and a leader that cannot renew steps down well before.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::client::dynamic as api;

const LEASE_SECONDS: i32 = 12;
/// How long a renewal makes its sender the leader, counted from before it was sent.
const TERM: Duration = Duration::from_secs(8);
const RENEWAL_PAUSE: Duration = Duration::from_secs(2);
const CANDIDATE_PAUSE: Duration = Duration::from_secs(1);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

/// Whether this replica leads. The Lease must exist.
///
/// On `stop` it gives the Lease up, and then closes the channel: wait for that before exiting.
pub(crate) fn elect(
    client: Client,
    namespace: &str,
    lease: &str,
    stop: CancellationToken,
) -> watch::Receiver<bool> {
    let (leading, receiver) = watch::channel(false);
    // A restarted container keeps its Pod's name, and must not take itself for the leader.
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "celgate".into());
    let mut campaign = Campaign {
        leases: Api::namespaced(client, namespace),
        name: lease.into(),
        candidate: Candidate::new(format!("{host}_{:016x}", fastrand::u64(..))),
    };
    tokio::spawn(async move {
        let (term, term_end) = watch::channel(None);
        let both = async { tokio::join!(campaign.run(term), announce(term_end, &leading)) };
        stop.run_until_cancelled(both).await;
        leading.send_replace(false);
        if !matches!(timeout(ATTEMPT_TIMEOUT, campaign.resign()).await, Ok(Ok(()))) {
            tracing::warn!(lease = campaign.name, "cannot give the Lease up; it will run out");
        }
    });
    receiver
}

/// Apart from the renewals, so that a request that hangs cannot prolong a term.
async fn announce(mut term_end: watch::Receiver<Option<Instant>>, leading: &watch::Sender<bool>) {
    loop {
        let end = term_end.borrow_and_update().filter(|end| Instant::now() < *end);
        let leads = end.is_some();
        if leading.send_if_modified(|led| std::mem::replace(led, leads) != leads) {
            tracing::info!("{}", if leads { "leading" } else { "no longer leading" });
        }
        tokio::select! {
            changed = term_end.changed() => if changed.is_err() { return },
            () = sleep_until(end.unwrap_or_else(Instant::now)), if leads => {}
        }
    }
}

struct Campaign {
    leases: Api<Lease>,
    name: String,
    candidate: Candidate,
}

impl Campaign {
    async fn run(&mut self, term_end: watch::Sender<Option<Instant>>) {
        let mut last_problem = None;
        loop {
            let started = Instant::now();
            let outcome = match timeout(ATTEMPT_TIMEOUT, self.attempt()).await {
                Ok(outcome) => outcome.map_err(|error| api::describe(&error)),
                Err(_) => Err("the API server did not answer in time".into()),
            };
            match &outcome {
                Ok(held) => drop(term_end.send_replace(held.then_some(started + TERM))),
                Err(problem) if last_problem.as_ref() != Some(problem) => {
                    tracing::warn!(lease = self.name, problem, "cannot take part in the election");
                }
                Err(_) => {}
            }
            let pause = if outcome == Ok(true) { RENEWAL_PAUSE } else { CANDIDATE_PAUSE };
            last_problem = outcome.err();
            sleep(pause).await;
        }
    }

    /// Takes or renews the Lease, unless another holds it.
    async fn attempt(&mut self) -> kube::Result<bool> {
        loop {
            let mut lease = self.leases.get(&self.name).await?;
            let found = lease.spec.take().unwrap_or_default();
            lease.spec = self.candidate.claim(found, Instant::now());
            if lease.spec.is_none() {
                return Ok(false);
            }
            // The resourceVersion that was read lets only one of several candidates succeed.
            match self.leases.replace(&self.name, &PostParams::default(), &lease).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                written => return written.map(|_| true),
            }
        }
    }

    async fn resign(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(&self.name).await?;
        if let Some(spec) = lease.spec.as_mut().filter(|spec| self.candidate.holds(spec)) {
            spec.holder_identity = None;
            self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

struct Candidate {
    identity: String,
    seen: LeaseSpec,
    unchanged_since: Instant,
}

impl Candidate {
    fn new(identity: String) -> Self {
        Candidate { identity, seen: LeaseSpec::default(), unchanged_since: Instant::now() }
    }

    fn holds(&self, lease: &LeaseSpec) -> bool {
        lease.holder_identity.as_ref() == Some(&self.identity)
    }

    /// What to write, if the Lease is ours, free or abandoned.
    fn claim(&mut self, mut lease: LeaseSpec, now: Instant) -> Option<LeaseSpec> {
        if lease != self.seen {
            (self.seen, self.unchanged_since) = (lease.clone(), now);
        }
        let time = Some(MicroTime(Timestamp::now()));
        if !self.holds(&lease) {
            let seconds = lease.lease_duration_seconds.unwrap_or(0).max(LEASE_SECONDS);
            let abandoned = (now - self.unchanged_since).as_secs() >= seconds.unsigned_abs().into();
            if !abandoned && !lease.holder_identity.as_deref().is_none_or(str::is_empty) {
                return None;
            }
            lease.holder_identity = Some(self.identity.clone());
            lease.acquire_time = time.clone();
            lease.lease_transitions =
                Some(lease.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        Some(LeaseSpec { renew_time: time, lease_duration_seconds: Some(LEASE_SECONDS), ..lease })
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
        let (mut first, now) = (Candidate::new("first".into()), Instant::now());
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
        let (mut second, start) = (Candidate::new("second".into()), Instant::now());
        let renewed_at = |second| LeaseSpec {
            holder_identity: Some("first".into()),
            renew_time: Some(MicroTime(Timestamp::from_second(second).unwrap())),
            lease_duration_seconds: Some(LEASE_SECONDS),
            ..LeaseSpec::default()
        };
        assert_eq!(second.claim(renewed_at(1), start), None);
        assert_eq!(second.claim(renewed_at(2), after(start, 100)), None);
        assert_eq!(second.claim(renewed_at(2), after(start, 100) + TERM), None);
        let taken = second.claim(renewed_at(2), after(start, 112)).unwrap();
        assert!(second.holds(&taken));
    }

    #[tokio::test]
    async fn a_term_that_is_not_renewed_ends() {
        let (term, term_end) = watch::channel(Some(after(Instant::now(), 3600)));
        let (leading, mut leads) = watch::channel(false);
        tokio::spawn(async move { announce(term_end, &leading).await });
        leads.wait_for(|leads| *leads).await.unwrap();
        term.send_replace(Some(Instant::now() + Duration::from_millis(10)));
        let ended = timeout(Duration::from_secs(60), leads.wait_for(|leads| !*leads)).await;
        assert!(matches!(ended, Ok(Ok(_))));
    }
}
