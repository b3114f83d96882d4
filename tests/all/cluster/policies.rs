//! Policies, exceptions and plugins as resources.

use std::fs;
use std::time::{Duration, SystemTime};

use super::*;
use crate::support::{Release, root};

const NO_BAD: &str = "validatingpolicies.celgate.dev/no-bad";

fn exception(namespace: &str, policy: &str, more: Value) -> Value {
    let references = json!([{"kind": "ValidatingPolicy", "name": policy}]);
    let mut spec = json!({"policyRefs": references, "reason": "it is being moved"});
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    let mut exception = document("PolicyException", "moving", spec);
    exception["metadata"]["namespace"] = namespace.into();
    exception
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_is_applied_edited_and_deleted() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replicas = [release.start_replica(), release.start_replica()];
    try_pod(&plane, "default", "bad").succeeded();

    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_reason(&plane, NO_BAD, "InForce");
    await_denied(&plane, "default", "bad", "Policy no-bad failed: no-bad objects");
    try_pod(&plane, "default", "worse").succeeded();
    let table = kubectl(&plane, &format!("get {NO_BAD}")).stdout;
    assert!(table.contains("READY") && table.contains("True"), "{table}");
    let denials = r#"celgate_decisions_total{policy="no-bad",outcome="fail",action="deny"}"#;
    assert_eq!(replicas.iter().filter_map(|replica| replica.metric(denials)).sum::<f64>(), 1.0);

    apply(&plane, &policy_against("no-bad", "worse")).succeeded();
    assert_eq!(await_reason(&plane, NO_BAD, "InForce")["observedGeneration"], 2);
    await_allowed(&plane, "default", "bad");
    await_denied(&plane, "default", "worse", "Policy no-bad failed");

    kubectl(&plane, &format!("delete {NO_BAD}"));
    await_allowed(&plane, "default", "worse");
    eventually("its series are gone", || {
        replicas.iter().all(|replica| !replica.probe("/metrics").contains("no-bad"))
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_policy_that_does_not_compile_is_refused_or_else_fails_closed() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let broken = |name| policy(name, "pods", "object.metadata.name.startWith('a')", Value::Null);
    // Nothing is registered yet, so nothing refuses this one.
    eventually("the CRD is served", || apply(&plane, &broken("no-bad")).code == Some(0));
    let _replica = release.start_replica();

    assert_says(&await_reason(&plane, NO_BAD, "Invalid"), "`spec.validations[0].expression`");
    await_denied(&plane, "default", "any", "Policy no-bad error");
    let refusal = apply(&plane, &broken("another")).failed_with("`spec.validations[0].expression`");
    refusal.failed_with("did you mean `startsWith`?");
    kubectl(&plane, &format!("label {NO_BAD} owner=platform"));

    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_reason(&plane, NO_BAD, "InForce");
    try_pod(&plane, "default", "any").succeeded();
}

#[test]
#[ignore = "needs a control plane"]
fn an_exception_counts_from_a_listed_namespace_until_it_expires() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "exceptionNamespaces: [celgate]");
    let _replica = release.start_replica();
    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_denied(&plane, "default", "bad", "Policy no-bad failed");

    let unlisted = apply(&plane, &exception("default", "no-bad", Value::Null)).succeeded();
    assert!(unlisted.stderr.contains("Warning: it exempts nothing"), "{unlisted:?}");
    await_reason(&plane, "policyexception/moving --namespace=default", "NamespaceNotListed");
    try_pod(&plane, "default", "bad").failed_with("Policy no-bad failed");

    let condition =
        json!({"matchConditions": [{"name": "typo", "expression": "objet.kind == ''"}]});
    apply(&plane, &exception("celgate", "no-bad", condition)).failed_with("did you mean `object`?");

    let listed = "policyexception/moving --namespace=celgate";
    let lasting = json!({"expiresAt": "2999-01-01T00:00:00Z"});
    apply(&plane, &exception("celgate", "no-bad", lasting)).succeeded();
    await_reason(&plane, listed, "InForce");
    try_pod(&plane, "default", "bad").succeeded();

    let end = SystemTime::now() + Duration::from_secs(5);
    let ending = json!({"expiresAt": format!("{:.0}", jiff::Timestamp::try_from(end).unwrap())});
    apply(&plane, &exception("celgate", "no-bad", ending)).succeeded();
    await_reason(&plane, listed, "Expired");
    try_pod(&plane, "default", "bad").failed_with("Policy no-bad failed");
}

