//! With `watchNamespaces`, celgate's permissions in a namespace go with that namespace.

use super::*;
use crate::support::Release;

#[test]
#[ignore = "needs a control plane"]
fn a_namespace_that_is_deleted_or_closed_holds_up_no_other() {
    let plane = ControlPlane::start(&[]);
    kubectl(&plane, "create namespace going");
    kubectl(&plane, "create namespace closed");
    let values = "{watchNamespaces: [default, going], exceptionNamespaces: [closed]}";
    let release = Release::install(&plane, values);
    let first = release.start_replica();
    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_denied(&plane, "default", "bad", "no-bad objects");
    let spec =
        json!({"reason": "r", "policyRefs": [{"kind": "ValidatingPolicy", "name": "no-bad"}]});
    let mut exception = document("PolicyException", "all", spec);
    exception["metadata"]["namespace"] = json!("closed");
    apply(&plane, &exception).succeeded();
    await_allowed(&plane, "default", "bad");

    kubectl(&plane, "delete namespace going --wait=false");
    kubectl(&plane, "delete rolebindings --all --namespace=going");
    kubectl(&plane, "delete rolebindings --all --namespace=closed");
    // An exception that can no longer be read may have been withdrawn.
    await_denied(&plane, "default", "bad", "no-bad objects");
    drop(first);

    let replica = release.spawn_replica(&["--watch-namespace=gone"]);
    eventually("the replica is ready", || replica.is_ready());
    await_denied(&plane, "default", "bad", "no-bad objects");
    await_allowed(&plane, "default", "good");
    eventually("it says so", || replica.metric(r#"celgate_stale{source="watches"}"#) == Some(1.0));

    kubectl(&plane, "create configmap held");
    kubectl(
        &plane,
        "create rolebinding edit --clusterrole=cluster-admin --serviceaccount=default:default",
    );
    let held = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held"}});
    apply(&plane, &document("ResourceLock", "held", json!({"resources": [{"object": held}]})))
        .succeeded();
    eventually("locks are in force", || {
        let deleted = plane.kubectl(&["delete", "configmap/held", "--dry-run=server"], "");
        deleted.stderr.contains("keeps this object from deletion")
    });
}

#[test]
#[ignore = "needs a control plane"]
fn every_namespace_object_is_judged() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "watchNamespaces: [default]");
    let _replica = release.start_replica();
    enforce(&plane, &policy_for("no-bad", ["", "v1", "*"], "request.name != 'bad'"));
    await_denied(&plane, "default", "bad", "Policy no-bad failed");
    plane.kubectl(&["create", "namespace", "bad"], "").failed_with("Policy no-bad failed");
    try_pod(&plane, "kube-public", "bad").succeeded();
}
