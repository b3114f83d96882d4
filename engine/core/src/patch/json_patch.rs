//! Applies a JSON patch idempotently. Applied twice as RFC 6902 says, a patch may add an item twice
//! or fail, so here an operation is skipped if the object already shows its effect.

use celgate_cel::{Path, Segment};
use json_patch::jsonptr::Pointer;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde_json::{Value, json};

use super::PatchError;
use super::drift::Drift;
use super::expected::Expected;
use super::value::{at, child, is_zero};
use crate::schema::FieldSchema;

/// Each `copy` can double the size of the object.
pub(super) const MAX_COPIES: usize = 4;
pub(super) const MAX_PATH_DEPTH: usize = 64;

pub(crate) struct JsonPatch(Vec<PatchOperation>);

/// The result of applying a patch, and the fields that it had to change.
pub(crate) struct Applied {
    pub(crate) object: Value,
    pub(crate) drift: Vec<Drift>,
    /// The index of the first operation that could not be done.
    pub(crate) failed: Option<usize>,
}

impl JsonPatch {
    pub(crate) fn parse(patch: &Value, root: FieldSchema) -> Result<JsonPatch, PatchError> {
        let Patch(all) =
            serde_json::from_value(patch.clone()).map_err(|_| PatchError::NotAJsonPatch)?;
        if all.iter().filter(|it| matches!(it, PatchOperation::Copy(_))).count() > MAX_COPIES {
            return Err(PatchError::TooManyCopies);
        }
        for (index, operation) in all.iter().enumerate() {
            let removed = match operation {
                _ if !(1..=MAX_PATH_DEPTH).contains(&operation.path().count()) => {
                    return Err(PatchError::InvalidPath { operation: index });
                }
                PatchOperation::Remove(remove) => &remove.path,
                PatchOperation::Move(moved) => &moved.from,
                _ => continue,
            };
            let is_tested = all[..index].iter().any(|earlier| {
                matches!(earlier, PatchOperation::Test(test) if test.path.starts_with(removed))
            });
            if is_item(&resolve(removed, &Value::Null, root).0) && !is_tested {
                return Err(PatchError::UntestedRemoval { operation: index });
            }
        }
        Ok(JsonPatch(all))
    }

    /// A failed `test` is an error only if the patch would still change something, since an earlier
    /// run of the patch may have changed the tested field.
    pub(crate) fn apply(&self, root: FieldSchema, original: &Value) -> Applied {
        let mut patched = Applied { object: original.clone(), drift: Vec::new(), failed: None };
        let mut failed_test = None;
        for (index, operation) in self.0.iter().enumerate() {
            let (path, schema) = resolve(operation.path(), &patched.object, root);
            let mut step = Step { patched: &mut patched, original, root };
            let is_done = match operation {
                PatchOperation::Test(test) => {
                    if !Expected::of_value(&test.value, schema)
                        .is_satisfied(schema, step.found(&path))
                    {
                        failed_test = failed_test.or(Some(index));
                    }
                    true
                }
                PatchOperation::Add(add) if is_item(&path) => step.insert(&add.path, &add.value),
                PatchOperation::Add(add) => step.set(&add.path, &add.value),
                PatchOperation::Replace(replace) => step.set(&replace.path, &replace.value),
                PatchOperation::Remove(_) if is_item(&path) && failed_test.is_some() => true,
                PatchOperation::Remove(remove) => step.remove(&remove.path),
                PatchOperation::Copy(copy) => step.copy(&copy.from, &copy.path),
                PatchOperation::Move(moved) => {
                    let from = resolve(&moved.from, &step.patched.object, root).0;
                    match step.found(&from).is_none() || is_item(&from) && failed_test.is_some() {
                        true => is_item(&path) || step.found(&path).is_some(),
                        false => step.copy(&moved.from, &moved.path) && step.remove(&moved.from),
                    }
                }
            };
            if !is_done {
                patched.drift.push(Drift::at(&path, at(original, &path)));
                patched.failed = patched.failed.or(Some(index));
            }
        }
        if patched.failed.is_none() && patched.object == *original {
            patched.drift.clear();
        }
        patched.failed = failed_test.filter(|_| !patched.drift.is_empty()).or(patched.failed);
        patched
    }
}

