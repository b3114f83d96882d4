//! Reads what a policy guards from a document that cannot be decoded.
//!
//! Such a policy can be stored in a cluster, and dropping it would admit what it denies. So its scope
//! is read leniently, and it is an error for those requests under its own `failurePolicy`. What
//! cannot be read widens the scope, except that a rule must name its resources.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::CompileContext;
use super::spec::matching::{LabelRequirement, ResourceRule};
use crate::document::{Manifest, Node};
use crate::lookup::Object;
use crate::policy::{Dialect, Policy};

/// Compiles a document, or else only its scope.
pub(crate) fn compile_or_scope(
    context: &mut CompileContext<'_>,
    dialect: &Dialect,
    compile: impl Fn(&mut CompileContext<'_>) -> Option<Policy>,
) -> Vec<Policy> {
    let policy = compile(context).or_else(|| {
        compile(&mut CompileContext::new(&scope_only(context.manifest, dialect)?, &mut Vec::new()))
    });
    Vec::from_iter(policy)
}

fn scope_only(policy: &Manifest, dialect: &Dialect) -> Option<Manifest> {
    let written = &policy.node().to_json()["spec"];
    let mut spec = json!({
        "matchConstraints": match_constraints(&written["matchConstraints"]),
        "failurePolicy": one_of(&written["failurePolicy"], &["Ignore"]).unwrap_or("Fail"),
    });
    // In a format with bindings, they have the actions.
    if !dialect.needs_binding {
        let evaluation = &written["evaluation"];
        let actions = strings(&written["validationActions"]).into_iter();
        let action = |written| one_of(&json!(written), &["Warn", "Audit"]).unwrap_or("Deny");
        if dialect.mutation.is_none() {
            spec["validationActions"] = actions.map(action).collect();
        }
        spec["evaluation"] = json!({
            "mode": one_of(&evaluation["mode"], &["JSON"]),
            "admission": {"enabled": evaluation["admission"]["enabled"].as_bool()},
        });
        let controllers = &written["autogen"]["podControllers"]["controllers"];
        let controllers = controllers.is_array().then(|| strings(controllers));
        spec["autogen"] = json!({"podControllers": {"controllers": controllers}});
    }
    let document = json!({
        "apiVersion": policy.api_version(),
        "kind": policy.kind(),
        "metadata": {"name": policy.name(), "namespace": policy.namespace()},
        "spec": spec,
    });
    let content = Node::from_value(Object::deserialize(document).ok()?.value()).content;
    Some(policy.with_node(Node { position: policy.node().position, content }))
}

fn match_constraints(written: &Value) -> Value {
    // An exclusion that is not understood in full may be narrower than it looks.
    let excluded = items(&written["excludeResourceRules"])
        .filter(|rule| ResourceRule::deserialize(*rule).is_ok());
    json!({
        "resourceRules": Vec::from_iter(items(&written["resourceRules"]).map(resource_rule)),
        "excludeResourceRules": Vec::from_iter(excluded),
        "namespaceSelector": selector(&written["namespaceSelector"]),
        "objectSelector": selector(&written["objectSelector"]),
        "matchPolicy": one_of(&written["matchPolicy"], &["Exact"]),
    })
}

fn resource_rule(written: &Value) -> Value {
    let or_all = |listed: Vec<&str>| if listed.is_empty() { json!(["*"]) } else { json!(listed) };
    let operation = |written: &str| {
        ["CREATE", "UPDATE", "DELETE", "CONNECT"]
            .into_iter()
            .find(|it| it.eq_ignore_ascii_case(written))
    };
    let operations = strings(&written["operations"]).into_iter().map(operation);
    json!({
        "apiGroups": or_all(strings(&written["apiGroups"])),
        "apiVersions": or_all(strings(&written["apiVersions"])),
        "operations": or_all(operations.collect::<Option<_>>().unwrap_or_default()),
        "resources": strings(&written["resources"]),
        "resourceNames": strings(&written["resourceNames"]),
        "scope": one_of(&written["scope"], &["Cluster", "Namespaced"]),
    })
}

fn selector(written: &Value) -> Value {
    let labels = written["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.filter(|(_, value)| value.is_string());
    let expressions =
        items(&written["matchExpressions"]).filter(|it| LabelRequirement::deserialize(*it).is_ok());
    json!({
        "matchLabels": Map::from_iter(labels.map(|(key, value)| (key.clone(), value.clone()))),
        "matchExpressions": Vec::from_iter(expressions),
    })
}

/// A list's items. Any other value but null counts as one item.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    let items = list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice);
    items.iter().filter(|item| !item.is_null())
}

fn strings(list: &Value) -> Vec<&str> {
    items(list).filter_map(Value::as_str).collect()
}

fn one_of(written: &Value, known: &[&'static str]) -> Option<&'static str> {
    known.iter().copied().find(|known| written == known)
}
