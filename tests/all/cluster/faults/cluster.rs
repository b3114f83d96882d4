//! Two replicas, and the faults that can befall them.

use std::net::{Ipv4Addr, TcpListener};
use std::thread::sleep;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;

use super::{RECOVERY, STALENESS};
use crate::cluster::*;
use crate::support::{ApiProxy, NetworkFault, Release, Replica, guest};

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// Between the API server and one replica, or both.
    Network(NetworkFault),
    ApiServerRestart,
    LeaderKilled,
    BothReplicasKilled,
    LeaseDeleted,
    SecretDeleted,
    BrokenApiService,
    /// An unused Plugin whose registry never answers, through a restart of one replica.
    SilentRegistry,
    /// In an Audit policy.
    SpinningPlugin,
    /// A policy for every version of everything, beside one with very long lists.
    WidePolicies,
}

pub(super) const FAULTS: [Fault; 12] = [
    Fault::Network(NetworkFault::Throttled),
    Fault::Network(NetworkFault::Cut),
    Fault::Network(NetworkFault::Silent),
    Fault::ApiServerRestart,
    Fault::LeaderKilled,
    Fault::BothReplicasKilled,
    Fault::LeaseDeleted,
    Fault::SecretDeleted,
    Fault::BrokenApiService,
    Fault::SilentRegistry,
    Fault::SpinningPlugin,
    Fault::WidePolicies,
];

impl Fault {
    /// Whether good Pods must be admitted even while it lasts.
    pub(super) fn spares_good_pods(self) -> bool {
        use Fault::*;
        matches!(
            self,
            LeaseDeleted | SecretDeleted | BrokenApiService | SpinningPlugin | WidePolicies
        )
    }
}

pub(super) struct Cluster<'p> {
    plane: &'p ControlPlane,
    release: &'p Release<'p>,
    /// The release's values.
    values: String,
    proxies: [ApiProxy; 2],
    /// Each behind the proxy of its index.
    replicas: [Replica; 2],
}

impl<'p> Cluster<'p> {
    /// Starts without a Lease, as Argo CD leaves a release.
    pub(super) fn start(plane: &'p ControlPlane, release: &'p Release<'p>, values: String) -> Self {
        release.kubectl(&["delete", "lease/celgate"]).succeeded();
        let proxies = [release.start_proxy(), release.start_proxy()];
        let replicas = proxies.each_ref().map(|proxy| release.spawn_replica_behind(proxy));
        let cluster = Cluster { plane, release, values, proxies, replicas };
        cluster.await_current();
        cluster
    }

