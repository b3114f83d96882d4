//! Converts between kube's objects and the engine's.

use celgate::Object;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::Value;

/// The deepest nesting that `serde_json` reads, and so the deepest that kube's client can get back
/// from the API server.
const MAX_BODY_DEPTH: usize = 127;

/// An object that rules cannot be given. The cache keeps this in the object's place, so that a
/// lookup fails rather than reports the object as missing.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("an object from the API server could not be read")]
pub(crate) struct UnreadableObject;

/// Converts an object from the API server into one that rules can read.
pub(super) fn to_object(object: DynamicObject) -> Result<Object, UnreadableObject> {
    let DynamicObject { types, metadata, data } = object;
    let types = types
        .into_iter()
        .flat_map(|types| [("apiVersion", types.api_version), ("kind", types.kind)]);
    let metadata = serde_json::to_value(metadata).map_err(|_| UnreadableObject)?;
    let Value::Object(data) = data else { return Err(UnreadableObject) };
    // Chaining the fields avoids the copy of `data` that serializing the whole object would make.
    let fields = types
        .map(|(key, text)| (key.to_owned(), Value::String(text)))
        .chain([("metadata".to_owned(), metadata)])
        .chain(data);
    Object::deserialize(MapDeserializer::new(fields)).map_err(|_| UnreadableObject)
}

/// Converts a rule's object into the body of a request. `None` if the object nests too deep.
pub(super) fn to_body(object: &Object) -> Option<Value> {
    serde_json::to_value(object).ok().filter(|body| depth(body) <= MAX_BODY_DEPTH)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_converts_as_its_json_text_would() {
        let bare = json!({"apiVersion": "v1", "kind": "X", "metadata": {"generation": 2}});
        let mut full = bare.clone();
        full["data"] = json!({"n": [1, -1, 1.0, u64::MAX], "s": "é\n", "z": null});
        for object in [bare, full] {
            let dynamic: DynamicObject = serde_json::from_value(object).unwrap();
            let from_text = Object::from_json(&serde_json::to_string(&dynamic).unwrap()).unwrap();
            assert_eq!(to_object(dynamic).unwrap().to_json(), from_text.to_json());
        }
    }

    #[test]
    fn a_body_may_nest_as_deep_as_serde_json_reads() {
        for depth in [MAX_BODY_DEPTH, MAX_BODY_DEPTH + 1, 512] {
            let text = "[".repeat(depth) + &"]".repeat(depth);
            let body = to_body(&Object::from_json(&text).unwrap());
            assert_eq!(body.is_some(), depth == MAX_BODY_DEPTH);
            assert_eq!(body, serde_json::from_str(&text).ok());
        }
    }
}
