//! ClusterPolicies in a cluster, beside Kyverno and without it.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use super::*;
use crate::support::{Release, celgate, root, run, tool};

/// Stands in for Kyverno's chart, of which only the CRDs matter here.
const STAND_IN_CRDS: &str = r#"
{{- range list "ClusterPolicy clusterpolicies Cluster v1" "Policy policies Namespaced v1" "PolicyException policyexceptions Namespaced v2" }}
{{- $it := splitList " " . }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: {{ index $it 1 }}.kyverno.io, annotations: {{ toJson $.Values.crds.annotations }} }
spec:
  group: kyverno.io
  names: {kind: {{ index $it 0 }}, plural: {{ index $it 1 }} }
  scope: {{ index $it 2 }}
  versions:
  - name: {{ index $it 3 }}
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
"#;

/// An enforced policy, with the defaults that Kyverno's CRD adds.
fn cluster_policy(name: &str, rules: Value) -> Value {
    let spec = json!({
        "validationFailureAction": "Enforce", "admission": true, "background": true, "emitWarning": false, "rules": rules,
    });
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec})
}

/// Refuses the objects of `kind` whose names start with `prefix`.
fn rule_against(kind: &str, prefix: &str) -> Value {
    json!({
        "name": "names",
        "skipBackgroundRequests": true,
        "match": {"any": [{"resources": {"kinds": [kind]}}], "resources": {}},
        "validate": {
            "allowExistingViolations": true,
            "message": format!("no {prefix}"),
            "pattern": {"metadata": {"name": format!("!{prefix}*")}},
        },
    })
}

fn generate_rule() -> Value {
    json!({"name": "quota", "match": {"resources": {"kinds": ["Namespace"]}}, "generate": {"kind": "ResourceQuota"}})
}

/// Runs a script in the control plane's folder, with the tools on its PATH.
pub(super) fn shell(plane: &ControlPlane, script: &str) -> Finished {
    let programs = [tool("helm"), tool("kubectl"), celgate().get_program().into()];
    let path = std::env::join_paths(programs.iter().map(|it| it.parent().unwrap())).unwrap();
    let mut command = Command::new("/bin/sh");
    command
        .env_clear()
        .env("PATH", path)
        .env("HOME", plane.folder())
        .env("KYVERNO_VERSION", "1.0.0");
    command.env("KUBECONFIG", plane.folder().join("kubeconfig")).current_dir(plane.folder());
    run(command.args(["-ec", script]), "")
}

#[test]
#[ignore = "needs a control plane"]
fn the_guide_s_commands_move_a_cluster_from_kyverno_and_lose_no_policy() {
    let guide = fs::read_to_string(root().join("docs/kyverno.md")).unwrap();
    let blocks =
        Vec::from_iter(guide.split("```sh\n").skip(1).map(|it| it.split_once("```").unwrap().0));
    let [audit, enforce, remove] = blocks[..] else { panic!("{blocks:?}") };

    let plane = ControlPlane::start(&[]);
    let chart = plane.folder().join("kyverno/kyverno");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: kyverno, version: 1.0.0}").unwrap();
    fs::write(chart.join("values.yaml"), "crds: {annotations: {}}").unwrap();
    fs::write(chart.join("templates/crds.yaml"), STAND_IN_CRDS).unwrap();
    symlink(root().join("deploy"), plane.folder().join("deploy")).unwrap();
    shell(&plane, "helm install kyverno kyverno/kyverno --namespace kyverno --create-namespace")
        .succeeded();
    kubectl(&plane, "wait crd --all --for=condition=Established --timeout=90s");
    apply(&plane, &cluster_policy("pods", json!([rule_against("Pod", "bad")]))).succeeded();
    apply(&plane, &cluster_policy("quota", json!([generate_rule()]))).succeeded();
    apply(&plane, &pod("default", "bad-stored")).succeeded();
    let release = Release::install(&plane, "");

    let audited = shell(&plane, audit).succeeded().stdout;
    assert!(
        audited.contains("Pod default/bad-stored") && audited.contains("rule 'quota' of"),
        "{audited}"
    );
    let replica = release.start_replica();
    eventually("a violation is audited", || {
        try_pod(&plane, "default", "bad").succeeded();
        replica.probe("/metrics").lines().any(|it| {
            it.contains(r#"policy="pods""#) && it.contains("audit") && !it.ends_with(" 0")
        })
    });
    drop(replica);
    try_pod(&plane, "default", "bad").succeeded();
    apply(&plane, &cluster_policy("while-down", json!([rule_against("Pod", "odd")]))).succeeded();

    shell(&plane, enforce).succeeded();
    let replica = release.start_replica();
    await_denied(
        &plane,
        "default",
        "bad",
        "validation error: no bad. rule names failed at path /metadata/name/",
    );
    assert_eq!(
        kubectl(&plane, "get clusterpolicy/pods --output=json").json()["status"],
        Value::Null
    );

    shell(&plane, remove).succeeded();
    assert!(
        fs::read_to_string(plane.folder().join("kyverno-backup.yaml")).unwrap().contains("no bad")
    );
    try_pod(&plane, "default", "bad").failed_with("no bad");
    drop(replica);
    let _replica = release.start_replica();
    await_reason(&plane, "cpol/pods", "InForce");
    assert_says(&await_reason(&plane, "cpol/quota", "Unsupported"), "does not generate objects");
    assert!(kubectl(&plane, "get clusterpolicies").stdout.contains("Deny"));
    await_denied(&plane, "default", "odd", "no odd");
}

