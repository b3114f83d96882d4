//! Each type of patch, and patches that are computed from sources.

use serde_json::{Value, json};

use super::{
    APP, JSON_PATCH, MERGE_PATCH, assert_changes, compiled, denied_in, deployment, object,
    patching, settings, template, typed, update, with,
};
use crate::support::{engine, response, state, told};

const CONTAINERS: &str = "/spec/template/spec/containers";
const SOURCES: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop, uid: u-1}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: shop}, stringData: {t: hunter2}}";

fn pod_patch(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn from(kind: &str, name: &str, field_path: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "name": name, "fieldPath": field_path})
}

#[test]
fn a_strategic_patch_holds_its_own_items_of_a_merged_list() {
    let app = json!({"name": "app", "env": [{"name": "A", "value": "1"}, {"name": "DEBUG", "$patch": "delete"}]});
    let lock = patching(&deployment(), template(pod_patch(json!({"containers": [app]}))));
    let (env, path) = (format!("{APP}/env/-"), "spec.template.spec.containers[0].env");
    assert_changes(
        &lock,
        &deployment(),
        [
            (&format!("{APP}/image"), json!("app:2"), ""),
            (&format!("{CONTAINERS}/1"), Value::Null, ""),
            (&env, json!({"name": "B"}), ""),
            (&env, json!({"name": "A", "value": "2"}), &format!("{path}[1].value")),
            (&env, json!({"name": "DEBUG"}), &format!("{path}[1]")),
            (&format!("{APP}/env"), Value::Null, path),
            (APP, Value::Null, "spec.template.spec.containers"),
        ],
    );
}

#[test]
fn a_merge_patch_holds_whole_lists_and_absences_and_may_hold_metadata() {
    let metadata = json!({"labels": {"tier": "gold", "debug": null}, "finalizers": ["a/b"]});
    let old = object(
        "v1",
        "ConfigMap",
        json!({"metadata": {"labels": {"tier": "gold"}, "finalizers": ["a/b"]}}),
    );
    let patch = json!({"metadata": metadata});
    assert_changes(
        &patching(&old, typed(MERGE_PATCH, patch.clone())),
        &old,
        [
            ("/metadata/labels/other", json!("x"), ""),
            ("/metadata/labels/tier", json!("tin"), "metadata.labels.tier"),
            ("/metadata/labels/debug", json!(""), "metadata.labels.debug"),
            ("/metadata/finalizers/-", json!("c/d"), "metadata.finalizers[1]"),
        ],
    );
    assert_changes(
        &patching(&old, template(patch)),
        &old,
        [
            ("/metadata/finalizers/-", json!("c/d"), ""),
            ("/metadata/finalizers", json!(["c/d"]), "metadata.finalizers"),
        ],
    );
}

#[test]
fn a_json_patch_holds_what_it_would_bring_about() {
    let operations = json!([
        {"op": "test", "path": format!("{APP}/name"), "value": "app"},
        {"op": "replace", "path": format!("{APP}/image"), "value": "app:1"},
        {"op": "add", "path": format!("{APP}/env/-"), "value": {"name": "A", "value": "1"}},
        {"op": "remove", "path": "/spec/paused"},
    ]);
    let lock = patching(&deployment(), typed(JSON_PATCH, operations));
    assert_changes(
        &lock,
        &deployment(),
        [
            (&format!("{APP}/env/-"), json!({"name": "B"}), ""),
            (&format!("{APP}/image"), json!("app:2"), "spec.template.spec.containers[0].image"),
            (&format!("{APP}/env"), Value::Null, "spec.template.spec.containers[0].env"),
            ("/spec/paused", json!(true), "spec.paused"),
            (
                APP,
                Value::Null,
                "spec.template.spec.containers[0].env spec.template.spec.containers[0].image",
            ),
        ],
    );
}

