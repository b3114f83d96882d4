//! A ResourceLock as the candidate.

use tempfile::TempDir;

use super::*;
use crate::support::Webhook;

#[test]
fn a_recorded_update_that_adds_drift_is_newly_denied() {
    let folder = TempDir::new().unwrap();
    let journal = journal_flag(&folder.path().join("journal"));
    fs::write(folder.path().join("policy.yaml"), pod_policy("anything", "true")).unwrap();
    let mut webhook = Webhook::start(folder.path(), &["--no-tls", "-p", "policy.yaml", &journal]);
    let mut applied = pod("web", "web:3");
    applied["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": applied.to_string()});
    for (user, new) in [("ann", pod("web", "web:1")), ("bob", pod("web", "web:2")), ("cy", applied)]
    {
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": user, "operation": "UPDATE", "namespace": "default", "name": "web",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "userInfo": {"username": user}, "object": new, "oldObject": pod("web", "web:1"),
        }});
        assert_eq!(webhook.review(&review)["allowed"], true);
    }
    webhook.signal("TERM");
    assert_eq!(webhook.exit_code(), Some(0));

    let lock = json!({
        "apiVersion": "celgate.dev/v1", "kind": "ResourceLock",
        "metadata": {"namespace": "default", "name": "held"},
        "spec": {"resources": [{"object": pod("web", "web:1")}]},
    });
    let report = replay(&lock.to_string(), &[&journal]).json();
    assert_eq!(listed(&report, "newlyDenied"), ["held bob web"]);
    assert_eq!(report["newlyDenied"][0]["fields"], json!(["spec.containers[0].image"]));
    assert_eq!(listed(&report, "undetermined"), ["held cy web"]);
}