    /// Waits until the follower has as many policies as the leader, whose statuses say that it is done.
    pub(super) fn await_same_policies(&self) {
        let count = |replica: &Replica| {
            let log = replica.log();
            log.rsplit_once(r#""count":"#)
                .and_then(|(_, rest)| rest.split([',', '}']).next().map(str::to_owned))
        };
        eventually("both have the same policies", || {
            count(&self.replicas[0]) == count(&self.replicas[1])
        });
    }

    /// Waits until one replica leads, and both are ready and report nothing stale.
    #[track_caller]
    pub(super) fn await_current(&self) {
        let is_stale = |line: &str| line.starts_with("celgate_stale{") && !line.ends_with(" 0");
        eventually("both replicas are current", || {
            self.replicas.iter().any(Replica::leads)
                && self
                    .replicas
                    .iter()
                    .all(|it| it.is_ready() && !it.probe("/metrics").lines().any(is_stale))
        });
    }

    /// Returns when the fault has ended. `revoke` is called while it lasts, and so is `prove_edit` if
    /// policies must still come into force.
    pub(super) fn inject(
        &mut self,
        fault: Fault,
        rng: &mut Rng,
        revoke: impl FnOnce(),
        prove_edit: impl Fn(&str),
    ) {
        let (plane, release) = (self.plane, self.release);
        if let Fault::Network(fault) = fault {
            let affected = [0..1, 1..2, 0..2][rng.usize(..3)].clone();
            self.proxies[affected.clone()].iter().for_each(|proxy| proxy.set_fault(Some(fault)));
            revoke();
            sleep(STALENESS + Duration::from_secs(4));
            for replica in &self.replicas[affected] {
                for source in ["watches", "lookups", "leader"] {
                    assert_eq!(stale(replica, source), Some(1.0), "{source}");
                }
                replica.await_line("a cache is stale");
            }
            return self.proxies.iter().for_each(|proxy| proxy.set_fault(None));
        }
        revoke();
        let with_objects = |objects: &[Value], during: &mut dyn FnMut()| {
            create_all(plane, objects.to_vec()).succeeded();
            during();
            prove_edit("during");
            let lines = String::from_iter(objects.iter().rev().map(Value::to_string));
            plane.kubectl(&["delete", "--wait=false", "--filename=-"], &lines).succeeded();
        };
        match fault {
            Fault::Network(_) => {}
            Fault::ApiServerRestart => plane.restart_api_server(),
            Fault::LeaderKilled => self.restart(&[usize::from(self.replicas[1].leads())]),
            Fault::BothReplicasKilled => self.restart(&[0, 1]),
            Fault::LeaseDeleted => {
                release.kubectl(&["delete", "lease/celgate", "--wait=false"]).succeeded();
                prove_edit("during");
            }
            Fault::SecretDeleted => {
                release.kubectl(&["delete", "secret/celgate-tls"]).succeeded();
                eventually("both say so", || {
                    self.replicas.iter().all(|it| stale(it, "certificate") == Some(1.0))
                });
                prove_edit("during");
                release.upgrade(&self.values);
            }
            Fault::BrokenApiService => with_objects(&broken_api_service(), &mut || ()),
            Fault::SilentRegistry => {
                let registry = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
                let source = format!(
                    "oci://{}/unused@sha256:{}",
                    registry.local_addr().unwrap(),
                    "0".repeat(64)
                );
                let plugin = document("Plugin", "unused", json!({"source": source}));
                with_objects(&[plugin], &mut || self.restart(&[rng.usize(..2)]));
            }
            Fault::SpinningPlugin => with_objects(&spinning_plugin(), &mut || {
                await_reason(plane, "validatingpolicy/a-spinning", "InForce");
                sleep(Duration::from_secs(3));
            }),
            Fault::WidePolicies => with_objects(&wide_policies(), &mut || ()),
        }
    }

    /// Kills these replicas, and returns once others are ready.
    fn restart(&mut self, indexes: &[usize]) {
        indexes.iter().for_each(|index| self.replicas[*index].signal("KILL"));
        sleep(Duration::from_secs(1));
        let started = Instant::now();
        for index in indexes {
            self.replicas[*index] = self.release.spawn_replica_behind(&self.proxies[*index]);
        }
        eventually("they are ready", || self.replicas.iter().all(Replica::is_ready));
        assert!(started.elapsed() < RECOVERY);
    }
}

fn stale(replica: &Replica, source: &str) -> Option<f64> {
    replica.metric(&format!(r#"celgate_stale{{source="{source}"}}"#))
}

/// An API whose Service does not exist, and policies that look into it.
fn broken_api_service() -> Vec<Value> {
    let service = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.broken.example"},
        "spec": {
            "group": "broken.example", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
            "service": {"namespace": "default", "name": "none"}, "insecureSkipTLSVerify": true,
        },
    });
    let looking = (0..3).map(|index| {
        let lookup = format!("resource.Get('broken.example/v1', 'things{index}', '', 'a') == null");
        policy(&format!("a-looking-{index}"), "pods", &lookup, json!({"failurePolicy": "Ignore"}))
    });
    [service].into_iter().chain(looking).collect()
}

fn spinning_plugin() -> [Value; 3] {
    let mut module = config_map("celgate", "modules");
    module["binaryData"] = json!({"guest.wasm": BASE64_STANDARD.encode(guest::module(1))});
    let spec =
        json!({"source": "configmap://celgate/modules/guest.wasm", "limits": {"timeout": "300ms"}});
    let spinning = json!({"validationActions": ["Audit"], "validations": [{"plugin": {"name": "guest", "check": "spin"}}]});
    [module, document("Plugin", "guest", spec), policy("a-spinning", "pods", "", spinning)]
}

fn wide_policies() -> [Value; 2] {
    let many = |prefix: &str| Vec::from_iter((0..300).map(|index| format!("{prefix}{index}")));
    let rule = json!({"apiGroups": many("g"), "apiVersions": many("v"), "resources": many("r"), "operations": ["*"]});
    let long = policy("long", "", "true", json!({"matchConstraints": {"resourceRules": [rule]}}));
    [policy_for("any", ["*", "*", "*"], "true"), long]
}