#[test]
fn a_template_and_an_expression_see_the_sources_in_order() {
    let sources =
        json!([from("Namespace", "shop", ""), from("Namespace", "shop", "$.metadata.uid")]);
    let old = object("v1", "ConfigMap", json!({"data": {"shop": "u-1"}}));
    for mut patch in [
        json!({"patchTemplate": "data:\n  {{ (index . 0).metadata.name }}: {{ index . 1 | quote }}"}),
        json!({"patchExpression": "{'kind': 'ConfigMap', 'data': {sources[0].metadata.name: sources[1]}}"}),
    ] {
        patch["sourceObjectRefs"] = sources.clone();
        let (lock, new) = (patching(&old, patch), with(&old, "/data/shop", json!("u-2")));
        assert_eq!(denied_in(&state(SOURCES), &lock, &old, &new), ["data.shop"]);
        let moved = state(&SOURCES.replace("u-1", "u-2"));
        assert!(denied_in(&moved, &lock, &old, &new).is_empty());

        let engine = engine(&lock);
        assert_eq!(
            told(&update(&engine, &old, &new, &state(""))),
            [
                "error deny: the patch 'p': its source Namespace 'shop' is not known; add it to the state"
            ]
        );
    }
}

/// What a template makes of one source, as the value of `data.v`.
fn rendered(template: &str, source: Value) -> Result<Value, String> {
    let patch = json!({
        "patchTemplate": format!("data:\n  v: {template}"),
        "sourceObjectRefs": [from("ConfigMap", "source", "")],
    });
    let demand = compiled(&patching(&settings(), patch)).holds()[0].demand(&[&source])?;
    Ok(demand.body()["data"]["v"].clone())
}

#[test]
fn a_template_has_go_s_functions_and_never_writes_a_missing_value() {
    let source = || json!({"text": "a: b\nc", "list": [1, 2, 3], "coded": "aGk="});
    for (template, value) in [
        ("{{ (index . 0).text | toJson }}", json!("a: b\nc")),
        ("{{ slice (index . 0).list 1 | toJson }}", json!([2, 3])),
        ("{{ (index . 0).coded | b64dec | printf \"%s-%03d\" | len | lt 0 }}", json!(true)),
        ("{{ printf \"%s-%03d\" (b64enc \"hi\") 7 }}", json!("aGk=-007")),
        ("x{{ range (index . 0).list }}{{ if ne . 2 }}{{ . }}{{ end }}{{ end }}", json!("x13")),
        ("{{ or (index . 0).absent \"else\" }}", json!("else")),
    ] {
        assert_eq!(rendered(template, source()), Ok(value), "{template}");
    }
    for template in ["{{ (index . 0).absent }}", "{{ printf \"%s\" (index . 0).absent }}"] {
        assert_eq!(
            rendered(template, source()).unwrap_err(),
            "the template reads a field that its sources lack"
        );
    }
}

#[test]
fn a_runaway_template_meets_a_limit() {
    for (template, limit) in [
        ("{{ $x := \"ab\" }}{{ range 64 }}{{ $x = print $x $x }}{{ end }}", "256 MiB of text"),
        ("{{ range 9999 }}{{ $_ := printf \"%60000d\" 1 }}{{ end }}", "256 MiB of text"),
        ("{{ range 9999 }}{{ range 9999 }}{{ end }}{{ end }}", "turns of `range`"),
        ("{{ range 9999 }}{{ (index $ 0).text }}{{ end }}", "limit of 2 MiB"),
    ] {
        let error = rendered(template, json!({"text": "x".repeat(1000)})).unwrap_err();
        assert!(error.contains(limit), "{template}: {error}");
    }
}

#[test]
fn nothing_of_a_source_secret_is_shown() {
    let computed = |text: &str| {
        let sources = [from("Secret", "token", ".data.t")];
        patching(&settings(), json!({"patchExpression": text, "sourceObjectRefs": sources}))
    };
    let old = with(&settings(), "/data/mode", json!("aHVudGVyMg=="));
    let new = with(&old, "/data/mode", json!("aHVudGVyMg==!"));
    for (expression, said) in [
        ("{'data': {'mode': sources[0]}}", "holds this field (data.mode)"),
        ("{'data': {'mode': {}[sources[0]]}}", "a cause that could show a Secret"),
    ] {
        let engine = engine(&computed(expression));
        let decision = update(&engine, &old, &new, &state(SOURCES));
        let shown = format!("{} {:?}", response(&decision), decision.results());
        assert!(shown.contains(said) && !shown.contains("aHVudGVy"), "{shown}");
    }
}