#[test]
#[ignore = "needs a control plane"]
fn packs_and_files_are_enforced_beside_the_clusters_policies() {
    let plane = ControlPlane::start(&[]);
    let values = "{packs: [pod-security/baseline], exceptionNamespaces: [celgate]}";
    let release = Release::install(&plane, values);
    let file = plane.folder().join("local.json");
    let by_parameter = "!object.metadata.name.startsWith(params.prefix)";
    let local = policy("local", "pods", by_parameter, json!({"params": {"prefix": "unset"}}));
    fs::write(&file, local.to_string()).unwrap();
    let policies = format!("--policy={}", file.display());
    let replica = release.spawn_replica(&[&policies, "--set=local.prefix=filed"]);
    await_denied(&plane, "default", "filed", "Policy local failed");

    let mut privileged = pod("default", "web");
    privileged["spec"]["containers"][0]["securityContext"] = json!({"privileged": true});
    plane.dry_run(&privileged.to_string()).failed_with("Policy privileged failed");
    apply(&plane, &exception("celgate", "privileged", Value::Null)).succeeded();
    eventually("it is exempt", || plane.dry_run(&privileged.to_string()).code == Some(0));
    apply(&plane, &policy_against("privileged", "other")).failed_with("its name is taken");

    fs::write(&file, "{ half written").unwrap();
    replica.await_line("reload failed");
    apply(&plane, &policy_against("no-bad", "bad")).succeeded();
    await_denied(&plane, "default", "bad", "Policy no-bad failed");
    try_pod(&plane, "default", "filed").failed_with("Policy local failed");

    fs::write(&file, local.to_string().replace("startsWith", "endsWith")).unwrap();
    await_denied(&plane, "default", "was-filed", "Policy local failed");
}

/// The guest passes a request if the Namespace `shop` exists.
#[test]
#[ignore = "needs a control plane"]
fn a_plugin_is_loaded_from_a_config_map() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    let plugin = |source: &str| {
        let lookups = json!([{"apiVersion": "v1", "kind": "Namespace"}]);
        let spec = json!({"source": source, "lookups": lookups, "limits": {"timeout": "8s"}});
        document("Plugin", "shop", spec)
    };
    let module = root().join("engine/wasm/tests/guests/v1.wasm").display().to_string();
    eventually("a file is refused", || {
        plane.dry_run(&plugin(&module).to_string()).stderr.contains("may not name a file")
    });

    let user =
        policy("has-shop", "pods", "", json!({"validations": [{"plugin": {"name": "shop"}}]}));
    apply(&plane, &user).failed_with("names no Plugin");
    plane
        .apply(&format!("{}\n{user}", plugin("configmap://celgate/modules/shop.wasm")))
        .succeeded();
    let missing = await_reason(&plane, "plugin/shop", "PluginNotLoaded");
    assert_says(&missing, "the ConfigMap celgate/modules does not exist");
    await_reason(&plane, "validatingpolicy/has-shop", "PluginNotLoaded");
    await_denied(&plane, "default", "web", "Policy has-shop error");
    assert!(replica.metric(r#"celgate_plugin_faults_total{plugin="shop"}"#) >= Some(1.0));

    let from_file = format!("--from-file=shop.wasm={module}");
    release.kubectl(&["create", "configmap", "modules", &from_file]).succeeded();
    await_reason(&plane, "plugin/shop", "InForce");
    await_reason(&plane, "validatingpolicy/has-shop", "InForce");
    try_pod(&plane, "default", "web").failed_with("Policy has-shop failed: there is no shop");
    kubectl(&plane, "create namespace shop");
    try_pod(&plane, "default", "web").succeeded();
}

#[test]
#[ignore = "needs a control plane"]
fn kyvernos_resources_are_enforced_from_whenever_their_crds_come() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "kyvernoPolicies: true");
    let _replica = release.start_replica();
    for (kind, plural, scope) in [
        ("ValidatingPolicy", "validatingpolicies", "Cluster"),
        ("NamespacedValidatingPolicy", "namespacedvalidatingpolicies", "Namespaced"),
    ] {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({
            "name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema},
        });
        let name = format!("{plural}.policies.kyverno.io");
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": "policies.kyverno.io",
                "names": {"kind": kind, "plural": plural},
                "scope": scope,
                "versions": [version],
            },
        });
        apply(&plane, &definition).succeeded();
        kubectl(&plane, &format!("wait crd/{name} --for=condition=Established --timeout=90s"));
    }
    let as_kyverno = |kind: &str, mut policy: Value| {
        policy["apiVersion"] = "policies.kyverno.io/v1beta1".into();
        policy["kind"] = kind.into();
        policy
    };
    let wide = as_kyverno("ValidatingPolicy", policy_against("wide", "bad"));
    let narrow = as_kyverno("NamespacedValidatingPolicy", policy_against("narrow", "odd"));
    plane.apply(&format!("{wide}\n{narrow}")).succeeded();

    await_denied(&plane, "kube-public", "bad", "Policy wide failed");
    await_denied(&plane, "default", "odd", "Policy narrow failed");
    try_pod(&plane, "kube-public", "odd").succeeded();
    let broken = as_kyverno("ValidatingPolicy", policy("broken", "pods", "1 +", Value::Null));
    apply(&plane, &broken).failed_with("`spec.validations[0].expression`");
}
