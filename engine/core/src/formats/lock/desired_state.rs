//! The state that a lock requires of an object, and the patches that bring the object back to it.

use std::collections::HashMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate_cel::{Path, Segment};
use serde_json::{Value, json};

use super::Reference;
use crate::patch::{
    Drift, Expected, JsonPatch, JsonPath, PatchError, PatchType, RestoreContext, Siblings,
    merge_patch_between,
};
use crate::schema::FieldSchema;

const ALWAYS_EXCLUDED: [&str; 5] = ["apiVersion", "kind", "metadata", "status", "spec.replicas"];

/// Metadata that the API server sets itself, and refuses or ignores in a new object.
const STORED_METADATA: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// What one locked resource, or one computed patch, requires of its target.
pub struct DesiredState {
    body: Value,
    schema: FieldSchema,
    form: Form,
}

enum Form {
    Object(Expected),
    Patch(PatchType, Expected),
    JsonPatch(JsonPatch),
}

/// A patch to send to the API server.
#[derive(PartialEq)]
#[allow(missing_docs, reason = "Kubernetes' own types of patch")]
pub enum Repair {
    Merge(Value),
    Strategic(Value),
    Apply(Value),
}

impl DesiredState {
    pub(crate) fn of_object(
        target: &Reference,
        mut body: Value,
        excluded: &[JsonPath],
    ) -> DesiredState {
        let schema = FieldSchema::of_kind(&target.api_version, &target.kind);
        let stored = as_stored(target, &body);
        let mut expected = Expected::of_value(&stored, schema);
        let listed = excluded.iter().flat_map(|it| [it.excluded(&body), it.excluded(&stored)]);
        for mut path in listed.flatten().chain(ALWAYS_EXCLUDED.map(Path::of_keys)) {
            if let Some(Segment::Key(first)) = path.0.first_mut()
                && first == "stringData"
                && target.is_secret()
            {
                "data".clone_into(first);
            }
            expected.exclude(&path.0, Some(&stored));
        }
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            metadata.retain(|key, _| !STORED_METADATA.contains(&key.as_str()));
        }
        DesiredState { body, schema, form: Form::Object(expected) }
    }

    pub(crate) fn of_patch(
        target: &Reference,
        patch_type: PatchType,
        body: Value,
    ) -> Result<DesiredState, PatchError> {
        let schema = FieldSchema::of_kind(&target.api_version, &target.kind);
        if patch_type == PatchType::Json {
            let form = Form::JsonPatch(JsonPatch::parse(&body, schema)?);
            return Ok(DesiredState { body, schema, form });
        } else if body.is_array() {
            return Err(PatchError::UnexpectedList);
        } else if !body.is_object() || !(body["metadata"].is_object() || body["metadata"].is_null())
        {
            return Err(PatchError::NotAMap);
        }
        let mut expected = Expected::of_patch(&as_stored(target, &body), schema, patch_type)?;
        if !matches!(expected, Expected::Fields(..)) {
            return Err(PatchError::DeletesTarget);
        }
        expected.exclude(&Path::of_keys("apiVersion").0, None);
        Ok(DesiredState { body, schema, form: Form::Patch(patch_type, expected) })
    }

    /// The object to create, or the patch.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The paths of the fields at which `object` differs from the desired state.
    pub fn drifted(&self, object: &Value) -> Vec<String> {
        paths(self.drift(object))
    }

    /// The patches that undo the drift of `object`. If the API server finds one invalid, try the
    /// next. Send each on the condition that the object has not changed.
    pub fn repair_patches(&self, object: &Value) -> Result<Vec<Repair>, PatchError> {
        let mut body = self.body.clone();
        let mut all = match self.form {
            Form::Patch(PatchType::Merge, _) => vec![Repair::Merge(body)],
            // The API server takes no strategic patch for a custom resource.
            Form::Patch(PatchType::Strategic, _) if self.schema.is_known() => {
                vec![Repair::Strategic(body)]
            }
            Form::Patch(PatchType::Apply, _) => {
                body["apiVersion"] = object["apiVersion"].clone();
                body["kind"] = object["kind"].clone();
                body["metadata"]["name"] = object["metadata"]["name"].clone();
                vec![Repair::Apply(body)]
            }
            _ => vec![Repair::Merge(merge_patch_between(
                object,
                &self.restored(object, Siblings::Keep)?,
            ))],
        };
        if let Form::Object(_) = self.form {
            all.push(Repair::Merge(merge_patch_between(
                object,
                &self.restored(object, Siblings::Clear)?,
            )));
            all.dedup();
        }
        Ok(all)
    }

    /// The paths of the fields of `object` that would drift from `self` if `other` were restored.
    pub fn conflicts(&self, other: &DesiredState, object: &Value) -> Vec<String> {
        let ours = self.restored(object, Siblings::Keep).unwrap_or_else(|_| object.clone());
        let theirs = other.restored(&ours, Siblings::Keep);
        theirs.map_or(Vec::new(), |theirs| paths(self.added_drift(&ours, &theirs)))
    }

    /// The drift of `new` that `old` did not already have.
    pub(super) fn added_drift(&self, old: &Value, new: &Value) -> Vec<Drift> {
        let mut before: HashMap<Path, Vec<Drift>> = HashMap::new();
        for drift in self.drift(old) {
            before.entry(drift.path.clone()).or_default().push(drift);
        }
        let mut drift = self.drift(new);
        drift.retain(|it| before.get(&it.path).is_none_or(|before| !before.contains(it)));
        drift.sort_by(|left, right| left.path.cmp(&right.path));
        drift.dedup_by(|left, right| left.path == right.path);
        drift
    }

    pub(super) fn may_set_replicas(&self) -> bool {
        match &self.form {
            Form::Object(_) => false,
            Form::Patch(..) => self.body["spec"].get("replicas").is_some(),
            Form::JsonPatch(_) => self.body.to_string().contains("replicas"),
        }
    }

    fn drift(&self, object: &Value) -> Vec<Drift> {
        match &self.form {
            Form::Object(expected) | Form::Patch(_, expected) => {
                expected.drift(self.schema, Some(object), &Path::default())
            }
            Form::JsonPatch(operations) => operations.apply(self.schema, object).drift,
        }
    }

    fn restored(&self, object: &Value, siblings: Siblings) -> Result<Value, PatchError> {
        match &self.form {
            Form::Object(expected) | Form::Patch(_, expected) => Ok(expected
                .restore(RestoreContext::root(self.schema, siblings), Some(object))
                .unwrap_or_default()),
            Form::JsonPatch(operations) => {
                let patched = operations.apply(self.schema, object);
                let failure = |operation| Err(PatchError::OperationFails { operation });
                patched.failed.map_or(Ok(patched.object), failure)
            }
        }
    }
}

fn paths(drift: Vec<Drift>) -> Vec<String> {
    let mut paths = Vec::from_iter(drift.iter().map(|it| it.path.to_string()));
    paths.dedup();
    paths
}

/// The object as the API server stores it, which moves a Secret's `stringData` into its `data`.
fn as_stored(target: &Reference, written: &Value) -> Value {
    let mut stored = written.clone();
    let can_move = target.is_secret() && (written["data"].is_object() || written["data"].is_null());
    let fields = stored.as_object_mut().filter(|_| can_move);
    if let Some(Value::Object(plain)) = fields.and_then(|fields| fields.remove("stringData")) {
        for (key, value) in plain {
            stored["data"][key] = json!(value.as_str().map(|text| BASE64_STANDARD.encode(text)));
        }
    }
    stored
}
