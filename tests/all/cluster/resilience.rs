//! Bad Pods keep arriving while celgate, its certificate and the API server come and go.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use super::*;
use crate::support::{Release, Replica};

const PODS_IN_A_BATCH: usize = 5;
const EXPIRY: &str = "celgate_certificate_expiry_timestamp_seconds";

/// Creates Pods without a pause: bad ones for real, and good ones as dry runs.
#[derive(Default)]
struct Traffic {
    is_over: AtomicBool,
    bad_denied: AtomicUsize,
    good_allowed: AtomicUsize,
    good_errors: Mutex<Vec<String>>,
}

impl Traffic {
    /// Runs `events` under traffic, and then asserts that no bad Pod exists.
    fn during(plane: &ControlPlane, events: impl FnOnce(&Traffic)) -> Traffic {
        let traffic = Traffic::default();
        thread::scope(|scope| {
            let _ends_even_on_a_panic = Ending(&traffic.is_over);
            scope.spawn(|| traffic.send_bad(plane));
            scope.spawn(|| traffic.send_good(plane));
            events(&traffic);
        });
        assert_eq!(kubectl(plane, "get pods --output=name").stdout, "");
        traffic
    }

    fn send_bad(&self, plane: &ControlPlane) {
        while !self.is_over.load(Ordering::Relaxed) {
            let sent = send(plane, "bad", "--dry-run=none");
            let denied = sent.stderr.matches("Policy no-bad failed").count();
            self.bad_denied.fetch_add(denied, Ordering::Relaxed);
        }
    }

    fn send_good(&self, plane: &ControlPlane) {
        while !self.is_over.load(Ordering::Relaxed) {
            let sent = send(plane, "good", "--dry-run=server");
            self.good_allowed.fetch_add(sent.stdout.lines().count(), Ordering::Relaxed);
            self.good_errors.lock().unwrap().extend(sent.stderr.lines().map(String::from));
        }
    }

    /// Waits for more verdicts of both kinds than can already be on their way.
    #[track_caller]
    fn await_verdicts(&self) {
        for counter in [&self.bad_denied, &self.good_allowed] {
            let wanted = counter.load(Ordering::Relaxed) + 2 * PODS_IN_A_BATCH;
            eventually("Pods are judged", || counter.load(Ordering::Relaxed) >= wanted);
        }
    }

    #[track_caller]
    fn await_outage(&self) {
        let before = self.good_errors.lock().unwrap().len();
        eventually("good Pods fail too", || self.good_errors.lock().unwrap().len() > before);
    }
}

struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn send(plane: &ControlPlane, prefix: &str, dry_run: &str) -> Finished {
    let pods = (0..PODS_IN_A_BATCH).map(|index| pod("default", &format!("{prefix}-{index}")));
    let pods = String::from_iter(pods.map(|pod| pod.to_string()));
    plane.kubectl(&["create", "--validate=false", dry_run, "--filename=-"], &pods)
}

fn forbid(plane: &ControlPlane, name: &str, prefix: &str) {
    enforce(plane, &policy_against(name, prefix));
    await_denied(plane, "default", prefix, &format!("Policy {name} failed"));
}

#[test]
#[ignore = "needs a control plane"]
fn no_bad_pod_gets_in_while_replicas_die_and_start() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let leader = release.start_replica();
    forbid(&plane, "no-bad", "bad");
    Traffic::during(&plane, |traffic| {
        let follower = release.start_replica();
        traffic.await_verdicts();
        assert!(leader.leads() && !follower.leads());

        drop(leader);
        traffic.await_verdicts();
        eventually("the other replica leads", || follower.leads());
        forbid(&plane, "no-odd", "odd");

        drop(follower);
        traffic.await_outage();
        let first = release.start_replica();
        traffic.await_verdicts();
        eventually("it leads", || first.leads());
        traffic.await_verdicts();
    });
}

#[test]
#[ignore = "needs a control plane"]
fn no_bad_pod_gets_in_while_the_api_server_restarts() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replicas = [release.start_replica(), release.start_replica()];
    forbid(&plane, "no-bad", "bad");
    Traffic::during(&plane, |traffic| {
        traffic.await_verdicts();
        plane.restart_api_server();
        traffic.await_verdicts();
        forbid(&plane, "no-odd", "odd");
        replicas.iter().for_each(|replica| drop(replica.await_line(r#""count":2"#)));
    });
    assert!(replicas.iter().all(|replica| replica.log().contains("a watch failed")));
    assert!(replicas.iter().all(Replica::is_ready));
}

/// Two renewals, since the API server opens new connections only when the bundle changes.
#[test]
#[ignore = "needs a control plane"]
fn renewing_the_certificate_costs_no_good_pod_and_admits_no_bad_one() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "tls: {lifetime: 45s}");
    let replicas = [release.start_replica(), release.start_replica()];
    forbid(&plane, "no-bad", "bad");
    replicas.iter().for_each(|replica| drop(replica.await_line(r#""count":1"#)));
    let traffic = Traffic::during(&plane, |traffic| {
        for _ in 0..2 {
            let before = replicas[0].metric(EXPIRY);
            eventually("both serve a later certificate", || {
                replicas.iter().all(|replica| replica.metric(EXPIRY) > before)
            });
            traffic.await_verdicts();
        }
    });
    assert_eq!(*traffic.good_errors.lock().unwrap(), Vec::<String>::new());
}
