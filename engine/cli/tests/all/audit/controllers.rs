//! A controller's Pods are reported once, and no owner reference hides a finding.

use serde_json::{Value, json};

use super::server::Server;
use super::{named, no_host_pid, object, pod, pod_spec, policy};

fn controller(api_version: &str, kind: &str, name: &str, host_pid: bool) -> Value {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec(host_pid)});
    let spec = match kind {
        "CronJob" => json!({"jobTemplate": {"spec": {"template": template}}}),
        "ReplicationController" => json!({"selector": labels, "template": template}),
        _ => json!({"selector": {"matchLabels": labels}, "template": template}),
    };
    object(api_version, kind, &format!("shop/{name}"), json!({"spec": spec}))
}

fn owned(mut object: Value, owner: &Value) -> Value {
    object["metadata"]["labels"] = json!({"app": "web"});
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": true,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
    }]);
    object
}

/// A Deployment, its ReplicaSet and seven Pods.
fn deployment(in_template: bool, in_pods: bool) -> Vec<Value> {
    let top = controller("apps/v1", "Deployment", "web", in_template);
    let set = owned(controller("apps/v1", "ReplicaSet", "web-1", in_template), &top);
    let pods = (0..7).map(|index| owned(pod(&format!("shop/web-1-{index}"), in_pods), &set));
    pods.chain([top, set.clone()]).collect()
}

fn failures(objects: Vec<Value>, policies: &str) -> Vec<String> {
    let run = Server::with(objects).audit(policies, "-o json --page-size 2");
    named(&run.ends(1, &[]).json(), "fail")
}

#[test]
fn a_finding_in_a_template_is_reported_once() {
    let top = controller("batch/v1", "CronJob", "nightly", true);
    let job = owned(controller("batch/v1", "Job", "nightly-1", true), &top);
    let more = vec![owned(pod("shop/nightly-1-a", true), &job), job, top, pod("a/bare", true)];
    let objects = [deployment(true, true), more].concat();
    assert_eq!(
        failures(objects, &no_host_pid()),
        ["Pod bare", "CronJob nightly", "Deployment web"]
    );
}

#[test]
fn what_only_the_pods_have_is_reported_under_their_controller() {
    Server::with(deployment(false, true)).audit(&no_host_pid(), "").ends(
        1,
        &[
            "Deployment shop/web, in its 7 Pods web-1-0, web-1-1, web-1-2, web-1-3, web-1-4 and 2 more",
            "8 objects are reported under their controllers",
            "2 allowed, 7 denied",
        ],
    );
}

#[test]
fn a_controller_that_no_policy_matches_is_fetched_and_not_listed() {
    let only_pods = json!({"autogen": {"podControllers": {"controllers": []}}});
    let policy = policy("only-pods", "pods", "!object.spec.hostPID", only_pods);
    let server = Server::with(deployment(true, true));
    let report = server.audit(&policy, "-o json").json();
    assert_eq!(named(&report, "fail"), ["Deployment web (7 Pod)"]);
    let paths = Vec::from_iter(server.calls("/namespaces/").into_iter().map(|call| call.path));
    let within = |name| format!("/apis/apps/v1/namespaces/shop/{name}");
    assert_eq!(paths, ["replicasets/web-1", "deployments/web"].map(within));
}

#[test]
fn any_controller_of_pods_counts() {
    for owner in [
        object("example.com/v1", "Database", "shop/db", json!({})),
        controller("v1", "ReplicationController", "db", true),
    ] {
        let pods = ["shop/db-0", "shop/db-1"].map(|place| owned(pod(place, true), &owner));
        let expected = format!("{} db (2 Pod)", owner["kind"].as_str().unwrap());
        assert_eq!(failures([&pods[..], &[owner]].concat(), &no_host_pid()), [expected]);
    }
}

#[test]
fn a_false_claim_leaves_a_pod_on_its_own() {
    let set = controller("apps/v1", "ReplicaSet", "web-1", true);
    let gone = controller("apps/v1", "ReplicaSet", "gone", true);
    let secret = object("v1", "Secret", "shop/key", json!({}));
    let mut unselected = owned(pod("shop/unselected", true), &set);
    unselected["metadata"]["labels"] = json!({"app": "other"});
    let mut namesake = owned(pod("shop/namesake", true), &set);
    namesake["metadata"]["ownerReferences"][0]["uid"] = json!("another");
    let orphan = pod("shop/orphan", true);
    let sly = pod("shop/sly", true);
    let objects =
        vec![owned(orphan, &gone), owned(sly, &secret), unselected, namesake, set, secret];
    let server = Server::with(objects);
    assert_eq!(
        named(&server.audit(&no_host_pid(), "-o json").json(), "fail"),
        ["ReplicaSet web-1", "Pod namesake", "Pod orphan", "Pod sly", "Pod unselected"]
    );
    assert!(server.calls("secrets").is_empty());
}
