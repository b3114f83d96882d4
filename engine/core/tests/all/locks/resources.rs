//! What is drift from a locked object, and what is not.

use serde_json::{Value, json};

use super::{APP, assert_changes, denied, deployment, holding, object, quota, settings, with};

#[test]
fn only_stated_fields_that_are_not_excluded_are_held() {
    let lock = holding(&quota(), &[".spec.hard['requests.cpu']"]);
    assert_changes(
        &lock,
        &quota(),
        [
            ("/spec/hard/pods", json!(11), "spec.hard.pods"),
            ("/spec/hard/requests.memory", Value::Null, "spec.hard['requests.memory']"),
            ("/spec", Value::Null, "spec.hard.pods spec.hard['requests.memory']"),
            ("/spec/hard/requests.cpu", json!(8), ""),
            ("/spec/hard/requests.cpu", Value::Null, ""),
            ("/spec/hard/services", json!(1), ""),
            ("/metadata/labels", json!({"a": "b"}), ""),
            ("/status", json!({"used": {"pods": 1}}), ""),
        ],
    );
}

#[test]
fn another_spelling_is_no_drift_only_where_a_quantity_stands() {
    assert_changes(
        &holding(&quota(), &[]),
        &quota(),
        [
            ("/spec/hard/requests.cpu", json!("4000m"), ""),
            ("/spec/hard/requests.memory", json!("4096Mi"), ""),
            ("/spec/hard/requests.memory", json!(4_294_967_296_u64), ""),
            ("/spec/hard/requests.memory", json!("4G"), "spec.hard['requests.memory']"),
        ],
    );
    let changes = [("/data/mode", json!("1000m"), "data.mode")];
    assert_changes(&holding(&settings(), &[]), &settings(), changes);

    let spec = json!({"limits": {"cpu": 1}, "version": "1", "ratio": 0.5, "on": false});
    let custom = object("example.com/v1", "Widget", json!({"spec": spec}));
    assert_changes(
        &holding(&custom, &[]),
        &custom,
        [
            ("/spec/limits/cpu", json!("1000m"), ""),
            ("/spec/limits/cpu", json!("1001m"), "spec.limits.cpu"),
            ("/spec/version", json!("1000m"), "spec.version"),
            ("/spec/version", json!(1), "spec.version"),
            ("/spec/ratio", json!(1), "spec.ratio"),
            ("/spec/on", Value::Null, "spec.on"),
        ],
    );
}

#[test]
fn a_stated_list_is_held_to_its_items_and_defaults_within_them_are_no_drift() {
    let lock =
        holding(&deployment(), &[".spec.template.spec.containers[?(@.name=='proxy')].image"]);
    let containers = "/spec/template/spec/containers";
    assert_changes(
        &lock,
        &deployment(),
        [
            ("/spec/replicas", json!(5), ""),
            (&format!("{APP}/imagePullPolicy"), json!("Always"), ""),
            (&format!("{containers}/1/image"), json!("proxy:2"), ""),
            (&format!("{APP}/image"), json!("app:2"), "spec.template.spec.containers[0].image"),
            (&format!("{containers}/-"), json!({"name": "x"}), "spec.template.spec.containers[2]"),
            (&format!("{containers}/1"), Value::Null, "spec.template.spec.containers[1]"),
        ],
    );
    let lock = holding(&deployment(), &[".spec.template.spec.containers[*]"]);
    assert_changes(&lock, &deployment(), [(&format!("{containers}/-"), json!({"name": "x"}), "")]);
}

#[test]
fn a_stated_zero_is_held_whether_or_not_the_api_server_stores_it() {
    let spec = json!({
        "hostNetwork": false,
        "automountServiceAccountToken": false,
        "containers": [{"name": "app", "imagePullPolicy": ""}],
        "volumes": [{"name": "v", "emptyDir": {}}],
    });
    let pod = object("v1", "Pod", json!({"spec": spec}));
    assert_changes(
        &holding(&pod, &[]),
        &pod,
        [
            ("/spec/hostNetwork", Value::Null, ""),
            ("/spec/hostNetwork", json!(true), "spec.hostNetwork"),
            (
                "/spec/automountServiceAccountToken",
                Value::Null,
                "spec.automountServiceAccountToken",
            ),
            ("/spec/containers/0/imagePullPolicy", json!("Never"), ""),
            (
                "/spec/volumes/0",
                json!({"name": "v", "hostPath": {"path": "/"}}),
                "spec.volumes[0].emptyDir",
            ),
        ],
    );

    let spec = json!({"podSelector": {}, "ingress": []});
    let deny_all = object("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": spec}));
    assert_changes(
        &holding(&deny_all, &[]),
        &deny_all,
        [
            ("/spec/ingress", Value::Null, ""),
            ("/spec/ingress", json!([{}]), "spec.ingress[0]"),
            ("/spec/podSelector/matchLabels", json!({"a": "b"}), "spec.podSelector.matchLabels"),
        ],
    );
}

#[test]
fn a_secret_s_string_data_is_its_data() {
    let written = object("v1", "Secret", json!({"stringData": {"a": "one", "b": "two"}}));
    let stored = object("v1", "Secret", json!({"data": {"a": "b25l", "b": "dHdv"}}));
    assert_changes(
        &holding(&written, &[".stringData.b"]),
        &stored,
        [
            ("/stringData", json!({"a": "one"}), ""),
            ("/data/b", json!("b25l"), ""),
            ("/data/a", json!("dHdv"), "data.a"),
        ],
    );
}

#[test]
fn an_object_that_has_drifted_may_change_elsewhere_or_back_but_no_further() {
    let (lock, drifted) = (holding(&quota(), &[]), with(&quota(), "/spec/hard/pods", json!(11)));
    assert_changes(
        &lock,
        &drifted,
        [
            ("/metadata/labels", json!({"a": "b"}), ""),
            ("/spec/hard/pods", json!(10), ""),
            ("/spec/hard/pods", json!(12), "spec.hard.pods"),
            ("/spec/hard/requests.cpu", json!(5), "spec.hard['requests.cpu']"),
        ],
    );
    assert!(denied(&lock, &drifted, &drifted).is_empty());
}
