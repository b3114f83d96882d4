//! The schemas of kinds: their names, scope, subresources and fields.
//!
//! Built-in kinds come from a generated `table`, and `custom` kinds from their CRDs. `field_schema`
//! describes one field, for comparing and patching, and `merge_schema` for server-side apply. For lint, `served` lists the resources, and
//! `expand` turns both sorts of schema into an `index` of paths.

pub(crate) mod custom;
mod expand;
mod field_schema;
mod index;
mod merge_schema;
mod served;
pub(crate) mod table;

use std::sync::Arc;

use crate::document::Node;
use custom::Definition;
pub(crate) use field_schema::{FieldSchema, ScalarFormat};
pub(crate) use index::{FieldType, NodeId, ObjectStage, SchemaIndex};
pub(crate) use merge_schema::{ListType, MergeSchema};
pub(crate) use served::{Endpoint, ServedResource};
use table::Kind;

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

impl Kinds {
    /// Adds the served versions of a CustomResourceDefinition. A later definition overrides an
    /// earlier one.
    pub(crate) fn add_definition(&mut self, crd: &Node) {
        self.definitions.extend(Definition::of_each_version(crd).map(Arc::new));
    }

    pub(crate) fn of_kind(&self, api_version: &str, kind: &str) -> Option<Resource<'_>> {
        self.resources(api_version).find(|resource| resource.kind == kind)
    }

    pub(crate) fn of_plural(&self, api_version: &str, plural: &str) -> Option<Resource<'_>> {
        self.resources(api_version).find(|resource| resource.plural == plural)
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

    /// The CRD version that describes `object`.
    pub(crate) fn definition(&self, object: &Node) -> Option<&Definition> {
        self.definitions_in(object.text_at(&["apiVersion"]))
            .find(|definition| definition.resource().kind == object.text_at(&["kind"]))
    }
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

/// The plurals that a kind may have, for when its CRD is not known.
pub(crate) fn plausible_plurals(kind: &str) -> [String; 4] {
    let lower = kind.to_lowercase();
    [guess_plural(kind), format!("{lower}s"), format!("{lower}es"), lower]
}

/// Unlike Kubernetes' own guess, this gives `gateways` and `searches`.
pub(crate) fn english_plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    if ["ay", "ey", "oy"].iter().any(|end| singular.ends_with(end)) {
        singular + "s"
    } else if ["x", "ch", "sh"].iter().any(|end| singular.ends_with(end)) {
        singular + "es"
    } else if singular.ends_with('s')
        && !["ss", "us", "is", "as"].iter().any(|end| singular.ends_with(end))
    {
        singular
    } else {
        guess_plural(kind)
    }
}
