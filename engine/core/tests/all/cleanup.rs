//! No policy keeps Kubernetes from removing an offender, or its API server from starting.

#![allow(clippy::unwrap_used)]

use celgate::{Manifest, Operation, Request, State};
use serde_json::{Value, json};

use crate::support::*;

const NO_HOST_PID: &str = "!object.spec.?hostPID.orValue(false)";

fn offending_pod() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "labels": {"app": "web"}, "finalizers": ["shop.example/hold"]},
        "spec": {"hostPID": true, "containers": [{"name": "web", "image": "web:1"}]},
    })
}

fn offending_replica_set() -> Value {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": offending_pod()["spec"]});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web"}, "spec": spec})
}

fn parse(object: &Value) -> Manifest {
    manifest(&object.to_string())
}

fn allows_edit(policies: &str, old: &Value, edit: impl FnOnce(&mut Value)) -> bool {
    let mut new = old.clone();
    edit(&mut new);
    let request = Request::new(&parse(&new)).replacing(&parse(old));
    engine(policies).judge(&request, &State::default()).unwrap().allowed()
}

fn drop_finalizers(object: &mut Value) {
    object["metadata"]["finalizers"] = json!([]);
}

#[test]
fn an_offender_can_be_scaled_down_released_and_finalized_but_not_changed() {
    for format in [ours, kyverno] {
        let policy = format(&format!("{PODS}, {}", rules(&[NO_HOST_PID])));
        let (pod, set) = (offending_pod(), offending_replica_set());
        assert!(allows_edit(&policy, &set, |set| set["spec"]["replicas"] = json!(0)));
        assert!(allows_edit(&policy, &pod, drop_finalizers));
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1"});
        assert!(
            allows_edit(&policy, &pod, |pod| pod["metadata"]["ownerReferences"] = json!([owner]))
        );

        let new_image = |spec: &mut Value| spec["containers"][0]["image"] = json!("web:2");
        assert!(!allows_edit(&policy, &set, |set| new_image(&mut set["spec"]["template"]["spec"])));
        assert!(!allows_edit(&policy, &pod, |pod| {
            drop_finalizers(pod);
            new_image(&mut pod["spec"]);
        }));
        assert!(!allows_edit(&policy, &pod, |pod| pod["metadata"]["labels"]["app"] = json!("b")));
    }
}

#[test]
fn an_update_without_an_old_object_is_judged_in_full() {
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&[NO_HOST_PID]))));
    for object in [offending_pod(), offending_replica_set()] {
        let request = Request::new(&parse(&object)).operation(Operation::Update);
        assert!(!engine.judge(&request, &State::default()).unwrap().allowed());
    }
}

#[test]
fn a_violation_that_the_cleanup_itself_brings_is_denied() {
    let is_held = "'shop.example/hold' in object.metadata.?finalizers.orValue([])";
    let stays_held =
        "oldObject == null || object.metadata.?finalizers == oldObject.metadata.?finalizers";
    for format in [ours, kyverno] {
        for rule in [is_held, stays_held] {
            // Kyverno's format stops at the first failure, which here is one that is tolerated.
            let policy = format(&format!("{PODS}, {}", rules(&[NO_HOST_PID, rule])));
            assert!(!allows_edit(&policy, &offending_pod(), drop_finalizers), "{policy}");
        }
    }
}

#[test]
fn an_admission_policy_judges_every_update_as_kubernetes_does() {
    let policy = denying(&format!("{PODS}, {}", rules(&[NO_HOST_PID])));
    assert!(!allows_edit(&policy, &offending_pod(), drop_finalizers));
}

#[test]
fn only_an_admission_policy_judges_the_api_server() {
    let spec = format!("{ANYTHING}, {}", rules(&["false"]));
    let allows = |policy: &str, user: &str| {
        let body = review(json!({"userInfo": {"username": user}}));
        engine(policy).review(&body, &State::default()).unwrap().allowed()
    };
    for policy in [ours(&spec), kyverno(&spec)] {
        assert!(allows(&policy, "system:apiserver"));
        assert!(!allows(&policy, "system:apiserver2"));
    }
    assert!(!allows(&denying(&spec), "system:apiserver"));
}
