//! Mutating policies for Pods.

use serde_json::{Value, json};

/// A JSON patch if `expression` is a list, and otherwise an apply configuration.
pub(crate) fn mutation(expression: &str) -> Value {
    match expression.starts_with('[') {
        true => json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}),
        false => {
            json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
        }
    }
}

pub(crate) fn mutating_policy(name: &str, expression: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]});
    let spec =
        json!({"matchConstraints": {"resourceRules": [rule]}, "mutations": [mutation(expression)]});
    json!({"apiVersion": "celgate.dev/v1", "kind": "MutatingPolicy", "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn labelling(name: &str, key: &str, value: &str) -> Value {
    mutating_policy(
        name,
        &format!("Object{{metadata: Object.metadata{{labels: {{'{key}': {value}}}}}}}"),
    )
}

/// Adds a container with the variable `TOKEN`.
pub(crate) fn injecting(container: &str, image: &str) -> Value {
    let fields = format!(
        "name: '{container}', image: '{image}', env: [Object.spec.containers.env{{name: 'TOKEN', value: 'hunter2'}}]"
    );
    mutating_policy(
        "sidecar",
        &format!("Object{{spec: Object.spec{{containers: [Object.spec.containers{{{fields}}}]}}}}"),
    )
}
