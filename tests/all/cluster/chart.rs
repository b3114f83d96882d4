//! Installing, upgrading and removing celgate, by helm and by the plain file.

use std::fs;

use serde_json::{Value, json};

use super::REGISTRATION;
use super::chart_values::MANY_VALUES;
use crate::support::{ControlPlane, Release, eventually, root};

const PLAIN_FILE: &str = include_str!("../../../deploy/celgate.yaml");
pub(super) const BASELINE: &str = "packs: [pod-security/baseline]\n";

pub(super) fn pod(namespace: &str, host_network: bool) -> String {
    let metadata = json!({"name": "web", "namespace": namespace});
    let spec =
        json!({"hostNetwork": host_network, "containers": [{"name": "web", "image": "web"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()
}

pub(super) fn await_enforcement(plane: &ControlPlane) {
    let denial = || plane.dry_run(&pod("default", true)).stderr;
    eventually("a bad Pod is denied", || denial().contains("denied the request"));
}

/// Lets a replica fill its objects in, and kills it, so that nothing could repair them.
fn assert_contents_survive(release: &Release<'_>, install_again: impl FnOnce()) {
    let contents = || {
        [("lease/celgate", "spec"), ("secret/celgate-tls", "data"), (REGISTRATION, "webhooks")]
            .map(|(object, field)| release.get(object)[field].take())
    };
    drop(release.start_replica());
    let before = contents();
    assert!(before[0]["holderIdentity"].is_string() && before[1]["tls.key"].is_string());
    install_again();
    assert_eq!(contents(), before);
}

#[test]
#[ignore = "needs a control plane"]
fn an_upgrade_keeps_what_celgate_wrote_and_uninstalling_ends_enforcement() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, BASELINE);
    assert_contents_survive(&release, || release.upgrade(&format!("{BASELINE}replicas: 3")));
    assert_eq!(release.get("deployment/celgate")["spec"]["replicas"], 3);
    plane.dry_run(&pod("default", true)).failed_with("failed calling webhook");

    release.uninstall();
    release.kubectl(&["get", REGISTRATION]).failed_with("NotFound");
    eventually("Pods are admitted", || plane.dry_run(&pod("default", true)).code == Some(0));
    release.get("crd/validatingpolicies.celgate.dev");
}

#[test]
#[ignore = "needs a control plane"]
fn an_upgrade_undoes_breaking_the_glass_and_uninstalling_needs_no_replica() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    let everything = "{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}";
    let policy = format!(
        "apiVersion: celgate.dev/v1\nkind: ValidatingPolicy\nmetadata: {{name: nothing}}\nspec:
          {{matchConstraints: {{resourceRules: [{everything}]}}, validations: [{{expression: 'false'}}]}}"
    );
    eventually("the policy is accepted", || plane.apply(&policy).code == Some(0));
    await_enforcement(&plane);

    release.kubectl(&["delete", REGISTRATION]).succeeded();
    eventually("Pods are admitted", || plane.dry_run(&pod("default", true)).code == Some(0));
    release.upgrade("");
    await_enforcement(&plane);

    drop(replica);
    release.uninstall();
    release.kubectl(&["get", REGISTRATION]).failed_with("NotFound");
    release.kubectl(&["get", "clusterrole/celgate"]).failed_with("NotFound");
}

#[test]
#[ignore = "needs a control plane"]
fn the_plain_file_can_be_applied_again() {
    let place = |kind: &str| PLAIN_FILE.find(&format!("\nkind: {kind}\n")).unwrap();
    let order = ["\"CustomResourceDefinition\"", "Namespace", "ClusterRoleBinding", "Deployment"];
    assert!(order.map(place).is_sorted());

    let plane = ControlPlane::start(&[]);
    assert_eq!(plane.apply(PLAIN_FILE).succeeded().stderr, "");
    assert_contents_survive(&Release::installed(&plane), || {
        plane.apply(PLAIN_FILE).succeeded();
        plane.kubectl(&["apply", "--server-side", "--filename=-"], PLAIN_FILE).succeeded();
    });
}

#[test]
#[ignore = "needs a control plane"]
fn kubernetes_accepts_every_option_and_finds_the_pod_restricted() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, MANY_VALUES);
    let level = "pod-security.kubernetes.io/enforce=restricted";
    release.kubectl(&["label", "namespace", "celgate", level]).succeeded();
    let mut own = release.get("deployment/celgate")["spec"]["template"].take();
    (own["apiVersion"], own["kind"]) = (json!("v1"), json!("Pod"));
    own["metadata"]["name"] = json!("celgate");
    own["metadata"]["namespace"] = json!("celgate");
    plane.dry_run(&own.to_string()).succeeded();
    plane.dry_run(&pod("celgate", false)).failed_with("violates PodSecurity");

    let dashboard = release.get("configmap/celgate-dashboard")["data"]["celgate.json"].take();
    let dashboard: Value = serde_json::from_str(dashboard.as_str().unwrap()).unwrap();
    assert_eq!(dashboard["title"], "celgate");
}

#[test]
#[ignore = "needs a control plane"]
fn the_definitions_keep_every_field_of_real_policies_and_refuse_unknown_ones() {
    let plane = ControlPlane::start(&[]);
    let definitions = fs::read_to_string(root().join("deploy/chart/files/crds.yaml")).unwrap();
    plane.apply(&definitions).succeeded();
    plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"], "").succeeded();

    let mut folders = vec![root().join("policies")];
    let mut policies = Vec::new();
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        folders.extend(entries.filter(|path| path.is_dir()));
        policies.extend(fs::read_to_string(folder.join("policy.yaml")));
    }
    assert!(policies.len() > 10);
    plane.dry_run(&policies.join("\n---\n")).succeeded();

    let document = |kind: &str, spec: &Value| {
        json!({"apiVersion": "celgate.dev/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
            .to_string()
    };
    let free_form = json!({"any": {"depth": [1, null]}});
    let spec = json!({"params": free_form, "validations": [{"plugin": {"name": "p", "settings": free_form}}]});
    assert_eq!(
        plane.dry_run(&document("ValidatingPolicy", &spec)).succeeded().json()["spec"],
        spec
    );
    for (kind, spec, reason) in [
        ("ValidatingPolicy", json!({"validations": [{"expresion": "true"}]}), "unknown field"),
        ("ValidatingPolicy", json!({"failurePolicy": "Never"}), "Unsupported value"),
        ("PolicyException", json!({"policyRefs": []}), "spec.reason: Required"),
        ("Plugin", json!({"source": "a", "limit": {}}), "unknown field \"spec.limit\""),
    ] {
        plane.dry_run(&document(kind, &spec)).failed_with(reason);
    }
}
