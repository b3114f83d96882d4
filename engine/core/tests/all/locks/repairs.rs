//! What the controller is given to send, and which locks conflict.

use std::sync::Arc;

use celgate::lock::{Demand, Repair};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{
    APP, JSON_PATCH, compiled, deployment, holding, object, patching, quota, settings, template,
    typed, with,
};

fn demand(lock: &str) -> Arc<Demand> {
    compiled(lock).holds()[0].demand(&[]).unwrap()
}

/// The object after each of the repairs on offer, which must all undo its drift.
#[track_caller]
fn repaired(lock: &str, object: &Value) -> Vec<Value> {
    let demand = demand(lock);
    let apply = |repair| {
        let (Repair::Merge(patch), mut object) = (repair, object.clone()) else { unreachable!() };
        json_patch::merge(&mut object, &patch);
        assert_eq!(demand.drifted(&object), [""; 0], "{object}");
        object
    };
    demand.repairs(object).unwrap().into_iter().map(apply).collect()
}

#[test]
fn a_repair_leaves_alone_what_is_excluded_or_not_stated() {
    let lock = holding(&deployment(), &[".spec.template.spec.containers[*].image"]);
    let mut free = with(&deployment(), "/spec/replicas", json!(9));
    free = with(&free, &format!("{APP}/image"), json!("app:2"));
    free = with(&free, &format!("{APP}/workingDir"), json!("/srv"));
    let mut drifted = with(&free, &format!("{APP}/env/0"), json!({"name": "A", "valueFrom": {}}));
    let containers = drifted.pointer_mut("/spec/template/spec/containers").unwrap();
    containers.as_array_mut().unwrap().insert(1, json!({"name": "intruder"}));
    containers.as_array_mut().unwrap().reverse();
    assert_eq!(repaired(&lock, &drifted)[0], free);
}

#[test]
fn a_second_repair_clears_the_fields_that_may_rule_the_first_out() {
    let written = with(&deployment(), "/spec/strategy", json!({"type": "Recreate"}));
    let drifted =
        with(&written, "/spec/strategy", json!({"type": "RollingUpdate", "rollingUpdate": {}}));
    let both = repaired(&holding(&written, &[]), &drifted);
    assert_eq!(both[0]["spec"]["strategy"], json!({"type": "Recreate", "rollingUpdate": {}}));
    assert_eq!(both[1], written);
}

#[test]
fn a_json_patch_does_its_work_once_and_makes_what_it_needs() {
    let operations = json!([
        {"op": "add", "path": "/metadata/labels", "value": {}},
        {"op": "add", "path": "/metadata/labels/a", "value": "b"},
        {"op": "add", "path": "/metadata/finalizers/-", "value": "a/b"},
        {"op": "replace", "path": "/data/9000", "value": "x"},
        {"op": "move", "from": "/data/other", "path": "/data/moved"},
    ]);
    let lock = patching(&settings(), typed(JSON_PATCH, operations));
    let once = repaired(&lock, &with(&settings(), "/metadata/labels", json!({"c": "d"}))).remove(0);
    assert_eq!(once["data"], json!({"mode": "1", "9000": "x", "moved": "x"}));
    assert_eq!(once["metadata"]["labels"], json!({"a": "b", "c": "d"}));
    assert_eq!(once["metadata"]["finalizers"], json!(["a/b"]));
    assert_eq!(repaired(&lock, &once), [once]);

    let tested = |operation: Value| {
        let test = json!({"op": "test", "path": format!("{APP}/name"), "value": "app"});
        patching(&deployment(), typed(JSON_PATCH, json!([test, operation])))
    };
    let without = repaired(&tested(json!({"op": "remove", "path": APP})), &deployment()).remove(0);
    assert_eq!(without, with(&deployment(), APP, Value::Null));
    let retag = tested(json!({"op": "replace", "path": format!("{APP}/image"), "value": "app:2"}));
    assert_eq!(
        demand(&retag).repairs(&without).err().unwrap(),
        "operation 0 of the JSON patch fails"
    );
}

#[test]
fn a_strategic_patch_on_a_custom_resource_is_sent_as_a_merge_patch() {
    let widget =
        object("example.com/v1", "Widget", json!({"spec": {"a": [1], "b": 1, "c": {"d": 1}}}));
    let patch = template(json!({"spec": {"a": [2], "c": {"$patch": "delete"}}}));
    assert_eq!(repaired(&patching(&widget, patch), &widget)[0]["spec"], json!({"a": [2], "b": 1}));
}

#[test]
fn two_demands_conflict_only_where_no_object_could_meet_both() {
    let whole = demand(&holding(&quota(), &[".spec.hard.pods"]));
    for (hard, fields) in [
        (json!({"requests.cpu": "4000m", "pods": 1, "services": 1}), ""),
        (json!({"requests.cpu": "5"}), "spec.hard['requests.cpu']"),
        (json!({"requests.cpu": null}), "spec.hard['requests.cpu']"),
    ] {
        let patch = demand(&patching(&quota(), template(json!({"spec": {"hard": hard}}))));
        assert_eq!(whole.conflicts(&patch, &quota()).join(" "), fields);
        assert_eq!(patch.conflicts(&whole, &quota()).join(" "), fields);
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![(0..3).prop_map(Value::from), "[ab]?".prop_map(Value::from)];
    scalar.prop_recursive(4, 24, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("a|b|name", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_drift_is_undone_by_one_repair(written in any_json(), found in any_json()) {
        let [written, found] =
            [written, found].map(|spec| object("example.com/v1", "Widget", json!({"spec": spec})));
        let lock = holding(&written, &[]);
        prop_assert!(demand(&lock).drifted(&written).is_empty());
        for once in repaired(&lock, &found) {
            prop_assert_eq!(repaired(&lock, &once), [once]);
        }
    }
}
