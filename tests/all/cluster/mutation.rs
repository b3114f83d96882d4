//! Mutating policies in a cluster.

use super::*;
use crate::support::Release;
use crate::support::mutation::{labelling, mutating_policy};

const MUTATING: &str = "mutatingwebhookconfiguration/celgate";

fn put_in_force(plane: &ControlPlane, policy: &Value) {
    apply(plane, policy).succeeded();
    await_reason(
        plane,
        &format!("mutatingpolicies.celgate.dev/{}", policy["metadata"]["name"].as_str().unwrap()),
        "InForce",
    );
}

fn await_labels(plane: &ControlPlane, namespace: &str, expected: &Value) {
    eventually(&format!("a Pod in {namespace} gets {expected}"), || {
        let created = try_pod(plane, namespace, "web");
        created.code == Some(0) && created.json()["metadata"]["labels"] == *expected
    });
}

#[test]
#[ignore = "needs a control plane"]
fn the_configuration_follows_the_policies_and_each_runs_once() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    assert_eq!(release.get(MUTATING)["webhooks"], Value::Null);
    apply(&plane, &mutating_policy("broken", "Object{"))
        .failed_with("spec.mutations[0].applyConfiguration.expression");

    kubectl(&plane, "create namespace gold");
    kubectl(&plane, "label namespace gold tier=gold");
    let counting =
        |name| labelling(name, name, &format!("object.metadata.?labels.?{name}.orValue('') + 'x'"));
    let (mut everywhere, mut selected) = (counting("everywhere"), counting("selected"));
    everywhere["spec"]["failurePolicy"] = "Ignore".into();
    selected["spec"]["matchConstraints"]["namespaceSelector"] =
        json!({"matchLabels": {"tier": "gold"}});
    put_in_force(&plane, &everywhere);
    put_in_force(&plane, &selected);
    await_labels(&plane, "gold", &json!({"everywhere": "x", "selected": "x"}));
    await_labels(&plane, "default", &json!({"everywhere": "x"}));
    let written = replica.log().matches("registration written").count();
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(
        replica.log().matches("registration written").count(),
        written,
        "it differs from what the API server stores"
    );

    drop(replica);
    try_pod(&plane, "gold", "web").failed_with("failed calling webhook");
    for namespace in ["default", "kube-system", "celgate"] {
        await_labels(&plane, namespace, &Value::Null);
    }
    kubectl(&plane, "delete mutatingpolicies.celgate.dev --all");
    let _replica = release.start_replica();
    eventually("the configuration is empty", || release.get(MUTATING)["webhooks"].is_null());
}

#[test]
#[ignore = "needs a control plane"]
fn the_pack_gets_a_pod_past_restricted_until_celgate_is_switched_off() {
    let plane = ControlPlane::start(&[]);
    let values = "packs: [secure-defaults, pod-security/restricted]";
    let release = Release::install(&plane, values);
    let _replica = release.start_replica();
    let is_mutated = || {
        let created = try_pod(&plane, "default", "probe");
        (created.code == Some(0))
            .then(|| created.json()["spec"]["securityContext"]["runAsNonRoot"] == true)
    };
    eventually("the Pod is mutated", || is_mutated() == Some(true));
    kubectl(&plane, "create deployment web --image=web:1");
    apply(&plane, &pod("default", "web")).succeeded();
    kubectl(&plane, "debug web --image=debug:1 --container=debug --profile=baseline");
    let debug =
        &kubectl(&plane, "get pod/web --output=json").json()["spec"]["ephemeralContainers"][0];
    assert_eq!(debug["securityContext"]["capabilities"]["drop"], json!(["ALL"]));

    kubectl(&plane, "delete validatingwebhookconfiguration celgate");
    eventually("nothing is mutated", || is_mutated() == Some(false));
    kubectl(&plane, "delete mutatingwebhookconfiguration celgate");
    release.upgrade(values);
    eventually("the Pod is mutated again", || is_mutated() == Some(true));
    release.uninstall();
    assert_eq!(
        kubectl(
            &plane,
            "get validatingwebhookconfiguration,mutatingwebhookconfiguration --output=name"
        )
        .stdout,
        ""
    );
}

#[test]
#[ignore = "needs a control plane"]
fn kyverno_s_policies_mutate_in_their_own_namespaces() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "{kyvernoPolicies: true, crds: {kyverno: true}}");
    let replica = release.start_replica();
    kubectl(&plane, "create namespace shop");
    let mut tenant = labelling("tenant", "tenant", "'yes'");
    tenant["apiVersion"] = "policies.kyverno.io/v1".into();
    tenant["kind"] = "NamespacedMutatingPolicy".into();
    tenant["metadata"]["namespace"] = "shop".into();
    apply(&plane, &tenant).succeeded();
    let rule = json!({"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "mutate": {"patchStrategicMerge": {"metadata": {"labels": {"classic": "{{request.namespace}}"}}}}});
    let classic = json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "classic"},
        "spec": {"failurePolicy": "Ignore", "rules": [rule]}});
    apply(&plane, &classic).succeeded();
    await_labels(&plane, "shop", &json!({"tenant": "yes", "classic": "shop"}));
    await_labels(&plane, "default", &json!({"classic": "default"}));
    await_reason(&plane, "clusterpolicy/classic", "InForce");
    assert_eq!(release.get("clusterpolicy/classic")["status"]["action"], "Mutate");

    drop(replica);
    try_pod(&plane, "shop", "web").failed_with("failed calling webhook");
    await_labels(&plane, "default", &Value::Null);
}
