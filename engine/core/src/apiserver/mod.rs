//! What the API server does to an object before admission, so that a file gets a cluster's verdict.
//!
//! ```text
//! built_in (types, zero values, defaults) -+-> creation -> request (an AdmissionRequest)
//! custom (pruning, nulls, defaults)       -+
//! ```
//!
//! [`State`] holds the cluster's other objects.

mod built_in;
mod creation;
mod custom;
mod defaults;
mod misplaced;
mod pod;
mod pull_policy;
mod request;
mod resources;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use self::misplaced::{MisplacedField, misplaced_fields};
pub use self::state::State;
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

/// Turns a manifest into what validating admission sees when it is created.
fn create(kinds: &Kinds, object: &mut Node) -> Result<(), DecodeError> {
    decode(kinds, object)?;
    match built_in_kind(object) {
        Some(kind) => creation::prepare(object, kind),
        None => creation::prepare_custom(object, kinds.definition(object)),
    }
    Ok(())
}

/// The part of [`create`] that holds for every operation and for stored objects: it leaves the
/// status alone.
pub(crate) fn decode(kinds: &Kinds, object: &mut Node) -> Result<(), DecodeError> {
    match built_in_kind(object) {
        Some(kind) => Ok(built_in::conform(object, &Type::named(kind.type_name))?),
        None => custom::conform(object, kinds.definition(object)),
    }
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
