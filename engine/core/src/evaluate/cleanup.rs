//! Recognises the updates with which Kubernetes removes an object. Denying one would keep an offender
//! for ever: its ReplicaSet could not be scaled down, or its namespace would stay in Terminating.

use celgate_cel::{Error, Value};

use super::matching::View;
use crate::document::at;
use crate::request::{AdmissionRequest, Operation};

/// Metadata that the API server keeps, whatever the client sends.
const SERVER_METADATA: [&str; 5] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
const CLEANUP_METADATA: [&str; 2] = ["finalizers", "ownerReferences"];

/// Whether the request changes a covered controller but not its template, or changes only
/// finalizers or owner references. An error means that this depends on an unknown value.
pub(super) fn is_cleanup(admission: &AdmissionRequest<'_>, view: View<'_>) -> Result<bool, Error> {
    let AdmissionRequest { object, old_object, .. } = *admission;
    if !changes_object(admission) {
        return Ok(false);
    }
    if let View::Template(controller) = view {
        return is_same(controller.template(object), controller.template(old_object));
    }
    // A Namespace's `spec` holds nothing but more finalizers.
    let fields: &[&str] = if admission.is_for_namespace() { &["spec"] } else { &[] };
    is_same_object(object, old_object, fields, &CLEANUP_METADATA)
}

/// Whether it is an update that is known to change something.
pub(super) fn changes_object(admission: &AdmissionRequest<'_>) -> bool {
    let AdmissionRequest { operation, object, old_object, .. } = *admission;
    operation == Operation::Update
        && old_object.as_map().is_some()
        && is_same_object(object, old_object, &[], &[]) == Ok(false)
}

/// Whether the request does nothing but remove finalizers.
pub(super) fn only_removes_finalizers(admission: &AdmissionRequest<'_>) -> bool {
    let AdmissionRequest { operation, object, old_object, .. } = *admission;
    // A Namespace's `spec` holds nothing but more finalizers.
    let fields: &[&str] = if admission.is_for_namespace() { &["spec"] } else { &[] };
    let [new, old] = [object, old_object].map(|object| {
        let lists =
            fields.iter().chain(&["metadata"]).map(|part| at(object, &[part, "finalizers"]));
        Vec::from_iter(lists.filter_map(Value::as_list).flatten().map(|it| it.as_str()))
    });
    operation == Operation::Update
        && new.len() < old.len()
        && new.iter().all(|finalizer| old.contains(finalizer))
        && is_same_object(object, old_object, fields, &["finalizers"]) == Ok(true)
}

/// Compares two objects without some of their `fields` and `metadata`.
fn is_same_object<'a>(
    new: Value<'a>,
    old: Value<'a>,
    fields: &[&str],
    metadata: &[&str],
) -> Result<bool, Error> {
    let [new_metadata, old_metadata] = [new, old].map(|object| at(object, &["metadata"]));
    all([
        is_same_map(new, old, &[fields, &["metadata"]].concat()),
        is_same_map(new_metadata, old_metadata, &[metadata, &SERVER_METADATA].concat()),
    ])
}

fn is_same_map<'a>(new: Value<'a>, old: Value<'a>, ignored: &[&str]) -> Result<bool, Error> {
    let compared = |map: Value<'a>| {
        let entries = map.as_map().unwrap_or_default().entries().iter();
        entries
            .filter_map(|(key, value)| Some((key.as_str()?, *value)))
            .filter(|(key, _)| !ignored.contains(key))
    };
    if compared(new).count() != compared(old).count() {
        return Ok(false);
    }
    all(compared(new)
        .map(|(key, value)| old.field(key).map_or(Ok(false), |old| is_same(value, old))))
}

fn is_same<'a>(new: Value<'a>, old: Value<'a>) -> Result<bool, Error> {
    match (new.known()?, old.known()?) {
        (Value::Map(_), Value::Map(_)) => is_same_map(new, old, &[]),
        (Value::List(new), Value::List(old)) if new.len() == old.len() => {
            all(new.iter().zip(old).map(|(new, old)| is_same(*new, *old)))
        }
        (Value::Null, Value::Null) => Ok(true),
        (Value::Bool(new), Value::Bool(old)) => Ok(new == old),
        (Value::Int(new), Value::Int(old)) => Ok(new == old),
        (Value::Double(new), Value::Double(old)) => Ok(new == old),
        (Value::String(new), Value::String(old)) => Ok(new == old),
        _ => Ok(false),
    }
}

/// A difference decides, whatever else is unknown.
fn all(comparisons: impl IntoIterator<Item = Result<bool, Error>>) -> Result<bool, Error> {
    let mut outcome = Ok(true);
    for comparison in comparisons {
        match comparison {
            Ok(false) => return Ok(false),
            comparison => outcome = outcome.and(comparison),
        }
    }
    outcome
}
