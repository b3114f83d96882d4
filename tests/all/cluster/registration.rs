//! What the API server is told to send, and what is never sent.

use super::*;
use crate::support::Release;

/// The `failurePolicy` and resources of each entry that judges objects.
fn registered(release: &Release<'_>) -> Value {
    let summary = |entry: &Value| {
        let rules = entry["rules"].as_array().unwrap().iter();
        let resources = rules.flat_map(|rule| rule["resources"].as_array().unwrap().clone());
        (entry["failurePolicy"].as_str().unwrap().to_owned(), Value::from_iter(resources))
    };
    let stored = release.get(REGISTRATION);
    let entries = stored["webhooks"].as_array().into_iter().flatten();
    entries
        .filter(|entry| !entry["clientConfig"].to_string().contains("/validate-document"))
        .map(summary)
        .collect()
}

#[test]
#[ignore = "needs a control plane"]
fn the_registration_follows_the_policies_and_outlives_celgate() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let mut replica = release.start_replica();
    assert_eq!(registered(&release), json!({}));

    let ignoring = json!({"failurePolicy": "Ignore"});
    apply(&plane, &policy("quotas", "resourcequotas", "true", Value::Null)).succeeded();
    apply(&plane, &policy("maps", "configmaps", "false", ignoring)).succeeded();
    await_reason(&plane, "validatingpolicy/maps", "InForce");
    let both = json!({"Fail": ["resourcequotas"], "Ignore": ["configmaps"]});
    assert_eq!(registered(&release), both);
    let create = |kind| plane.kubectl(&["create", kind, "web", "--dry-run=server"], "");
    eventually("it is denied", || create("configmap").stderr.contains("Policy maps failed"));

    kubectl(&plane, &format!(r#"patch {REGISTRATION} --type=merge --patch={{"webhooks":[]}}"#));
    eventually("it is repaired", || registered(&release) == both);
    let version = || release.get(REGISTRATION)["metadata"]["resourceVersion"].take();
    let (written, before) = (replica.log().matches("registration written").count(), version());
    apply(&plane, &policy("more-quotas", "resourcequotas", "true", Value::Null)).succeeded();
    await_reason(&plane, "validatingpolicy/more-quotas", "InForce");
    assert_eq!(replica.log().matches("registration written").count(), written);

    replica.signal("TERM");
    assert_eq!(replica.exit_code(), Some(0));
    create("configmap").succeeded();
    create("quota").failed_with("failed calling webhook");
    let _next = release.start_replica();
    assert_eq!(version(), before);
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_that_denies_everything_locks_nobody_out() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    let rule = json!({
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"],
    });
    let matching_all = json!({"matchConstraints": {"resourceRules": [rule]}});
    let asking = "!authorizer.path('/version').check('get').allowed()";
    apply(&plane, &policy("all", "", asking, matching_all)).succeeded();
    await_reason(&plane, "validatingpolicy/all", "InForce");
    await_denied(&plane, "default", "web", "Policy all failed");
    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_reason(&plane, "validatingpolicy/no-bad", "InForce");

    drop(replica);
    try_pod(&plane, "default", "web").failed_with("failed calling webhook");
    try_pod(&plane, "kube-node-lease", "web").failed_with("failed calling webhook");
    apply(&plane, &pod("celgate", "bad")).succeeded();
    apply(&plane, &pod("kube-system", "bad")).succeeded();
    let metadata = json!({"namespace": "kube-node-lease", "name": "node"});
    let lease =
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
    apply(&plane, &lease).succeeded();
    kubectl(&plane, "delete validatingpolicy all");

    kubectl(&plane, "delete validatingwebhookconfiguration celgate");
    await_allowed(&plane, "default", "web");
    let replica = release.spawn_replica(&[]);
    let unregistered = await_reason(&plane, "validatingpolicy/no-bad", "NotRegistered");
    assert_says(&unregistered, "it does not exist, and cannot be made");
    eventually("the replica is ready", || replica.is_ready());
    release.upgrade("");
    await_denied(&plane, "default", "bad", "Policy no-bad failed");
}

#[test]
#[ignore = "needs a control plane"]
fn a_replica_that_cannot_list_the_policies_is_not_ready_and_changes_nothing() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    eventually("the CRD is served", || {
        apply(&plane, &policy_against("no-bad", "bad")).code == Some(0)
    });
    kubectl(&plane, "delete clusterrolebinding celgate");
    let replica = release.spawn_replica(&[]);
    replica.await_line(r#"cannot list resource \"validatingpolicies\""#);
    assert!(replica.probe("/readyz").ends_with("waiting for the policies\n"));
    assert!(!replica.leads());
    let stale = r#"celgate_stale{source="watches"}"#;
    assert_eq!(replica.metric(stale), Some(1.0));

    release.upgrade("");
    eventually("the replica is ready", || replica.is_ready());
    assert_eq!(registered(&release)["Fail"][0], "pods");
    eventually("its watches are current", || replica.metric(stale) == Some(0.0));
}

#[test]
#[ignore = "needs a control plane"]
fn what_the_chart_has_not_made_is_made_by_an_account_that_may() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "packs: [pod-security/baseline]");
    release.kubectl(&["delete", "lease/celgate", "secret/celgate-tls", REGISTRATION]).succeeded();
    let account = "--serviceaccount=celgate:celgate";
    kubectl(
        &plane,
        &format!("create clusterrolebinding all --clusterrole=cluster-admin {account}"),
    );
    let replica = release.spawn_replica(&[]);
    eventually("the replica is ready", || replica.is_ready());
    assert!(registered(&release)["Fail"].as_array().unwrap().contains(&json!("pods")));
    await_allowed(&plane, "default", "web");
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_for_what_is_never_sent_says_so() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    let resource = "validatingwebhookconfigurations";
    apply(&plane, &policy_for("hooks", ["admissionregistration.k8s.io", "v1", resource], "false"))
        .succeeded();
    assert_says(&await_reason(&plane, "validatingpolicy/hooks", "NotJudged"), resource);
}
