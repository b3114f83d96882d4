//! Converts between kube's objects and the engine's.

use celgate::Object;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::client::ApiError;
use crate::client::memory::MemoryBudget;

/// The deepest nesting that `serde_json` reads, and so the deepest that kube's client can get back
/// from the API server.
const MAX_BODY_DEPTH: usize = 127;

/// An object that rules cannot be given. The cache keeps this in the object's place, so that a
/// lookup fails rather than reports the object as missing.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("an object from the API server could not be read")]
pub(crate) struct UnreadableObject;

pub(super) type Converted = Result<Object, UnreadableObject>;

/// Converts an object from the API server into one that rules can read. Fails if it does not fit in
/// `budget`.
pub(super) fn to_object(
    object: DynamicObject,
    budget: &MemoryBudget,
) -> Result<Converted, ApiError> {
    let DynamicObject { types, metadata, mut data } = object;
    // Adding to `data` avoids the copy of it that serializing the whole object would make.
    let (Some(fields), Ok(metadata)) = (data.as_object_mut(), serde_json::to_value(metadata))
    else {
        return Ok(Err(UnreadableObject));
    };
    fields.insert("metadata".to_owned(), metadata);
    if let Some(types) = types {
        fields.insert("apiVersion".to_owned(), types.api_version.into());
        fields.insert("kind".to_owned(), types.kind.into());
    }
    Ok(Object::from_value_reserving(&data, |bytes| budget.reserve(bytes))?.ok_or(UnreadableObject))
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
            let converted = to_object(dynamic, &MemoryBudget::unlimited()).unwrap().unwrap();
            assert_eq!(json!(converted), json!(from_text));
        }
    }

    #[test]
    fn an_object_holds_its_memory_until_its_last_clone_is_dropped() {
        let budget = MemoryBudget::new(150_000);
        let large = json!({"metadata": {}, "data": {"key": "x".repeat(100_000)}});
        let convert = || to_object(serde_json::from_value(large.clone()).unwrap(), &budget);
        let clone = convert().unwrap().unwrap().clone();
        assert_eq!(convert().unwrap_err(), ApiError::OverBudget);
        drop(clone);
        assert_eq!(budget.used(), 0);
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
