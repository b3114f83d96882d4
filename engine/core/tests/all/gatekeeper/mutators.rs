//! Assign, AssignMetadata, ModifySet and AssignImage.

use celgate::{Request, State};
use serde_json::{Value, json};

use super::*;

const SPEC: &str = "containers: [{name: a, image: 'nginx:1', args: [x, z]}, {name: b, image: 'r.example:5000/t/b@sha256:00', tty: false}]";

fn mutator(kind: &str, name: &str, location: &str, parameters: &str) -> String {
    let apply_to = if kind == "AssignMetadata" {
        ""
    } else {
        "applyTo: [{groups: [''], versions: [v1], kinds: [Pod]}], "
    };
    let spec = format!("{apply_to}location: '{location}', parameters: {{{parameters}}}");
    document("mutations.gatekeeper.sh/v1alpha1", kind, name, &spec)
}

pub(super) fn assign(name: &str, location: &str, parameters: &str) -> String {
    mutator("Assign", name, location, parameters)
}

#[track_caller]
fn mutated(policies: &str, object: &Manifest) -> Value {
    let engine = engine(policies);
    let decision = engine.mutate(&Request::new(object), &State::default()).unwrap();
    assert!(decision.allowed(), "{:?}", told(&decision));
    decision.mutated().unwrap_or(object).decode().unwrap()
}

/// Asserts the values at JSON pointers, where null is a missing field, also after conversion.
#[track_caller]
fn assert_gives(policies: &str, expected: Value) {
    for policies in [policies, &converted(policies)] {
        let object = mutated(policies, &pod(SPEC));
        for (pointer, value) in expected.as_object().unwrap() {
            assert_eq!(
                object.pointer(pointer).unwrap_or(&Value::Null),
                value,
                "{pointer} by {policies}"
            );
        }
        assert_eq!(mutated(policies, &manifest(&object.to_string())), object);
    }
}

#[test]
fn assign_sets_each_selected_place_and_creates_what_is_missing() {
    assert_gives(
        &assign("a", "spec.containers[name: *].securityContext.runAsUser", "assign: {value: 7}"),
        json!({"/spec/containers/0/securityContext": {"runAsUser": 7}, "/spec/containers/1/securityContext/runAsUser": 7}),
    );
    assert_gives(
        &assign("a", "spec.containers[name:b].tty", "assign: {value: true}"),
        json!({"/spec/containers/0/tty": null, "/spec/containers/1/tty": true}),
    );
    assert_gives(
        &assign(
            "a",
            "spec.containers[name: proxy]",
            "assign: {value: {name: proxy, image: p, tty: true, ports: [{containerPort: 1}]}}",
        ),
        json!({"/spec/containers/2/ports/0/containerPort": 1, "/spec/containers/3": null}),
    );
    assert_gives(
        &assign(
            "a",
            "spec.containers[name: a].env[name: \"A.B\"].value",
            "assign: {fromMetadata: {field: name}}",
        ),
        json!({"/spec/containers/0/env": [{"name": "A.B", "value": "web"}]}),
    );
    assert_gives(
        &assign(
            "a",
            "spec.nodeSelector.\"example.com/pool\"",
            "assign: {fromMetadata: {field: namespace}}",
        ),
        json!({"/spec/nodeSelector": {"example.com/pool": "default"}}),
    );
    assert_gives(
        &assign("a", "spec.initContainers[name: *].tty", "assign: {value: true}"),
        json!({"/spec/initContainers": null}),
    );
}

#[test]
fn path_tests_limit_the_places() {
    let tested = |location: &str, sub_path: &str, condition: &str| {
        assign(
            "a",
            location,
            &format!(
                "assign: {{value: true}}, pathTests: [{{subPath: '{sub_path}', condition: {condition}}}]"
            ),
        )
    };
    let tty = "spec.containers[name: *].tty";
    assert_gives(&tested(tty, tty, "MustNotExist"), json!({"/spec/containers/0/tty": true}));
    assert_gives(
        &tested("spec.containers[name: c].tty", "spec.containers[name: c]", "MustExist"),
        json!({"/spec/containers/2": null}),
    );
    assert_gives(
        &tested(
            "spec.securityContext.seLinuxOptions.x",
            "spec.securityContext.seLinuxOptions",
            "MustExist",
        ),
        json!({"/spec/securityContext": null}),
    );
}

#[test]
fn assign_metadata_only_adds() {
    let policies =
        mutator("AssignMetadata", "a", "metadata.labels.\"a/b\"", "assign: {value: new}");
    assert_gives(&policies, json!({"/metadata/labels": {"a/b": "new"}}));
    let labelled = object("v1", "ConfigMap", "name: a, labels: {a/b: old}");
    assert_eq!(mutated(&policies, &labelled)["metadata"]["labels"], json!({"a/b": "old"}));
}

#[test]
fn modify_set_appends_what_is_missing_or_prunes() {
    let args = "spec.containers[name: *].args";
    assert_gives(
        &mutator("ModifySet", "a", args, "values: {fromList: [w, x, w]}"),
        json!({"/spec/containers/0/args": ["x", "z", "w"], "/spec/containers/1/args": ["w", "x"]}),
    );
    assert_gives(
        &mutator("ModifySet", "a", args, "operation: prune, values: {fromList: [x]}"),
        json!({"/spec/containers/0/args": ["z"], "/spec/containers/1/args": null}),
    );
}