#[test]
#[ignore = "needs a control plane"]
fn without_kyverno_policies_exceptions_roles_and_custom_kinds_work() {
    let plane = ControlPlane::start(&[]);
    let values =
        "{kyvernoPolicies: true, crds: {kyverno: true}, exceptionNamespaces: [kube-public]}";
    let release = Release::install(&plane, values);
    let _replica = release.start_replica();
    kubectl(&plane, "wait crd --all --for=condition=Established --timeout=90s");

    let mut unless_viewer = rule_against("Pod", "bad");
    unless_viewer["exclude"] = json!({"any": [{"clusterRoles": ["view"]}]});
    let mixed =
        apply(&plane, &cluster_policy("pods", json!([unless_viewer, generate_rule()]))).succeeded();
    assert!(mixed.stderr.contains("does not generate objects"), "{mixed:?}");
    await_denied(&plane, "default", "bad", "resource Pod/default/bad was blocked");
    kubectl(&plane, "create clusterrolebinding jane --clusterrole=view --user=jane");
    let as_jane =
        ["create", "--dry-run=server", "--filename=-", "--as=jane", "--as-group=system:masters"];
    eventually("jane is excluded", || {
        plane.kubectl(&as_jane, &pod("default", "bad").to_string()).code == Some(0)
    });

    let mut signed = rule_against("Pod", "x");
    signed["validate"] = json!({"manifests": {"attestors": [{"count": 1}]}});
    apply(&plane, &cluster_policy("signed", json!([signed])))
        .failed_with("`spec.rules[0].validate.manifests` is unsupported");

    let mut own = cluster_policy("own", json!([rule_against("Pod", "odd")]));
    own["kind"] = "Policy".into();
    apply(&plane, &own).succeeded();
    await_reason(&plane, "pol/own", "InForce");
    await_denied(&plane, "default", "odd", "no odd");
    try_pod(&plane, "kube-public", "odd").succeeded();

    let exception = json!({
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {"name": "legacy", "namespace": "kube-public"},
        "spec": {
            "exceptions": [{"policyName": "default/own", "ruleNames": ["names"]}],
            "match": {"any": [{"resources": {"kinds": ["Pod"], "names": ["odd-legacy"]}}]},
        },
    });
    apply(&plane, &exception).succeeded();
    await_reason(&plane, "polex/legacy --namespace=kube-public", "InForce");
    await_allowed(&plane, "default", "odd-legacy");

    // No guess finds this plural, and the CRD comes after its policy.
    apply(&plane, &cluster_policy("links", json!([rule_against("NetLink", "bad")]))).succeeded();
    await_reason(&plane, "cpol/links", "InForce");
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "net-links.example.com"},
        "spec": {"group": "example.com", "names": {"kind": "NetLink", "plural": "net-links"}, "scope": "Namespaced", "versions": [version]},
    });
    apply(&plane, &definition).succeeded();
    let link = |name| json!({"apiVersion": "example.com/v1", "kind": "NetLink", "metadata": {"name": name}});
    eventually("the link is denied", || {
        plane.dry_run(&link("bad").to_string()).stderr.contains("no bad")
    });
    apply(&plane, &link("good")).succeeded();
    let audited =
        shell(&plane, "celgate audit --kyverno-policies --skip-unsupported --output=json")
            .succeeded()
            .json();
    assert_eq!(audited["results"][0]["resource"]["kind"], "NetLink");
}

#[test]
#[ignore = "needs a control plane"]
fn an_audit_reports_a_controller_s_violation_once() {
    let plane = ControlPlane::start(&[]);
    let _controllers = plane.start_controllers("deployment-controller,replicaset-controller");
    kubectl(&plane, "create deployment web --image=web:latest --replicas=2");
    eventually("the Pods exist", || {
        kubectl(&plane, "get pods --output=name").stdout.lines().count() == 2
    });
    let mut rule = rule_against("Pod", "latest");
    rule["validate"]["pattern"] = json!({"spec": {"containers": [{"image": "!*:latest"}]}});
    fs::write(
        plane.folder().join("policy.json"),
        cluster_policy("tags", json!([rule])).to_string(),
    )
    .unwrap();
    let audited =
        shell(&plane, "celgate audit -p policy.json --exit-zero --output=json").succeeded().json();
    assert_eq!(audited["summary"]["fail"], 1, "{audited}");
    assert_eq!(audited["results"][0]["rule"], "autogen-names");
}
