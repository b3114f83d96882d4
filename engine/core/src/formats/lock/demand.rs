//! What a resource or a computed patch demands of its target, and how to meet that.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate_cel::{Path, Segment};
use serde_json::{Value, json};

use super::Reference;
use crate::patch::{Drift, JsonPath, Operations, PatchType, Place, Want, difference};
use crate::schema::Shape;

const ALWAYS_FREE: [&str; 5] = ["apiVersion", "kind", "metadata", "status", "spec.replicas"];

/// What the API server writes, and refuses or ignores in a new object.
const STORED_METADATA: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// What a resource or a patch demands of its target.
pub struct Demand {
    body: Value,
    shape: Shape,
    form: Form,
}

enum Form {
    Object(Want),
    Patch(PatchType, Want),
    Operations(Operations),
}

/// A patch to send to the API server.
#[derive(PartialEq)]
#[allow(missing_docs, reason = "Kubernetes' own types of patch")]
pub enum Repair {
    Merge(Value),
    Strategic(Value),
    Apply(Value),
}

impl Demand {
    pub(crate) fn of_object(target: &Reference, mut body: Value, excluded: &[JsonPath]) -> Demand {
        let shape = Shape::of_kind(&target.api_version, &target.kind);
        let stored = as_stored(target, &body);
        let mut want = Want::of_value(&stored, shape);
        let listed = excluded.iter().flat_map(|it| [it.excluded(&body), it.excluded(&stored)]);
        for mut path in listed.flatten().chain(ALWAYS_FREE.map(Path::of_keys)) {
            if let Some(Segment::Key(first)) = path.0.first_mut()
                && first == "stringData"
                && target.is_secret()
            {
                "data".clone_into(first);
            }
            want.free(&path.0, Some(&stored));
        }
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            metadata.retain(|key, _| !STORED_METADATA.contains(&key.as_str()));
        }
        Demand { body, shape, form: Form::Object(want) }
    }

    pub(crate) fn of_patch(
        target: &Reference,
        patch_type: PatchType,
        body: Value,
    ) -> Result<Demand, String> {
        let shape = Shape::of_kind(&target.api_version, &target.kind);
        if patch_type == PatchType::Json {
            let form = Form::Operations(Operations::parse(&body, shape)?);
            return Ok(Demand { body, shape, form });
        } else if body.is_array() {
            return Err(
                "a list is a patch only with `patchType: application/json-patch+json`".into()
            );
        } else if !body.is_object() || !(body["metadata"].is_object() || body["metadata"].is_null())
        {
            return Err("the patch, and any `metadata` in it, must be a map".to_owned());
        }
        let mut want = Want::of_patch(&as_stored(target, &body), shape, patch_type)?;
        if !matches!(want, Want::Fields(..)) {
            return Err("a patch cannot delete its target".to_owned());
        }
        want.free(&Path::of_keys("apiVersion").0, None);
        Ok(Demand { body, shape, form: Form::Patch(patch_type, want) })
    }

    /// The object to create, or the patch.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The paths of the fields at which `object` is not as demanded.
    pub fn drifted(&self, object: &Value) -> Vec<String> {
        paths(self.drift(object))
    }

    /// The patches that undo the drift of `object`. If the API server finds one invalid, try the
    /// next. Send each on the condition that the object has not changed.
    pub fn repairs(&self, object: &Value) -> Result<Vec<Repair>, String> {
        let mut body = self.body.clone();
        let mut all = match self.form {
            Form::Patch(PatchType::Merge, _) => vec![Repair::Merge(body)],
            // The API server takes no strategic patch for a custom resource.
            Form::Patch(PatchType::Strategic, _) if self.shape.is_known() => {
                vec![Repair::Strategic(body)]
            }
            Form::Patch(PatchType::Apply, _) => {
                body["apiVersion"] = object["apiVersion"].clone();
                body["kind"] = object["kind"].clone();
                body["metadata"]["name"] = object["metadata"]["name"].clone();
                vec![Repair::Apply(body)]
            }
            _ => vec![Repair::Merge(difference(object, &self.restored(object, false)?))],
        };
        if let Form::Object(_) = self.form {
            all.push(Repair::Merge(difference(object, &self.restored(object, true)?)));
            all.dedup();
        }
        Ok(all)
    }

    /// The paths of the fields of `object` at which meeting `other` would undo this.
    pub fn conflicts(&self, other: &Demand, object: &Value) -> Vec<String> {
        let ours = self.restored(object, false).unwrap_or_else(|_| object.clone());
        let theirs = other.restored(&ours, false);
        theirs.map_or(Vec::new(), |theirs| paths(self.added_drift(&ours, &theirs)))
    }

    /// What is wrong with `new`, and was not wrong in the same way with `old`.
    pub(super) fn added_drift(&self, old: &Value, new: &Value) -> Vec<Drift> {
        let (before, mut drift) = (self.drift(old), self.drift(new));
        drift.retain(|it| !before.contains(it));
        drift.sort_by(|left, right| left.path.cmp(&right.path));
        drift.dedup_by(|left, right| left.path == right.path);
        drift
    }

    pub(super) fn may_hold_replicas(&self) -> bool {
        match &self.form {
            Form::Object(_) => false,
            Form::Patch(..) => self.body["spec"].get("replicas").is_some(),
            Form::Operations(_) => self.body.to_string().contains("replicas"),
        }
    }

    fn drift(&self, object: &Value) -> Vec<Drift> {
        match &self.form {
            Form::Object(want) | Form::Patch(_, want) => {
                want.drift(self.shape, Some(object), &Path::default())
            }
            Form::Operations(operations) => operations.apply(self.shape, object).drift,
        }
    }

    fn restored(&self, object: &Value, clears: bool) -> Result<Value, String> {
        match &self.form {
            Form::Object(want) | Form::Patch(_, want) => {
                Ok(want.restore(Place::root(self.shape, clears), Some(object)).unwrap_or_default())
            }
            Form::Operations(operations) => {
                let patched = operations.apply(self.shape, object);
                let failure = |index| Err(format!("operation {index} of the JSON patch fails"));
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

/// A Secret's `stringData` is stored in its `data`.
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