#[test]
fn a_set_may_hold_maps_of_mixed_values() {
    let values = "values: {fromList: [{key: a, tolerationSeconds: 1}, {operator: Exists}]}";
    assert_gives(
        &mutator("ModifySet", "a", "spec.tolerations", values),
        json!({"/spec/tolerations": [{"key": "a", "tolerationSeconds": 1}, {"operator": "Exists"}]}),
    );
    let pruning =
        mutator("ModifySet", "a", "spec.tolerations", &format!("operation: prune, {values}"));
    let object = mutated(&pruning, &pod("tolerations: [{operator: Exists}, {key: b}]"));
    assert_eq!(object["spec"]["tolerations"], json!([{"key": "b"}]));
}

#[test]
fn assign_image_replaces_only_the_parts_that_it_names() {
    for (parameters, first, second) in [
        ("assignDomain: m.example", "m.example/nginx:1", "m.example/t/b@sha256:00"),
        ("assignPath: new/app", "new/app:1", "r.example:5000/new/app@sha256:00"),
        ("assignTag: ':2'", "nginx:2", "r.example:5000/t/b:2"),
    ] {
        assert_gives(
            &mutator("AssignImage", "a", "spec.containers[name: *].image", parameters),
            json!({"/spec/containers/0/image": first, "/spec/containers/1/image": second}),
        );
    }
}

#[test]
fn mutators_run_by_kind_and_name_until_nothing_changes() {
    let policies = [
        mutator("ModifySet", "a", "spec.containers[name: *].args", "values: {fromList: [set]}"),
        assign("b", "spec.containers[name: *].stdin", "assign: {value: true}"),
        assign("c", "spec.containers[name: c].image", "assign: {value: c}"),
        assign("d", "spec.hostname", "assign: {value: first}"),
        assign("e", "spec.hostname", "assign: {value: last}"),
    ];
    let object = mutated(&policies.concat(), &pod(SPEC));
    assert_eq!(object["spec"]["hostname"], "last");
    assert_eq!(
        object["spec"]["containers"][2],
        json!({"name": "c", "image": "c", "args": ["set"], "stdin": true})
    );
}

#[test]
fn a_mutator_needs_its_kind_version_and_labels() {
    let policies = assign("a", "spec.hostname", "assign: {value: x}");
    for changed in [
        policies.replace("[v1]", "[v2]"),
        policies.replace("location:", "match: {labelSelector: {matchLabels: {a: b}}}, location:"),
        policies.replace("location:", "match: {excludedNamespaces: ['def*']}, location:"),
    ] {
        assert_eq!(mutated(&changed, &pod(SPEC))["spec"]["hostname"], Value::Null, "{changed}");
    }
}

#[test]
fn what_gatekeeper_would_refuse_is_refused_and_external_data_by_name() {
    let value = "assign: {value: x}";
    for (policies, reason) in [
        (assign("a", "metadata.name", value), "cannot be in `metadata`"),
        (assign("a", "spec.containers[name: *]", value), "cannot end in `*`"),
        (assign("a", "spec.containers[name: a].name", value), "selects the list's items"),
        (assign("a", "spec.containers[name", value), "`spec.location`"),
        (
            assign(
                "a",
                "spec.a",
                "assign: {value: x}, pathTests: [{subPath: spec.b, condition: MustExist}]",
            ),
            "`subPath`",
        ),
        (
            assign("a", "spec.a", "assign: {externalData: {provider: p}}"),
            "externalData` is unsupported",
        ),
        (mutator("AssignMetadata", "a", "spec.a", value), "must be `metadata.labels.KEY`"),
        (mutator("AssignImage", "a", "spec.a", "assignTag: '2'"), "must be written as in :1.2"),
    ] {
        let error = refusal(&policies);
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn a_location_may_have_32_parts() {
    let assigning = |parts: usize| {
        assign("a", &format!("spec{}", ".a".repeat(parts - 1)), "assign: {value: x}")
            .replace("[Pod]", "[Widget]")
            .replace("['']", "[example.com]")
    };
    capped(|| {
        let widget =
            mutated(&assigning(32), &manifest(&document("example.com/v1", "Widget", "w", "")));
        assert_eq!(widget.pointer(&format!("/spec{}", "/a".repeat(31))).unwrap(), "x");
        for parts in [33, 100_000] {
            assert!(refusal(&assigning(parts)).contains("has over 32 parts"));
        }
    });
}

#[test]
fn apply_to_may_list_2000_kinds() {
    let assigning = |count: usize| {
        let selection = format!("match: {{kinds: [{{kinds: [{}]}}]}}, location:", kinds(2000));
        assign("a", "spec.hostname", "assign: {value: x}")
            .replace("[Pod]", &format!("[{}]", kinds(count)))
            .replace("location:", &selection)
    };
    capped(|| {
        assert_eq!(mutated(&assigning(2000), &pod(SPEC))["spec"]["hostname"], "x");
        for count in [2001, 40_000] {
            let error = refusal(&assigning(count));
            assert!(error.contains("`spec.applyTo` lists over 2000 kinds"), "{error}");
        }
    });
}
