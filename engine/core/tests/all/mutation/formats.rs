//! Where the formats differ.

use super::*;

const TWO: &str =
    "containers: [{name: a, image: 'a:latest', args: [one]}, {name: b, image: 'b:1'}]";

#[test]
fn only_our_format_replaces_an_atomic_field() {
    let args = [apply(
        "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'a', args: ['two']}]}}",
    )];
    assert_eq!(
        mutated(&mutating("p", PODS, &args), &pod(TWO))["spec"]["containers"][0]["args"],
        json!(["two"])
    );
    let results = check(&in_api_server("p", &args), &pod(TWO));
    assert!(results[0].contains("atomic") && results[0].contains("args"), "{results:?}");
}

#[test]
fn only_our_format_keeps_a_list_s_order() {
    let items = ["x", "b", "a"]
        .map(|name| format!("Object.spec.containers{{name: '{name}', image: 'i:1'}}"));
    let reorder =
        [apply(&format!("Object{{spec: Object.spec{{containers: [{}]}}}}", items.join(", ")))];
    assert_eq!(
        names(&mutated(&mutating("p", PODS, &reorder), &pod(TWO))["spec"]["containers"]),
        ["a", "x", "b"]
    );
    assert_eq!(
        names(&mutated(&in_api_server("p", &reorder), &pod(TWO))["spec"]["containers"]),
        ["x", "b", "a"]
    );
}

#[test]
fn a_patch_holds_only_what_changed() {
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": {"a/b": "1"}},
        "spec": {"containers": [{"name": "a", "image": "a:1"}]}});
    let sidecar = apply(
        "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'b', image: 'b:1'}]}}",
    );
    let policy = mutating("p", PODS, &[label("a/b", "'2'"), sidecar]);
    let expected = json!([
        {"op": "replace", "path": "/metadata/labels/a~1b", "value": "2"},
        {"op": "add", "path": "/spec/containers/1", "value": {"name": "b", "image": "b:1"}},
    ]);
    assert_eq!(patch_for(&policy, json!({"object": object})), expected);
}

#[test]
fn a_crd_s_list_keys_decide_how_its_lists_merge() {
    let schema = "{type: object, properties: {spec: {type: object, properties: {ports: {type: array, x-kubernetes-list-type: map,
        x-kubernetes-list-map-keys: [name], items: {type: object, properties: {name: {type: string}, port: {type: integer}}}}}}}}";
    let crd = format!("group: shop.example, scope: Namespaced, names: {{kind: Widget, plural: widgets}},
        versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {schema}}}}}]");
    let state = state(&document(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "widgets.shop.example",
        &crd,
    ));
    let widget =
        manifest(&document("shop.example/v1", "Widget", "w", "ports: [{name: a, port: 1}]"));
    let engine = engine(&mutating(
        "p",
        ANYTHING,
        &[apply("Object{spec: Object.spec{ports: [Object.spec.ports{name: 'b', port: 2}]}}")],
    ));
    let decision = engine.check(&widget, &state).unwrap();
    assert_eq!(names(&to_json(decision.mutated().unwrap())["spec"]["ports"]), ["a", "b"]);
    let without = engine.check(&widget, &State::default()).unwrap();
    assert!(
        without.assumptions().iter().any(|it| it.contains("replaces its lists")),
        "{:?}",
        without.assumptions()
    );
}

#[test]
fn a_cluster_policy_merges_by_its_anchors_patches_and_loops() {
    for (mutate, pointer, expected) in [
        (
            "{patchStrategicMerge: {spec: {containers: [{(image): '*:latest', tty: true}]}}}",
            "/spec/containers/0/tty",
            json!(true),
        ),
        (
            "{patchStrategicMerge: {spec: {containers: [{(image): '*:latest', tty: true}]}}}",
            "/spec/containers/1/tty",
            Value::Null,
        ),
        (
            "{patchStrategicMerge: {metadata: {+(name): other, labels: {+(a): b}}}}",
            "/metadata",
            json!({"name": "web", "labels": {"a": "b"}}),
        ),
        (
            "{patchesJson6902: '[{op: add, path: /spec/nodeSelector/disk, value: ssd}]'}",
            "/spec/nodeSelector",
            json!({"disk": "ssd"}),
        ),
        (
            "{foreach: [{list: request.object.spec.containers, patchesJson6902: \"[{op: add, path: '/spec/containers/{{elementIndex}}/workingDir', value: '/{{element.name}}'}]\"}]}",
            "/spec/containers/1/workingDir",
            json!("/b"),
        ),
    ] {
        let object = mutated(&cluster_policy(mutate), &pod(TWO));
        assert_eq!(*object.pointer(pointer).unwrap_or(&Value::Null), expected, "{mutate}");
    }
}

#[test]
fn changing_objects_that_exist_is_refused_by_name() {
    let targets = cluster_policy(
        "{targets: [{apiVersion: v1, kind: Secret}], patchStrategicMerge: {metadata: {}}}",
    );
    let existing = format!(
        "{PODS}, evaluation: {{mutateExisting: {{enabled: true}}}}, mutations: [{}]",
        label("a", "'b'")
    );
    for (policy, field) in [
        (targets, "mutate.targets"),
        (document("policies.kyverno.io/v1", "MutatingPolicy", "p", &existing), "mutateExisting"),
    ] {
        assert!(refusal(&policy).contains(field), "{}", refusal(&policy));
    }
}

#[test]
fn lint_warns_of_an_append_that_nothing_guards() {
    let append = "[JSONPatch{op: 'add', path: '/spec/containers/-', value: {'name': 'proxy'}}]";
    let guard = format!(
        "{PODS}, matchConditions: [{{name: c, expression: \"!object.spec.containers.exists(c, c.name == 'proxy')\"}}]"
    );
    for (fields, expected) in [(PODS, true), (&guard, false)] {
        let report = engine(&mutating("p", fields, &[patch(append)])).lint(&State::default());
        assert_eq!(report.findings.iter().any(|it| it.check == "unguarded-append"), expected);
    }
}

#[test]
fn a_json_patch_reaches_managed_fields_by_their_path() {
    let metadata = json!({"name": "web", "managedFields": [{"manager": "helm"}]});
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}});
    let from = "/metadata/managedFields/0/manager";
    let copy = patch(&format!("[JSONPatch{{op: 'copy', from: '{from}', path: '/spec/hostname'}}]"));
    let listed = json!([{"op": "copy", "from": from, "path": "/spec/hostname"}]).to_string();
    for policy in [
        in_api_server("p", std::slice::from_ref(&copy)),
        mutating("p", PODS, &[copy]),
        cluster_policy(&format!("{{patchesJson6902: '{listed}'}}")),
    ] {
        let patch = patch_for(&policy, json!({"object": object}));
        let expected = json!({"op": "add", "path": "/spec/hostname", "value": "helm"});
        assert!(patch.as_array().unwrap().contains(&expected), "{policy}\n{patch}");
    }
}
