//! Mutating policies, of every format.

#![allow(clippy::unwrap_used)]

mod formats;
mod limits;
mod order;
mod properties;
mod updates;
mod verdict;

use celgate::{Manifest, Request, State};
use serde_json::{Value, json};

use crate::support::*;

fn apply(expression: &str) -> Value {
    json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
}

fn patch(expression: &str) -> Value {
    json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}})
}

fn label(key: &str, value: &str) -> Value {
    apply(&format!("Object{{metadata: Object.metadata{{labels: {{'{key}': {value}}}}}}}"))
}

/// A policy of our own. `fields` are the rest of its `spec`.
fn mutating(name: &str, fields: &str, mutations: &[Value]) -> String {
    document(
        "celgate.dev/v1",
        "MutatingPolicy",
        name,
        &format!("{fields}, mutations: {}", json!(mutations)),
    )
}

/// A MutatingAdmissionPolicy for Pods, with its binding.
fn in_api_server(name: &str, mutations: &[Value]) -> String {
    let version = "admissionregistration.k8s.io/v1";
    let spec = format!("{PODS}, reinvocationPolicy: Never, mutations: {}", json!(mutations));
    document(version, "MutatingAdmissionPolicy", name, &spec)
        + &document(version, "MutatingAdmissionPolicyBinding", name, &format!("policyName: {name}"))
}

fn cluster_policy(mutate: &str) -> String {
    let rule =
        format!("{{name: r, match: {{any: [{{resources: {{kinds: [Pod]}}}}]}}, mutate: {mutate}}}");
    document("kyverno.io/v1", "ClusterPolicy", "classic", &format!("rules: [{rule}]"))
}

fn to_json(manifest: &Manifest) -> Value {
    json!(manifest.as_serializable().unwrap())
}

/// The object as `celgate mutate` prints it.
#[track_caller]
fn mutated(policies: &str, object: &Manifest) -> Value {
    let engine = engine(policies);
    let decision = engine.mutate(&Request::new(object), &State::default()).unwrap();
    assert!(decision.results().iter().all(|it| !it.is_violation()), "{:?}", told(&decision));
    to_json(decision.mutated().unwrap_or(object))
}

/// The webhook's patch for a [`review`].
#[track_caller]
fn patch_for(policies: &str, changes: Value) -> Value {
    let engine = engine(policies);
    let decision = engine.review_mutating(&review(changes), &State::default()).unwrap();
    assert!(decision.allowed(), "{:?}", told(&decision));
    serde_json::from_str(decision.patch().unwrap_or("[]")).unwrap()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}
