//! Gatekeeper's documents in a cluster, beside Gatekeeper and without it.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::kyverno::shell;
use super::*;
use crate::support::{Release, root};

const ACCOUNT: &str = "--as=system:serviceaccount:celgate:celgate";
const BY_PREFIX: &str = r#"package prefix
violation[{"msg": sprintf("no %v", [input.parameters.prefix])}] {
  startswith(input.review.object.metadata.name, input.parameters.prefix)
}"#;

fn of_group(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": group.replace('/', ".gatekeeper.sh/"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// `parameter` is the one that its schema has.
fn template(kind: &str, parameter: &str, rego: &str) -> Value {
    let schema = json!({"type": "object", "properties": {parameter: {"type": "string"}}});
    let spec = json!({
        "crd": {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}},
        "targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": rego}],
    });
    of_group("templates/v1", "ConstraintTemplate", &kind.to_lowercase(), spec)
}

fn constraint(kind: &str, name: &str, parameters: Value) -> Value {
    let pods = json!({"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]});
    of_group("constraints/v1beta1", kind, name, json!({"match": pods, "parameters": parameters}))
}

fn label_mutator() -> Value {
    let spec = json!({
        "match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]},
        "location": "metadata.labels.owner", "parameters": {"assign": {"value": "platform"}},
    });
    of_group("mutations/v1", "AssignMetadata", "owner", spec)
}

fn is_labelled(plane: &ControlPlane) -> bool {
    let arguments = ["create", "--dry-run=server", "--output=json", "--filename=-"];
    let created = plane.kubectl(&arguments, &pod("default", "good").to_string()).succeeded();
    created.json()["metadata"]["labels"]["owner"] == "platform"
}

/// Stands in for a CRD of Gatekeeper's chart or of its controller.
fn crd(group: &str, kind: &str, plural: &str, version: &str, spec: Value) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": if spec.is_null() { &open } else { &spec }, "status": open}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}.gatekeeper.sh")},
        "spec": {
            "group": format!("{group}.gatekeeper.sh"), "names": {"kind": kind, "plural": plural}, "scope": "Cluster",
            "versions": [{
                "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

#[test]
#[ignore = "needs a control plane"]
fn the_guide_s_commands_move_a_cluster_from_gatekeeper_and_lose_no_constraint() {
    let guide = fs::read_to_string(root().join("docs/gatekeeper.md")).unwrap();
    let blocks =
        Vec::from_iter(guide.split("```sh\n").skip(1).map(|it| it.split_once("```").unwrap().0));
    let [audit, enforce, remove] = blocks[..] else { panic!("{blocks:?}") };

    let plane = ControlPlane::start(&[]);
    let chart = plane.folder().join("gatekeeper");
    fs::create_dir_all(chart.join("crds")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: gatekeeper, version: 1.0.0}")
        .unwrap();
    for (index, crd) in [
        crd("templates", "ConstraintTemplate", "constrainttemplates", "v1", Value::Null),
        crd("mutations", "AssignMetadata", "assignmetadata", "v1", Value::Null),
    ]
    .iter()
    .enumerate()
    {
        fs::write(chart.join(format!("crds/{index}.yaml")), crd.to_string()).unwrap();
    }
    symlink(root().join("deploy"), plane.folder().join("deploy")).unwrap();
    shell(
        &plane,
        "helm install gatekeeper ./gatekeeper --namespace gatekeeper-system --create-namespace",
    )
    .succeeded();
    let parameters = json!({"type": "object", "properties": {"prefix": {"type": "string"}}});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let spec = json!({"type": "object", "properties": {"match": open, "parameters": parameters}});
    let mut generated = crd("constraints", "Prefix", "prefix", "v1beta1", spec);
    generated["spec"]["names"]["categories"] = json!(["constraint", "constraints"]);
    apply(&plane, &generated).succeeded();
    kubectl(&plane, "wait crd --all --for=condition=Established --timeout=90s");
    let pods = constraint("Prefix", "pods", json!({"prefix": "bad"}));
    for object in [
        template("Prefix", "prefix", BY_PREFIX),
        pods,
        label_mutator(),
        pod("default", "bad-stored"),
    ] {
        apply(&plane, &object).succeeded();
    }
    let release = Release::install(&plane, "");
    plane.kubectl(&["auth", "can-i", "list", "constrainttemplates", ACCOUNT], "").failed_with("");

    let audited = shell(&plane, audit).succeeded().stdout;
    assert!(audited.contains("Pod default/bad-stored") && audited.contains("no bad"), "{audited}");
    let replica = release.start_replica();
    eventually("a violation is audited", || {
        try_pod(&plane, "default", "bad").succeeded();
        replica.probe("/metrics").lines().any(|it| {
            it.contains(r#"policy="pods""#) && it.contains("audit") && !it.ends_with(" 0")
        })
    });
    assert!(!is_labelled(&plane));
    drop(replica);
    try_pod(&plane, "default", "bad").succeeded();

    shell(&plane, enforce).succeeded();
    let replica = release.start_replica();
    await_denied(&plane, "default", "bad", "denied the request: [pods] no bad");
    eventually("the mutator runs", || is_labelled(&plane));
    assert_eq!(kubectl(&plane, "get prefix/pods --output=json").json()["status"], Value::Null);
    plane
        .kubectl(&["auth", "can-i", "patch", "customresourcedefinitions", ACCOUNT], "")
        .failed_with("");

    shell(&plane, remove).succeeded();
    assert!(
        fs::read_to_string(plane.folder().join("gatekeeper-backup.yaml"))
            .unwrap()
            .contains("prefix: bad")
    );
    try_pod(&plane, "default", "bad").failed_with("no bad");
    drop(replica);
    let _replica = release.start_replica();
    await_reason(&plane, "prefix/pods", "InForce");
    await_reason(&plane, "assignmetadata/owner", "InForce");

    // The CRD from Gatekeeper's time would drop the new parameter.
    let renamed =
        template("Prefix", "start", &BY_PREFIX.replace("parameters.prefix", "parameters.start"));
    let warned = apply(&plane, &renamed).succeeded().stderr;
    assert!(warned.contains("the constraint 'pods' is now an error"), "{warned}");
    await_reason(&plane, "constrainttemplate/prefix", "InForce");
    apply(&plane, &constraint("Prefix", "pods", json!({"start": "odd"}))).succeeded();
    await_denied(&plane, "default", "odd", "[pods] no odd");
}

#[test]
#[ignore = "needs a control plane"]
fn without_gatekeeper_a_template_s_kind_is_served_and_its_rego_denies() {
    let plane = ControlPlane::start(&[]);
    let values =
        "{gatekeeperPolicies: true, gatekeeperNamespace: default, crds: {gatekeeper: true}}";
    let release = Release::install(&plane, values);
    kubectl(&plane, "wait crd --all --for=condition=Established --timeout=90s");
    let replica = release.start_replica();
    let add_template = |template: &Value| {
        assert_eq!(apply(&plane, template).succeeded().stderr, "");
        let name = format!("constrainttemplate/{}", template["metadata"]["name"].as_str().unwrap());
        await_reason(&plane, &name, "InForce");
        assert_eq!(
            kubectl(&plane, &format!("get {name} --output=json")).json()["status"]["created"],
            true
        );
    };
    apply(&plane, &template("Prefix", "prefix", "package a\nviolation[1] { no_such(1) }"))
        .failed_with("line 2: there is no function `no_such`");
    add_template(&template("Prefix", "prefix", BY_PREFIX));
    eventually("the kind is served", || {
        apply(&plane, &constraint("Prefix", "pods", json!({"prefix": "bad"}))).code == Some(0)
    });
    apply(&plane, &constraint("Prefix", "typo", json!({"prefx": "a"})))
        .failed_with("did you mean `prefix`");
    await_reason(&plane, "prefix/pods", "InForce");
    await_denied(&plane, "default", "bad", "[pods] no bad");
    try_pod(&plane, "default", "good").succeeded();
    let status = kubectl(&plane, "get prefix/pods --output=json").json()["status"].take();
    assert_eq!(
        (&status["action"], &status["byPod"][0]["enforced"]),
        (&json!("Deny"), &json!(true))
    );

    let expansion = json!({
        "applyTo": [{"groups": [""], "versions": ["v1"], "kinds": ["PodTemplate"]}],
        "templateSource": "template", "generatedGVK": {"version": "v1", "kind": "Pod"},
    });
    apply(&plane, &of_group("expansion/v1beta1", "ExpansionTemplate", "templates", expansion))
        .succeeded();
    let parent = json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "bad"}, "template": {"spec": pod("", "")["spec"]}});
    eventually("it is expanded", || {
        plane.dry_run(&parent.to_string()).stderr.contains("[pods] [Implied by templates] no bad")
    });

    // A replica that starts must not answer before it has the constraints.
    drop(replica);
    let replica = release.start_replica();
    await_denied(&plane, "default", "bad", "[pods] no bad");

    let by_ticket = r#"package ticket
    violation[{"msg": "no ticket"}] { not data.inventory.namespace.default.v1.ConfigMap[input.review.name] }"#;
    add_template(&template("Ticket", "unused", by_ticket));
    eventually("the kind is served", || {
        apply(&plane, &constraint("Ticket", "tickets", json!({}))).code == Some(0)
    });
    assert_says(&await_reason(&plane, "ticket/tickets", "MissingPermissions"), "configmaps");
    release.upgrade(
        &values.replace("{gatekeeperP", &format!("{{{MAY_READ_CONFIG_MAPS}, gatekeeperP")),
    );
    await_reason(&plane, "ticket/tickets", "InForce");
    await_denied(&plane, "default", "good", "[tickets] no ticket");
    apply(&plane, &config_map("default", "good")).succeeded();
    await_allowed(&plane, "default", "good");

    let excluding = json!({"match": [{"excludedNamespaces": ["kube-*"], "processes": ["*"]}]});
    await_denied(&plane, "kube-public", "bad", "no bad");
    apply(&plane, &of_group("config/v1alpha1", "Config", "config", excluding)).succeeded();
    await_allowed(&plane, "kube-public", "bad");

    // No constraint can refuse the change that repairs it, and one that has lost its template is off.
    let mut everything = constraint("Prefix", "everything", json!({"prefix": ""}));
    everything["spec"]["match"] = json!({});
    apply(&plane, &everything).succeeded();
    await_denied(&plane, "default", "good", "[everything]");
    everything["spec"]["enforcementAction"] = json!("warn");
    apply(&plane, &everything).succeeded();
    await_allowed(&plane, "default", "good");
    kubectl(&plane, "delete constrainttemplate prefix ticket");
    await_allowed(&plane, "default", "bad");
    drop(replica);

    let patch = r#"--patch={"metadata":{"labels":{"a":"b"}}}"#;
    plane
        .kubectl(&["patch", "crd/plugins.celgate.dev", "--type=merge", patch, ACCOUNT], "")
        .failed_with("celgate may write only the CRDs of constraints");
}
