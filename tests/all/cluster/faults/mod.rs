//! Injects faults in a seeded order into a cluster with two replicas, while Pods keep arriving.
//!
//! `CELGATE_FAULT_SEED` sets the order, and `CELGATE_FAULTS` how many are injected, by default each once.

mod cluster;
mod traffic;
mod workload;

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::cluster::{Cluster, FAULTS};
use self::traffic::{HOST_IPC, Traffic};
use self::workload::Workload;
use super::*;
use crate::support::Release;

/// How long a lookup may answer from a cache after a change, as docs/security.md states it.
const STALENESS: Duration = Duration::from_secs(15);
/// How soon after a fault's end good Pods must be admitted again.
const RECOVERY: Duration = Duration::from_secs(20);
/// How long no good Pod may be refused, for admission to count as recovered.
const STEADY: Duration = Duration::from_secs(2);

#[test]
#[ignore = "needs a control plane"]
fn no_bad_pod_is_admitted_and_good_ones_are_again_soon_after_each_fault() {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let mut rng = Rng::with_seed(setting("CELGATE_FAULT_SEED", 0));
    let mut faults = FAULTS;
    rng.shuffle(&mut faults);
    let count = setting("CELGATE_FAULTS", FAULTS.len() as u64) as usize;

    let plane = ControlPlane::start(&[]);
    let workload = Workload::write(&plane);
    let release = Release::install(&plane, &workload.values());
    kubectl(&plane, "wait crd --all --for=condition=Established --timeout=90s");
    let mut cluster = Cluster::start(&plane, &release, workload.values());
    workload.apply(&plane);
    enforce(&plane, &policy_against("no-bad", "bad"));
    let needs_ticket = format!("!object.metadata.name.startsWith('ticket') || {HAS_TICKET}");
    enforce(&plane, &policy("ticket", "pods", &needs_ticket, Value::Null));
    kubectl(&plane, "create configmap ticket-kept");
    cluster.await_same_policies();
    workload.await_verdicts(&plane);
    plane.dry_run(&workload.pod("bad", true).to_string()).failed_with("Policy no-bad failed");

    Traffic::during(plane.start_proxy(), &workload, &["good", "ticket-kept"], |traffic| {
        traffic.expect_refusal(HOST_IPC, Duration::ZERO);
        traffic.expect_refusal("bad", Duration::ZERO);
        traffic.expect_refusal("ticket-never", Duration::ZERO);
        for (round, fault) in faults.into_iter().cycle().take(count).enumerate() {
            let ticket = format!("ticket-{round}");
            kubectl(&plane, &format!("create configmap {ticket}"));
            // Lets the ticket reach the caches.
            sleep(Duration::from_millis(300));
            let started = Instant::now();
            let revoke = || {
                kubectl(&plane, &format!("delete configmap {ticket} --wait=false"));
                traffic.expect_refusal(&ticket, STALENESS);
            };
            let prove_edit = |edit: &str| prove_edit(&plane, traffic, &format!("{edit}-{round}"));
            cluster.inject(fault, &mut rng, revoke, prove_edit);
            let ended = Instant::now();
            if fault.spares_good_pods() {
                assert_eq!(traffic.good_refused_since(started), [""; 0], "{fault:?}");
            }
            let recovery = await_good_pods(traffic, ended);
            let refused = traffic.good_refused_since(started).len();
            println!(
                "{fault:?}: {refused} good Pods refused, until {:.1} s after its end",
                recovery.as_secs_f32()
            );
            assert!(recovery < RECOVERY);
            cluster.await_current();
            prove_edit("after");
            workload.await_verdicts(&plane);
            traffic.assert_no_bad_pod_was_admitted();
        }
    });
}

/// How long after `ended` the first [`STEADY`] period began.
fn await_good_pods(traffic: &Traffic<'_>, ended: Instant) -> Duration {
    let mut since = ended;
    eventually("good Pods are admitted", || {
        if !traffic.good_refused_since(since).is_empty() || traffic.try_pod("ticket-kept").is_err()
        {
            since = Instant::now();
        }
        since.elapsed() >= STEADY
    });
    since - ended
}

/// Shows that a new policy, which needs a change to the registration, comes into force.
fn prove_edit(plane: &ControlPlane, traffic: &Traffic<'_>, name: &str) {
    let started = Instant::now();
    let mut policy = policy(name, "pods", &format!("request.name != '{name}'"), Value::Null);
    let rule = &mut policy["spec"]["matchConstraints"]["resourceRules"][0];
    rule["resources"] = json!(["pods", format!("pods/{name}")]);
    eventually("the policy is stored", || apply(plane, &policy).code == Some(0));
    await_reason(plane, &format!("validatingpolicy/{name}"), "InForce");
    assert!(kubectl(plane, &format!("get {REGISTRATION} --output=json")).stdout.contains(name));
    assert!(started.elapsed() < RECOVERY, "{name} took {:?}", started.elapsed());
    traffic.expect_refusal(name, STALENESS);
}
