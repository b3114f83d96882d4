//! ResourceLocks, offline.

#![allow(clippy::unwrap_used)]

mod loading;
mod patches;
mod repairs;
mod requests;
mod resources;

use celgate::lock::Lock;
use celgate::{Decision, Engine, Manifest, Request, State};
use serde_json::{Value, json};

use crate::support::{engine, manifest};

const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";

/// The lock `shop/held`, whose account is `locker`.
fn lock(mut spec: Value) -> String {
    spec["serviceAccountRef"] = json!({"name": "locker"});
    let metadata = json!({"name": "held", "namespace": "shop"});
    json!({"apiVersion": "celgate.dev/v1", "kind": "ResourceLock", "metadata": metadata, "spec": spec})
        .to_string()
}

fn holding(object: &Value, excluded: &[&str]) -> String {
    lock(json!({"resources": [{"object": object, "excludedPaths": excluded}]}))
}

/// A lock with the patch `p` on `target`, which has the fields of `patch`.
fn patching(target: &Value, mut patch: Value) -> String {
    patch["id"] = json!("p");
    patch["targetObjectRef"] =
        json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "name": "it"});
    lock(json!({"patches": [patch]}))
}

fn template(patch: Value) -> Value {
    json!({"patchTemplate": patch.to_string()})
}

fn typed(patch_type: &str, patch: Value) -> Value {
    json!({"patchType": patch_type, "patchTemplate": patch.to_string()})
}

/// The object `shop/it`.
fn object(api_version: &str, kind: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"]) = (json!(api_version), json!(kind));
    fields["metadata"]["name"] = json!("it");
    fields["metadata"]["namespace"] = json!("shop");
    fields
}

fn quota() -> Value {
    let hard = json!({"requests.cpu": "4", "requests.memory": "4Gi", "pods": 10});
    object("v1", "ResourceQuota", json!({"spec": {"hard": hard}}))
}

fn settings() -> Value {
    object("v1", "ConfigMap", json!({"data": {"mode": "1", "other": "x"}}))
}

fn deployment() -> Value {
    let app = json!({"name": "app", "image": "app:1", "env": [{"name": "A", "value": "1"}]});
    let pod = json!({"containers": [app, {"name": "proxy", "image": "proxy:1"}]});
    let spec = json!({"replicas": 2, "template": {"spec": pod}});
    object("apps/v1", "Deployment", json!({"spec": spec}))
}

const APP: &str = "/spec/template/spec/containers/0";

/// With the value at a JSON pointer set, or with null removed. `-` appends.
fn with(object: &Value, pointer: &str, value: Value) -> Value {
    let (mut changed, (parent, last)) = (object.clone(), pointer.rsplit_once('/').unwrap());
    match (changed.pointer_mut(parent).unwrap(), value) {
        (Value::Object(fields), Value::Null) => drop(fields.remove(last)),
        (Value::Array(items), Value::Null) => drop(items.remove(last.parse().unwrap())),
        (Value::Array(items), value) if last == "-" => items.push(value),
        (Value::Array(items), value) => items[last.parse::<usize>().unwrap()] = value,
        (parent, value) => parent[last] = value,
    }
    changed
}

fn as_manifest(object: &Value) -> Manifest {
    manifest(&object.to_string())
}

fn update<'e>(engine: &'e Engine, old: &Value, new: &Value, state: &State) -> Decision<'e> {
    engine.judge(&Request::new(&as_manifest(new)).replacing(&as_manifest(old)), state).unwrap()
}

/// The fields for which the update is denied.
#[track_caller]
fn denied(lock: &str, old: &Value, new: &Value) -> Vec<String> {
    denied_in(&State::default(), lock, old, new)
}

#[track_caller]
fn denied_in(state: &State, lock: &str, old: &Value, new: &Value) -> Vec<String> {
    let engine = engine(lock);
    let decision = update(&engine, old, new, state);
    let [result] = decision.results() else { unreachable!("{decision:?}") };
    assert_eq!(decision.allowed(), result.fields().is_empty(), "{result:?}");
    result.fields().iter().map(|field| field.path.clone()).collect()
}

/// For each change to `old`, the one field for which it is denied, or "".
#[track_caller]
fn assert_changes<const N: usize>(lock: &str, old: &Value, changes: [(&str, Value, &str); N]) {
    for (pointer, value, field) in changes {
        let new = with(old, pointer, value.clone());
        assert_eq!(denied(lock, old, &new).join(" "), field, "{pointer} = {value}");
    }
}

fn compiled(lock: &str) -> Lock {
    Lock::compile(&manifest(lock)).0.unwrap()
}
