//! CustomResourceDefinitions of our own kinds.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::formats::celgate::spec::PluginDocumentSpec;
use crate::formats::common::spec::exception::ExceptionSpec;
use crate::formats::common::spec::mutating::MutatingPolicySpec;
use crate::formats::common::spec::validating::PolicySpec;
use crate::formats::lock::spec::LockSpec;
use crate::formats::{Kind, celgate, lock};

/// The CustomResourceDefinitions of `celgate.dev/v1`, as YAML documents.
pub fn custom_resource_definitions() -> String {
    let all = [
        policy_definition(),
        definition::<MutatingPolicySpec>(&celgate::MUTATING_POLICY),
        definition::<ExceptionSpec>(&celgate::EXCEPTION),
        plugin_definition(),
        lock_definition(),
    ];
    all.iter().map(|definition| format!("---\n{}\n", yaml_lines(definition).join("\n"))).collect()
}

fn definition<Spec: JsonSchema>(kind: &Kind) -> Value {
    let Kind { group, name, plural, namespaced, .. } = *kind;
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let spec = structural(settings.into_generator().into_root_schema_for::<Spec>().as_value());
    let schema = json!({
        "type": "object",
        "description": spec["description"],
        "required": ["spec"],
        "properties": {"spec": spec, "status": status()},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            // Deleting a definition deletes every object of its kind.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": group,
            "names": {"kind": name, "plural": plural, "categories": ["celgate"]},
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns(),
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

/// A policy's status also says what it does, and what it finds.
fn policy_definition() -> Value {
    let mut definition = definition::<PolicySpec>(&celgate::POLICY);
    let version = &mut definition["spec"]["versions"][0];
    let fields = [
        ("Action", "action", "string", "What its failures lead to."),
        (
            "Violations",
            "violations",
            "integer",
            "Its failures and errors at the last scheduled audit.",
        ),
    ];
    for (_, field, of_type, description) in fields {
        version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"][field] =
            json!({"type": of_type, "description": description});
    }
    if let Some(columns) = version["additionalPrinterColumns"].as_array_mut() {
        let column = |(name, field, of_type, _)| json!({"name": name, "type": of_type, "jsonPath": format!(".status.{field}")});
        columns.splice(2..2, fields.map(column));
    }
    definition
}

/// A plugin's status also says which module runs.
fn plugin_definition() -> Value {
    let mut definition = definition::<PluginDocumentSpec>(&celgate::PLUGIN);
    let version = &mut definition["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["sha256"] =
        json!({"type": "string", "description": "The digest of the module that is running."});
    if let Some(columns) = version["additionalPrinterColumns"].as_array_mut() {
        columns
            .insert(2, json!({"name": "SHA256", "type": "string", "jsonPath": ".status.sha256"}));
    }
    definition
}

/// A lock has a second condition, from the webhook, and one for each resource and patch.
fn lock_definition() -> Value {
    let mut definition = definition::<LockSpec>(&lock::LOCK);
    let version = &mut definition["spec"]["versions"][0];
    let status = &mut version["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
    let text = json!({"type": "string"});
    let proof = "What the controller tells the webhook, sealed with a key that only they hold.";
    let entry = json!({
        "type": "object",
        "properties": {
            "id": text,
            "apiVersion": text,
            "kind": text,
            "namespace": text,
            "name": text,
            "conditions": status["conditions"],
            "proof": {"type": "string", "description": proof},
        },
    });
    for list in ["resources", "patches"] {
        status[list] = json!({"type": "array", "items": entry});
    }
    let preventing = ".status.conditions[?(@.type==\"Preventing\")].reason";
    let more = [("Preventing", preventing), ("Account", ".spec.serviceAccountRef.name")];
    if let Some(columns) = version["additionalPrinterColumns"].as_array_mut() {
        let column = |(name, path)| json!({"name": name, "type": "string", "jsonPath": path});
        columns.splice(2..2, more.map(column));
    }
    definition
}

fn columns() -> Value {
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    json!([
        {"name": "Ready", "type": "string", "jsonPath": ready("status")},
        {"name": "Reason", "type": "string", "jsonPath": ready("reason")},
        {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1},
    ])
}

fn status() -> Value {
    let text = json!({"type": "string"});
    let generation = json!({"type": "integer", "format": "int64"});
    let condition = json!({
        "type": "object",
        "required": ["type", "status"],
        "properties": {
            "type": text,
            "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
            "reason": text,
            "message": text,
            "observedGeneration": generation,
            "lastTransitionTime": {"type": "string", "format": "date-time"},
        },
    });
    json!({
        "type": "object",
        "description": "Written by celgate.",
        "properties": {
            "observedGeneration": generation,
            "conditions": {
                "type": "array",
                "items": condition,
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["type"],
            },
        },
    })
}

/// The part of a JSON Schema that Kubernetes takes. Defaults are left out, since the API server
/// would write them into objects, and so is null, which it then reads as an absent field.
fn structural(schema: &Value) -> Value {
    let mut kept = Map::new();
    if let Some(description) = schema["description"].as_str() {
        kept.insert("description".into(), description.replace('\n', " ").into());
    }
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |all| all);
    let types = Vec::from_iter(types.iter().filter_map(Value::as_str).filter(|&it| it != "null"));
    if let [only] = types[..] {
        kept.insert("type".into(), only.into());
    }
    if let Some(choices) = schema["enum"].as_array() {
        kept.insert("enum".into(), choices.iter().filter(|it| !it.is_null()).cloned().collect());
    }
    let (key, inner) = match (&types[..], schema["properties"].as_object()) {
        (["object"], Some(fields)) => {
            kept.extend(schema.get("required").map(|names| ("required".into(), names.clone())));
            let fields = fields.iter().map(|(name, field)| (name.clone(), structural(field)));
            ("properties", Value::Object(fields.collect()))
        }
        (["object"], None) if schema["additionalProperties"].is_object() => {
            ("additionalProperties", structural(&schema["additionalProperties"]))
        }
        (["array"], _) => ("items", structural(&schema["items"])),
        (["string" | "integer" | "number" | "boolean"], _) => return kept.into(),
        _ => ("x-kubernetes-preserve-unknown-fields", true.into()),
    };
    kept.insert(key.into(), inner);
    kept.into()
}

/// Block style for maps and lists of maps. All else is JSON, which is YAML too.
fn yaml_lines(value: &Value) -> Vec<String> {
    let is_block = |value: &Value| value.as_object().is_some_and(|map| !map.is_empty());
    let mut lines = Vec::new();
    for (key, value) in value.as_object().into_iter().flatten() {
        match value {
            Value::Array(items) if !items.is_empty() && items.iter().all(is_block) => {
                lines.push(format!("{key}:"));
                for (index, line) in items.iter().flat_map(|it| (0..).zip(yaml_lines(it))) {
                    lines.push(format!("{} {line}", if index == 0 { '-' } else { ' ' }));
                }
            }
            map if is_block(map) => {
                lines.push(format!("{key}:"));
                lines.extend(yaml_lines(map).iter().map(|line| format!("  {line}")));
            }
            other => lines.push(format!("{key}: {other}")),
        }
    }
    lines
}
