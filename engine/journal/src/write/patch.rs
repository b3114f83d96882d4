//! Redacts a patch. A value shows what it is only by its place, so the mutated object is redacted,
//! and each operation takes its value from that.

use celgate::Decision;
use celgate_cel::{Arena, Map, REDACTED, Value, json};
use serde_json::Value as Json;

use super::Settings;
use super::redact::Redactor;
use crate::format::{ChangedField, MutationRecord};

const MANAGED_FIELDS: &str = "managedFields";

pub(super) struct PendingMutation {
    patch: Option<String>,
    /// Whether a policy wrote a Secret's data to a place that may look like any other.
    reveals_secret: bool,
    changes: Vec<ChangedField>,
}

impl PendingMutation {
    pub(super) fn of(decision: &Decision<'_>) -> PendingMutation {
        PendingMutation {
            patch: decision.patch().filter(|_| decision.allowed()).map(str::to_owned),
            reveals_secret: decision.patch_reveals_secret(),
            changes: ChangedField::all(decision),
        }
    }

    pub(super) fn estimated_bytes(&self) -> usize {
        let changes =
            self.changes.iter().map(|it| size_of_val(it) + it.policy.len() + it.path.len());
        self.patch.as_ref().map_or(0, String::len) + changes.sum::<usize>()
    }

    /// `None` if the object is too large.
    pub(super) fn encode(self, request: Value<'_>, settings: &Settings) -> Option<MutationRecord> {
        let Some(text) = &self.patch else { return Some(MutationRecord::default()) };
        let arena = Arena::new();
        let request = json::to_string(patched_part(request, text, &arena)?, usize::MAX)?;
        let mut request: Json = serde_json::from_str(&request).ok()?;
        let operations: json_patch::Patch = serde_json::from_str(text).ok()?;
        json_patch::patch_unsafe(request.get_mut("object")?, &operations).ok()?;
        let mutated = request.to_string();
        let redacted = Redactor::new(settings).request(json::parse(&mutated, &arena).ok()?)?;
        let redacted: Json = serde_json::from_str(redacted.value.get()).ok()?;

        let mut patch: Vec<Json> = serde_json::from_str(text).ok()?;
        for operation in &mut patch {
            let path = operation["path"].as_str()?.to_owned();
            if let Some(value) = operation.get_mut("value") {
                let is_at_path =
                    !self.reveals_secret && request["object"].pointer(&path) == Some(value);
                let safe = redacted["object"].pointer(&path).filter(|_| is_at_path);
                *value = safe.cloned().unwrap_or(REDACTED.into());
            }
        }
        // A Secret's data may be a key too, and so a part of a path.
        if self.reveals_secret {
            patch.retain(|it| it["path"].as_str().is_some_and(|path| self.is_in_changes(path)));
        }
        Some(MutationRecord { patch, changes: self.changes })
    }

    /// Whether the last key of `pointer` is in the path of a change. Those are scrubbed.
    fn is_in_changes(&self, pointer: &str) -> bool {
        let key =
            pointer.rsplit('/').next().unwrap_or_default().replace("~1", "/").replace("~0", "~");
        self.changes.iter().any(|change| change.path.contains(&key))
    }
}

/// What it takes of `request` to apply `patch` and redact the result. `managedFields` is often half
/// of an object, and a patch is a diff, which names each field that it changes.
fn patched_part<'a>(request: Value<'a>, patch: &str, arena: &'a Arena) -> Option<Value<'a>> {
    let mut object = request.field("object")?;
    if let Some(metadata) = object.field("metadata").and_then(Value::as_map)
        && !patch.contains(MANAGED_FIELDS)
    {
        let is_kept = |entry: &&(Value<'_>, _)| entry.0.as_str() != Some(MANAGED_FIELDS);
        let kept = Vec::from_iter(metadata.entries().iter().filter(is_kept).copied());
        let metadata = [(Value::String("metadata"), Value::Map(Map::new(arena, &kept)))];
        object = Value::Map(Map::new(arena, &[object.as_map()?.entries(), &metadata].concat()));
    }
    let resource = request.field("resource").unwrap_or(Value::Null);
    Some(Value::Map(Map::of_fields(arena, [("resource", resource), ("object", object)])))
}
