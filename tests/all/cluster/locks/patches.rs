//! Patches of each type, and their sources.

use serde_json::json;

use super::{Shop, VALUES, config_map, copying, data, deployment, lock, reference};
use crate::support::Release;

#[test]
#[ignore = "needs a control plane"]
fn a_templated_patch_follows_its_source_and_shows_no_secret() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let (webhook, controller) = (release.start_replica(), release.start_controller());
    shop.create(&lock("copy", "locker", json!({"patches": [copying("source", "target")]})));
    shop.await_condition("copy", "Ready", "SourceMissing");
    shop.create(&config_map("source", "one"));
    shop.await_condition("copy", "Ready", "TargetMissing");
    shop.run("create configmap target --from-literal=own=kept");
    shop.await_value("cm/target", "/data/v", "one");
    shop.patch("cm/source", &data("two")).succeeded();
    shop.await_value("cm/target", "/data/v", "two");
    assert_eq!(shop.get("cm/target")["data"]["own"], "kept");

    let denial = "the patch 'copy' of ResourceLock shop/copy holds this field (data.v)";
    shop.await_denied("cm/target", &data("one"), denial);
    shop.patch("cm/target", &json!({"data": {"own": "changed"}})).succeeded();
    shop.run("delete cm/source");
    shop.await_condition("copy", "Ready", "SourceMissing");
    shop.patch("cm/target", &data("three")).failed_with(denial);
    shop.run("delete cm/target");

    shop.create(&config_map("labelled", "1"));
    shop.run("create secret generic token --from-literal=t=hunter2");
    let mut source = reference("Secret", "token");
    source["fieldPath"] = json!("$.data.t");
    let patch = json!({
        "id": "label",
        "targetObjectRef": reference("ConfigMap", "labelled"),
        "sourceObjectRefs": [source],
        "patchTemplate": "metadata: {labels: {t: {{ index . 0 | b64dec | quote }} }}",
    });
    shop.create(&lock("secret", "locker", json!({"patches": [patch]})));
    shop.await_value("cm/labelled", "/metadata/labels/t", "hunter2");
    shop.await_denied("cm/labelled", &json!({"metadata": {"labels": null}}), "(metadata.labels.t");
    // The API server's refusal of this label quotes it.
    shop.patch("secret/token", &json!({"stringData": {"t": "hunter2 and more"}})).succeeded();
    shop.await_condition("secret", "Ready", "Rejected");
    let shown = [
        shop.get("resourcelocks").to_string(),
        shop.get("events").to_string(),
        webhook.log(),
        controller.log(),
    ];
    assert!(
        shown.iter().all(|it| !it.contains("hunter2") && !it.contains("aHVudGVy")),
        "{shown:?}"
    );
}

#[test]
#[ignore = "needs a control plane"]
fn each_type_of_patch_is_applied_once_and_then_held() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let _running = (release.start_replica(), release.start_controller());
    shop.create(&deployment());
    let containers = |app| json!({"spec": {"template": {"spec": {"containers": [app]}}}});
    let tolerations = "/spec/template/spec/tolerations";
    let patches = [
        (
            "strategic-merge-patch+json",
            containers(json!({"name": "app", "env": [{"name": "A", "value": "1"}]})),
        ),
        ("merge-patch+json", json!({"spec": {"replicas": 2}})),
        (
            "json-patch+json",
            json!([{"op": "add", "path": format!("{tolerations}/-"), "value": {"key": "k"}}]),
        ),
        ("apply-patch+yaml", containers(json!({"name": "app", "workingDir": "/srv"}))),
    ];
    let patches = patches.map(|(patch_type, patch)| {
        json!({
            "id": patch_type,
            "targetObjectRef": reference("Deployment", "web"),
            "patchType": format!("application/{patch_type}"),
            "patchExpression": patch.to_string(),
        })
    });
    shop.create(&lock("web", "locker", json!({"patches": patches})));
    shop.await_condition("web", "Ready", "InForce");
    let (web, status) = (shop.get("deployment/web"), shop.get("resourcelock/web")["status"].take());
    let app = &web["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        [&app["image"], &app["env"][0]["value"], &app["workingDir"]],
        ["app:1", "1", "/srv"]
    );
    assert_eq!(web.pointer(tolerations), Some(&json!([{"key": "k"}])));
    for (entry, patch) in status["patches"].as_array().unwrap().iter().zip(&patches) {
        assert_eq!(
            [&entry["id"], &entry["conditions"][0]["status"]],
            [&patch["id"], &json!("True")]
        );
    }
    shop.await_denied(
        "deployment/web --subresource=scale",
        &json!({"spec": {"replicas": 0}}),
        "(spec.replicas)",
    );
    shop.attempt("set env deployment/web A=2").failed_with("containers[0].env[0].value");
    shop.run("set env deployment/web B=2");
    shop.run("set image deployment/web app=app:2");
    assert_eq!(shop.events("web").len(), 4);

    // A custom, cluster-scoped kind, whose definition comes after the lock.
    let target = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "w"});
    let patch =
        json!({"id": "size", "targetObjectRef": target, "patchTemplate": "spec: {size: 2}"});
    shop.create(&lock("widget", "locker", json!({"patches": [patch]})));
    shop.await_condition("widget", "Ready", "UnknownResource");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    shop.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    let spec = json!({"size": 1, "colour": "red"});
    shop.create(&json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec}));
    shop.run(
        "create clusterrole w --verb=get,list,watch,patch --resource=widgets --resource-name=w",
    );
    shop.run("create clusterrolebinding w --clusterrole=w --serviceaccount=shop:locker");
    shop.await_condition("widget", "Ready", "InForce");
    assert_eq!(shop.get("widget/w")["spec"], json!({"size": 2, "colour": "red"}));
    shop.await_denied("widget/w", &json!({"spec": {"size": 3}}), "(spec.size)");
}
