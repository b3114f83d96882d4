//! What the API server knows of kinds, and what it does to an object before admission.
//!
//! ```text
//! built in: table -> typed (types, zero values, defaults) -+-> creation
//! custom:   CRD   -> custom (pruning, nulls, defaults)    -+
//! ```
//!
//! For `lint`, `served` lists the resources, and `unroll` turns both kinds of schema into an `atlas`.

mod amounts;
mod atlas;
mod creation;
mod custom;
mod defaults;
mod edit;
mod image;
mod pod;
mod served;
mod shape;
mod table;
#[cfg(test)]
mod tests;
mod typed;
mod unroll;

use std::sync::Arc;

use crate::document::{Node, Position};
pub(crate) use atlas::{Atlas, PlaceId, Sort};
use custom::Definition;
pub(crate) use served::{Endpoint, Served};
pub(crate) use shape::{Shape, Spelling};
use table::{Kind, Type};

/// The built-in kinds, and those of the CustomResourceDefinitions that were added.
#[derive(Clone, Default)]
pub(crate) struct Kinds {
    definitions: Vec<Arc<Definition>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Resource<'a> {
    pub(crate) kind: &'a str,
    pub(crate) plural: &'a str,
    pub(crate) namespaced: bool,
}

/// Why the API server could not decode an object. The message quotes no value.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) position: Option<Position>,
    pub(crate) message: String,
}

impl Kinds {
    /// Learns the served versions of a CustomResourceDefinition. A later one wins.
    pub(crate) fn add_definition(&mut self, crd: &Node) {
        self.definitions.extend(Definition::of_each_version(crd).map(Arc::new));
    }

    pub(crate) fn of_kind(&self, api_version: &str, kind: &str) -> Option<Resource<'_>> {
        self.resources(api_version).find(|resource| resource.kind == kind)
    }

    pub(crate) fn of_plural(&self, api_version: &str, plural: &str) -> Option<Resource<'_>> {
        self.resources(api_version).find(|resource| resource.plural == plural)
    }

    /// Turns a manifest into what validating admission sees when it is created.
    pub(crate) fn normalize(&self, object: &mut Node) -> Result<(), Fault> {
        self.decode(object)?;
        match built_in(object) {
            Some(kind) => creation::prepare(object, kind),
            None => creation::prepare_custom(object, self.definition(object)),
        }
        Ok(())
    }

    /// The part of [`normalize`](Self::normalize) that holds for every operation and for stored
    /// objects: it leaves the status alone.
    pub(crate) fn decode(&self, object: &mut Node) -> Result<(), Fault> {
        match built_in(object) {
            Some(kind) => Ok(typed::conform(object, &Type::named(kind.type_name))?),
            None => custom::conform(object, self.definition(object)),
        }
    }

    fn resources<'a>(&'a self, api_version: &str) -> impl Iterator<Item = Resource<'a>> {
        let built_in = Kind::all().iter().filter(move |kind| kind.api_version == api_version);
        let built_in = built_in.map(|kind| Resource {
            kind: kind.name,
            plural: kind.plural,
            namespaced: kind.namespaced,
        });
        built_in.chain(self.definitions_in(api_version).map(Definition::resource))
    }

    fn definitions_in<'a>(&'a self, api_version: &str) -> impl Iterator<Item = &'a Definition> {
        let latest_first = self.definitions.iter().rev().map(Arc::as_ref);
        latest_first.filter(move |definition| definition.api_version == api_version)
    }

    fn definition(&self, object: &Node) -> Option<&Definition> {
        self.definitions_in(object.text_at(&["apiVersion"]))
            .find(|definition| definition.resource().kind == object.text_at(&["kind"]))
    }
}

fn built_in(object: &Node) -> Option<&'static Kind> {
    Kind::find(object.text_at(&["apiVersion"]), object.text_at(&["kind"]))
}

/// The plural that Kubernetes' own tools guess for a kind.
pub(crate) fn guess_plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        _ if singular.is_empty() || singular.ends_with("endpoints") => singular,
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with('s') => singular + "es",
        None => singular + "s",
    }
}
