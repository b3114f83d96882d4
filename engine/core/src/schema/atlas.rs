//! Schemas unrolled into places: one for each path in an object, whatever its type.

use std::collections::HashMap;
use std::ops::{Index, Range};

pub(crate) type PlaceId = usize;

/// The places of every kind that was asked for. A place's descendants follow it.
#[derive(Default)]
pub(crate) struct Atlas {
    pub(super) places: Vec<Place>,
    pub(super) roots: HashMap<String, PlaceId>,
}

pub(crate) struct Place {
    pub(super) parent: Option<PlaceId>,
    /// One past its last descendant.
    pub(super) end: PlaceId,
    /// A field's name, a root's kind, or empty for the members of a list or map.
    pub(crate) name: String,
    pub(crate) sort: Sort,
    /// Whether validating admission finds it wherever it finds its parent.
    pub(crate) is_certain: bool,
    pub(crate) may_be_null: bool,
    /// The only strings that it may hold; with none, any.
    pub(crate) values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sort {
    Struct,
    /// Keeps fields that its schema does not declare.
    OpenStruct,
    List,
    Map,
    Bool,
    Number,
    String,
    Quantity,
    IntOrString,
    /// Has no schema.
    Any,
}

impl Index<PlaceId> for Atlas {
    type Output = Place;

    fn index(&self, id: PlaceId) -> &Place {
        &self.places[id]
    }
}

impl Atlas {
    pub(crate) fn descendants(&self, id: PlaceId) -> Range<PlaceId> {
        id + 1..self[id].end
    }

    pub(crate) fn children(&self, id: PlaceId) -> impl Iterator<Item = PlaceId> {
        let inside = move |child: PlaceId| (child < self[id].end).then_some(child);
        std::iter::successors(inside(id + 1), move |child| inside(self[*child].end))
    }

    pub(crate) fn field_names(&self, id: PlaceId) -> impl Iterator<Item = &str> {
        self.children(id).map(|child| &*self[child].name).filter(|name| !name.is_empty())
    }

    /// The place itself, and then each that holds it.
    pub(crate) fn lineage(&self, id: PlaceId) -> impl Iterator<Item = PlaceId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    pub(crate) fn parent(&self, id: PlaceId) -> Option<PlaceId> {
        self[id].parent
    }

    pub(crate) fn root(&self, id: PlaceId) -> PlaceId {
        self.lineage(id).last().unwrap_or(id)
    }

    pub(crate) fn field(&self, id: PlaceId, name: &str) -> Option<PlaceId> {
        self.children(id).find(|child| self[*child].name == name && !name.is_empty())
    }

    /// What a list or a map holds.
    pub(crate) fn member(&self, id: PlaceId) -> Option<PlaceId> {
        self.children(id).next().filter(|child| self[*child].name.is_empty())
    }

    /// The place at `dotted` below `id`.
    pub(crate) fn at(&self, id: PlaceId, dotted: &str) -> Option<PlaceId> {
        dotted.split('.').try_fold(id, |id, name| self.field(id, name))
    }

    /// Such as `spec.containers[].image`.
    pub(crate) fn path(&self, id: PlaceId) -> String {
        let mut path = String::new();
        for id in Vec::from_iter(self.lineage(id)).into_iter().rev().skip(1) {
            match &*self[id].name {
                "" => path += "[]",
                name => path.extend([if path.is_empty() { "" } else { "." }, name]),
            }
        }
        path
    }

    /// Adds a place, and those that `fill` adds below it.
    pub(super) fn add(
        &mut self,
        parent: Option<PlaceId>,
        name: &str,
        sort: Sort,
        fill: impl FnOnce(&mut Atlas, PlaceId),
    ) -> &mut Place {
        let (id, name, values) = (self.places.len(), name.to_owned(), Vec::new());
        let (is_certain, may_be_null) = (false, false);
        self.places.push(Place { parent, end: id, name, sort, is_certain, may_be_null, values });
        fill(self, id);
        self.places[id].end = self.places.len();
        &mut self.places[id]
    }
}