/// Applies one operation. Each method returns whether the object now shows its effect.
struct Step<'a> {
    patched: &'a mut Applied,
    original: &'a Value,
    root: FieldSchema,
}

impl Step<'_> {
    fn found(&self, path: &Path) -> Option<&Value> {
        at(&self.patched.object, path)
    }

    /// Setting an empty map keeps any keys that are there, since patches add one only as a parent
    /// for later operations.
    fn set(&mut self, pointer: &Pointer, value: &Value) -> bool {
        let (path, schema) = resolve(pointer, &self.patched.object, self.root);
        let expected = if is_zero(value) { Expected::of_value } else { Expected::of_replacement };
        let drift = expected(value, schema).drift(schema, self.found(&path), &path);
        if drift.is_empty() {
            return true;
        }
        let in_original = |it: Drift| Drift::at(&it.path, at(self.original, &it.path));
        self.patched.drift.extend(drift.into_iter().map(in_original));
        match self.patched.object.pointer_mut(pointer.as_str()) {
            Some(place) => {
                *place = value.clone();
                true
            }
            None => !is_item(&path) && self.add(pointer, value),
        }
    }

    fn insert(&mut self, pointer: &Pointer, value: &Value) -> bool {
        let (mut list, schema) = resolve(pointer, &self.patched.object, self.root);
        list.0.pop();
        let expected = Expected::of_value(value, schema);
        let mut items = self.found(&list).and_then(Value::as_array).into_iter().flatten();
        items.any(|item| expected.is_satisfied(schema, Some(item))) || {
            self.patched.drift.push(Drift::missing_item(&list, value));
            self.add(pointer, value)
        }
    }

    fn copy(&mut self, from: &Pointer, to: &Pointer) -> bool {
        let Some(value) = self.patched.object.pointer(from.as_str()).cloned() else { return false };
        match is_item(&resolve(to, &self.patched.object, self.root).0) {
            true => self.insert(to, &value),
            false => self.set(to, &value),
        }
    }

    fn remove(&mut self, pointer: &Pointer) -> bool {
        let (path, schema) = resolve(pointer, &self.patched.object, self.root);
        Expected::Absent.is_satisfied(schema, self.found(&path)) || {
            self.patched.drift.push(Drift::at(&path, at(self.original, &path)));
            self.run(PatchOperation::Remove(RemoveOperation { path: pointer.to_buf() }))
        }
    }

    /// Also creates missing parents, since the API server drops maps and lists that are empty.
    fn add(&mut self, pointer: &Pointer, value: &Value) -> bool {
        let Some(parent) = pointer.parent() else { return false };
        let ends_in_item = |pointer| is_item(&resolve(pointer, &self.patched.object, self.root).0);
        if self.patched.object.pointer(parent.as_str()).is_none_or(Value::is_null) {
            let empty = if ends_in_item(pointer) { json!([]) } else { json!({}) };
            if ends_in_item(parent) || !self.add(parent, &empty) {
                return false;
            }
        }
        self.run(PatchOperation::Add(AddOperation { path: pointer.to_buf(), value: value.clone() }))
    }

    fn run(&mut self, operation: PatchOperation) -> bool {
        json_patch::patch(&mut self.patched.object, &[operation]).is_ok()
    }
}

fn is_item(path: &Path) -> bool {
    matches!(path.0.last(), Some(Segment::Index(_)))
}

/// The path and schema that a JSON pointer names. Whether a number in it is an index or a key
/// depends on the object or its type.
fn resolve(pointer: &Pointer, object: &Value, mut schema: FieldSchema) -> (Path, FieldSchema) {
    let mut path = Path::default();
    let mut found = Some(object);
    for token in pointer.tokens() {
        let token = token.decoded();
        let end = found.and_then(Value::as_array).map_or(0, Vec::len);
        let index = if token == "-" { Some(end) } else { token.parse().ok() };
        let is_map = schema.is_plain_map() || found.is_some_and(Value::is_object);
        let segment;
        (segment, schema) = match index.filter(|_| !is_map) {
            Some(index) => (Segment::Index(index), schema.item()),
            None => (Segment::Key(token.to_string()), schema.key(&token)),
        };
        found = found.and_then(|value| child(value, &segment));
        path.0.push(segment);
    }
    (path, schema)
}
