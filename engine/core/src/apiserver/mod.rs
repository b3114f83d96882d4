//! What the API server does to an object before admission, so that a file gets a cluster's verdict.
//!
//! ```text
//! built_in (types, zero values, defaults) -+-> creation -+-> request (an AdmissionRequest)
//! custom (pruning, nulls, defaults)       -+-> update ---+
//! ```
//!
//! Mutating admission comes before `creation`. `mutated` decodes what it writes, and `immutable` knows
//! what an update cannot change. [`State`] holds the cluster's other objects.

mod built_in;
mod creation;
mod custom;
mod defaults;
mod immutable;
mod list_cache;
mod misplaced;
mod mutated;
mod nearest;
mod placeholders;
mod pod;
mod pull_policy;
mod request;
mod resources;
mod state;
#[cfg(test)]
mod tests;
mod update;

pub(crate) use self::immutable::keep_immutable;
pub(crate) use self::misplaced::{MisplacedField, misplaced_fields};
pub(crate) use self::mutated::{AddedDefaults, Decoder, NewParts};
pub(crate) use self::nearest::SeenFrom;
pub(crate) use self::pod::{admitted_pod, created_pod, pod_from_template};
pub(crate) use self::request::{Admission, Simulated};
pub(crate) use self::state::Stage;
pub use self::state::{FUNDAMENTAL_KINDS, State};
use crate::document::edit::Edit;
use crate::document::{Node, Position};
use crate::request::Operation;
use crate::schema::table::{Kind, Type};
use crate::schema::{Endpoint, Kinds};

/// Why the API server could not decode an object. The message quotes no value.
#[derive(Debug)]
pub(crate) struct DecodeError {
    pub(crate) position: Option<Position>,
    pub(crate) message: String,
}

/// Turns a manifest into what mutating policies see when it is created.
fn admit(kinds: &Kinds, object: &mut Node) -> Result<(), DecodeError> {
    decode(kinds, object)?;
    creation::admit(object, built_in_kind(object));
    Ok(())
}

/// Turns a manifest into what validating admission sees when it is created.
fn create(kinds: &Kinds, object: &mut Node) -> Result<(), DecodeError> {
    let shares_labels = creation::shares_template_labels(object);
    decode(kinds, object)?;
    match built_in_kind(object) {
        Some(kind) => {
            creation::prepare(object, kind);
            if shares_labels {
                creation::copy_template_labels(object);
            }
        }
        None => creation::prepare_custom(object, kinds.definition(object)),
    }
    Ok(())
}

/// Turns a manifest into the object that a cluster would hold. One that was read from a cluster is
/// that already. Any other has been created, and has since come to the status that it states.
fn store(kinds: &Kinds, object: &mut Node) -> Result<(), DecodeError> {
    let is_from_cluster =
        ["uid", "resourceVersion"].iter().any(|key| !object.text_at(&["metadata", key]).is_empty());
    // A Node loses the taint that it is created with.
    if is_from_cluster || built_in_kind(object).is_some_and(|kind| kind.name == "Node") {
        return decode(kinds, object);
    }
    let mut written = object.clone();
    decode(kinds, &mut written)?;
    let has_status = object.get("status").is_some_and(|status| !status.entries().is_empty());
    let has_finalizers = object.at(&["metadata", "finalizers"]).is_some();
    create(kinds, object)?;
    written
        .take("status")
        .filter(|_| has_status)
        .into_iter()
        .for_each(|it| object.put("status", it.value));
    let (metadata, written) =
        (object.ensure_path(&["metadata"]), written.ensure_path(&["metadata"]));
    if has_finalizers {
        metadata.take("finalizers");
    }
    for key in ["generation", "deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"] {
        written.take(key).into_iter().for_each(|entry| metadata.put(key, entry.value));
    }
    Ok(())
}

/// The part of [`create`] that holds for every operation: it leaves the status alone.
fn decode(kinds: &Kinds, object: &mut Node) -> Result<(), DecodeError> {
    placeholders::mark_encrypted(object);
    match built_in_kind(object) {
        Some(kind) => built_in::conform(object, &Type::named(kind.type_name))?,
        None => custom::conform(object, kinds.definition(object))?,
    }
    placeholders::require_known_identity(object)
}

/// Fails unless the API server could decode the object as it stands, with nothing filled in.
pub(crate) fn require_decodable(mut object: Node) -> Result<(), DecodeError> {
    decode(&Kinds::default(), &mut object)?;
    object.find_unknown().map_or(Ok(()), |unknown| {
        let message = "an encrypted value or a variable must be filled in first".to_owned();
        Err(DecodeError { position: unknown.position, message })
    })
}

fn built_in_kind(object: &Node) -> Option<&'static Kind> {
    Kind::find(object.text_at(&["apiVersion"]), object.text_at(&["kind"]))
}

impl Endpoint {
    /// The operations on it that reach admission.
    pub(crate) fn operations(self) -> &'static [Operation] {
        match self.name {
            "" => &[Operation::Create, Operation::Update, Operation::Delete],
            "log" => &[],
            "attach" | "exec" | "portforward" | "proxy" => &[Operation::Connect],
            "binding" | "eviction" | "token" => &[Operation::Create],
            _ => &[Operation::Update],
        }
    }
}
