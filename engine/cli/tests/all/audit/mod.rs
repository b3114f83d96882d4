//! `celgate audit` against a mock, which can fail in ways that a real API server seldom does.

#![allow(clippy::unwrap_used, clippy::panic)]

mod controllers;
mod failures;
mod reporting;
mod server;

use serde_json::{Value, json};

/// A policy that matches the creation of one core resource. `more` is merged into its `spec`.
fn policy(name: &str, resource: &str, expression: &str, more: Value) -> String {
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource],
    });
    let mut spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": expression, "message": format!("{name} objects")}],
    });
    spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    let policy = json!({"apiVersion": "celgate.dev/v1", "kind": "ValidatingPolicy", "metadata": {"name": name}, "spec": spec});
    format!("---\n{policy}\n")
}

fn no_host_pid() -> String {
    policy("no-host-pid", "pods", "!object.spec.?hostPID.orValue(false)", Value::Null)
}

/// `place` is `NAMESPACE/NAME`, or `/NAME`.
fn object(api_version: &str, kind: &str, place: &str, mut fields: Value) -> Value {
    let (namespace, name) = place.split_once('/').unwrap();
    (fields["apiVersion"], fields["kind"]) = (json!(api_version), json!(kind));
    fields["metadata"] = json!({"name": name, "uid": format!("uid-of-{name}")});
    if !namespace.is_empty() {
        fields["metadata"]["namespace"] = json!(namespace);
    }
    fields
}

fn pod_spec(host_pid: bool) -> Value {
    json!({"hostPID": host_pid, "containers": [{"name": "app", "image": "app:1"}]})
}

fn pod(place: &str, host_pid: bool) -> Value {
    object("v1", "Pod", place, json!({"spec": pod_spec(host_pid)}))
}

/// Such as `Pod web`, or `Deployment web (2 Pod)`, for each result with this outcome.
fn named(report: &Value, outcome: &str) -> Vec<String> {
    let name = |result: &Value| {
        let resource = &result["resource"];
        let owned = &result["owned"];
        let name = format!("{} {}", resource["kind"], resource["name"]);
        let owned = owned.as_object().map(|_| format!(" ({} {})", owned["count"], owned["kind"]));
        (name + &owned.unwrap_or_default()).replace('"', "")
    };
    let results = report["results"].as_array().unwrap().iter();
    results.filter(|result| result["outcome"] == outcome).map(name).collect()
}

/// What the coverage says of one resource.
fn covered<'r>(report: &'r Value, resource: &str) -> &'r Value {
    let mut resources = report["coverage"]["resources"].as_array().unwrap().iter();
    resources.find(|listed| listed["resource"] == resource).unwrap()
}
