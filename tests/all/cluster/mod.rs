//! `celgate serve --cluster`, run with the chart's own arguments under the chart's own account.

mod certificates;
mod chart;
mod chart_values;
mod faults;
mod gatekeeper;
mod gitops;
mod images;
mod kyverno;
mod lint;
mod locks;
mod memory;
mod mutation;
mod outage;
mod packs;
mod permissions;
mod plugin_upgrades;
mod policies;
mod proxies;
mod registration;
mod resilience;
mod rollout;
mod start;
mod state;
mod versions;
mod watched;
mod workloads;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Finished, eventually};

const REGISTRATION: &str = "validatingwebhookconfiguration/celgate";

/// A policy for the creation of one core resource. `more` is merged into its `spec`.
fn policy(name: &str, resource: &str, expression: &str, more: Value) -> Value {
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource],
    });
    let mut spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": expression, "message": format!("{name} objects")}],
    });
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    document("ValidatingPolicy", name, spec)
}

/// Denies the Pods whose names start with `prefix`.
fn policy_against(name: &str, prefix: &str) -> Value {
    policy(name, "pods", &format!("!object.metadata.name.startsWith('{prefix}')"), Value::Null)
}

/// A policy for every operation on `resources` in one version of a group.
fn policy_for(name: &str, [group, version, resources]: [&str; 3], expression: &str) -> Value {
    let rule = json!({
        "apiGroups": [group], "apiVersions": [version], "operations": ["*"], "resources": [resources],
    });
    policy(name, "", expression, json!({"matchConstraints": {"resourceRules": [rule]}}))
}

/// Applies a policy, and waits until it is in force.
#[track_caller]
fn enforce(plane: &ControlPlane, policy: &Value) {
    apply(plane, policy).succeeded();
    let name = policy["metadata"]["name"].as_str().unwrap();
    await_reason(plane, &format!("validatingpolicy/{name}"), "InForce");
}

/// Holds if there is a ConfigMap of the object's name.
const HAS_TICKET: &str =
    "resource.Get('v1', 'configmaps', object.metadata.namespace, object.metadata.name) != null";
const MAY_READ_CONFIG_MAPS: &str = "lookups: [{apiGroups: [''], resources: [configmaps]}]";

fn config_map(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}})
}

/// In one call of kubectl, so that each is made a moment after the one before.
fn create_all(plane: &ControlPlane, objects: impl IntoIterator<Item = Value>) -> Finished {
    let lines = Vec::from_iter(objects.into_iter().map(|object| object.to_string()));
    plane.kubectl(&["create", "--validate=false", "--filename=-"], &lines.join("\n"))
}

fn document(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "celgate.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn pod(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"containers": [{"name": "app", "image": "registry.example/app:1"}]},
    })
}

fn apply(plane: &ControlPlane, object: &Value) -> Finished {
    plane.apply(&object.to_string())
}

fn try_pod(plane: &ControlPlane, namespace: &str, name: &str) -> Finished {
    plane.dry_run(&pod(namespace, name).to_string())
}

#[track_caller]
fn kubectl(plane: &ControlPlane, command: &str) -> Finished {
    plane.kubectl(&Vec::from_iter(command.split(' ')), "").succeeded()
}

#[track_caller]
fn await_denied(plane: &ControlPlane, namespace: &str, name: &str, reason: &str) {
    eventually(&format!("{namespace}/{name} is denied with {reason:?}"), || {
        try_pod(plane, namespace, name).stderr.contains(reason)
    });
}

#[track_caller]
fn await_allowed(plane: &ControlPlane, namespace: &str, name: &str) {
    eventually(&format!("{namespace}/{name} is allowed"), || {
        try_pod(plane, namespace, name).code == Some(0)
    });
}

/// Waits until the `Ready` condition of the latest generation has this reason, and gives it.
#[track_caller]
fn await_reason(plane: &ControlPlane, object: &str, reason: &str) -> Value {
    let mut stored = Value::Null;
    eventually(&format!("{object} says {reason}"), || {
        stored = kubectl(plane, &format!("get {object} --output=json")).json();
        stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
            && stored["status"]["conditions"][0]["reason"] == reason
    });
    let condition = stored["status"]["conditions"][0].take();
    assert_eq!(condition["type"], "Ready");
    assert_eq!(condition["status"], if reason == "InForce" { "True" } else { "False" });
    condition
}

#[track_caller]
fn assert_says(condition: &Value, words: &str) {
    assert!(condition["message"].as_str().unwrap().contains(words), "no {words:?} in {condition}");
}
