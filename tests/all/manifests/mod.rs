//! A manifest becomes what a real API server makes of it, and the table of kinds is up to date.

mod rendering;
mod updates;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{ControlPlane, celgate, eventually, root, run, tool};

const DEFINITION: &str = include_str!("definition.yaml");

/// The same flags as in CONTRIBUTING.md.
const EVERY_API: [&str; 2] = [
    "--runtime-config=api/all=true",
    "--feature-gates=ClusterTrustBundle=true,CoordinatedLeaderElection=true,DRADeviceTaints=true,\
     MutatingAdmissionPolicy=true,PodCertificateRequest=true,StorageVersionAPI=true,\
     StorageVersionMigrator=true",
];

/// What only the server's answer may have: a kind, or "" for all, and the end of a path.
const SERVER_ONLY: &[(&str, &str)] = &[
    ("", "/metadata/creationTimestamp"),
    ("", "/metadata/uid"),
    ("APIService", "/status/conditions"),
    ("Job", "controller-uid"),
    ("Job", "/spec/selector"),
    ("PersistentVolume", "/lastPhaseTransitionTime"),
    ("Pod", "/lastTransitionTime"),
    ("Service", "/clusterIP"),
    ("Service", "/clusterIPs"),
    ("Service", "/nodePort"),
    // The answer is defaulted once more, after admission.
    ("Job", "/metadata/labels"),
    ("PersistentVolumeClaim", "/status/phase"),
];

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn manifests_become_what_a_dry_run_gives() {
    let plane = ControlPlane::start(&[]);
    let mut found = compare(&plane, DEFINITION);
    plane.apply(DEFINITION).succeeded();
    eventually("Widgets are served", || plane.kubectl(&["get", "widgets"], "").code == Some(0));
    for file in [
        include_str!("pods.yaml"),
        include_str!("controllers.yaml"),
        include_str!("network.yaml"),
        include_str!("others.yaml"),
        include_str!("custom.yaml"),
        include_str!("spellings.yaml"),
        include_str!("corners.yaml"),
    ] {
        found.extend(file.split("\n---\n").flat_map(|manifest| compare(&plane, manifest)));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
#[ignore = "needs a control plane; use tests/run"]
fn the_table_of_kinds_is_what_the_generator_writes() {
    let plane = ControlPlane::start(&EVERY_API);
    let mut generator = Command::new(root().join("scripts/generate-kinds"));
    generator.arg(plane.folder().join("kubeconfig")).arg(tool("kubectl"));
    let fresh = run(&mut generator, "").succeeded().stdout;
    let table = fs::read_to_string(root().join("engine/core/src/schema/kinds.txt")).unwrap();
    let difference = table.lines().zip(fresh.lines()).find(|(old, new)| old != new);
    assert!(table == fresh, "regenerate it as CONTRIBUTING.md says; first at {difference:?}");
}

fn compare(plane: &ControlPlane, manifest: &str) -> Vec<String> {
    let create =
        ["create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-"];
    let mut real = plane.kubectl(&create, manifest).succeeded().json();
    // The control plane runs without the ServiceAccount plugin, which needs a controller.
    if real["kind"] == "Pod" && real["spec"]["serviceAccountName"].is_null() {
        for key in ["serviceAccountName", "serviceAccount"] {
            real["spec"][key] = "default".into();
        }
    }
    let kind = real["kind"].as_str().unwrap();
    let mut ours = evaluate("object", manifest);
    // A Secret's data is never printed, but it can be compared.
    let same_data = format!("has(object.data) && object.data == {}", real["data"]);
    if kind == "Secret" && evaluate(&same_data, manifest) == true {
        ours["data"] = real["data"].clone();
    }
    let mut found = Vec::new();
    let path = format!("{kind} {} ", real["metadata"]["name"]);
    differences(&|path| is_server_only(kind, path), &path, Some(&ours), Some(&real), &mut found);
    found
}

fn evaluate(expression: &str, manifest: &str) -> Value {
    let eval = ["eval", "--object=-", "--as-cluster", expression];
    let both = run(celgate().args(eval), &format!("{DEFINITION}---\n{manifest}")).succeeded();
    serde_json::from_str(both.stdout.lines().last().unwrap()).unwrap()
}

fn is_server_only(kind: &str, path: &str) -> bool {
    SERVER_ONLY.iter().any(|(only, end)| ["", kind].contains(only) && path.ends_with(end))
}

fn differences(
    may_lack: &dyn Fn(&str) -> bool,
    path: &str,
    ours: Option<&Value>,
    real: Option<&Value>,
    found: &mut Vec<String>,
) {
    match (ours, real) {
        (Some(Value::Object(ours)), Some(Value::Object(real))) => {
            for key in BTreeSet::from_iter(ours.keys().chain(real.keys())) {
                differences(
                    may_lack,
                    &format!("{path}/{key}"),
                    ours.get(key),
                    real.get(key),
                    found,
                );
            }
        }
        (Some(Value::Array(ours)), Some(Value::Array(real))) => {
            for index in 0..ours.len().max(real.len()) {
                differences(
                    may_lack,
                    &format!("{path}/{index}"),
                    ours.get(index),
                    real.get(index),
                    found,
                );
            }
        }
        (None, _) if may_lack(path) => {}
        _ if ours == real => {}
        _ => found.push(format!("{path}: ours is {ours:?}, the server's {real:?}")),
    }
}

#[test]
#[ignore = "downloads the sources of every platform's dependencies"]
fn the_table_of_later_kinds_is_up_to_date() {
    let table = fs::read_to_string(root().join("engine/core/src/schema/later-kinds.txt")).unwrap();
    let fresh = run(Command::new(root().join("scripts/generate-later-kinds")).arg("1.37"), "");
    assert!(fresh.succeeded().stdout == table, "run scripts/generate-later-kinds");
}
