//! Schemas as trees with one node for each path in an object.
//!
//! A type that occurs at several paths, such as `Container`, gets separate nodes at each. Lint can
//! thus tell `spec.containers[].image` from `spec.initContainers[].image`.

use std::collections::HashMap;
use std::ops::{Index, Range};

pub(crate) type NodeId = usize;

/// The schemas of the kinds that have been asked for. Nodes are stored in preorder, so a node's
/// descendants are the range of ids after it.
#[derive(Default)]
pub(crate) struct SchemaIndex {
    pub(super) nodes: Vec<SchemaNode>,
    pub(super) roots: HashMap<String, NodeId>,
    pub(crate) stage: ObjectStage,
}

/// How far an object has come, which decides the fields that are always set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ObjectStage {
    #[default]
    Validating,
    /// A new object has no generated name, `uid` or status yet.
    Mutating,
    /// As `Mutating`, and a Pod may be a controller's template, which lacks a Pod's defaults.
    Template,
}

/// One path in a kind's schema.
pub(crate) struct SchemaNode {
    pub(super) parent: Option<NodeId>,
    /// The id after that of the node's last descendant.
    pub(super) end: NodeId,
    /// The field's name. It is the kind for a root, and empty for the elements of a list or map.
    pub(crate) name: String,
    pub(crate) field_type: FieldType,
    /// Whether the field is always set at the index's stage, provided that its parent is set.
    pub(crate) is_always_set: bool,
    pub(crate) is_nullable: bool,
    /// The strings that the field may hold. Empty if any string is allowed.
    pub(crate) enum_values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FieldType {
    Struct,
    /// A struct that also keeps fields which its schema does not declare.
    OpenStruct,
    List,
    Map,
    Bool,
    Number,
    String,
    Quantity,
    IntOrString,
    /// A value with no schema.
    Any,
}

impl Index<NodeId> for SchemaIndex {
    type Output = SchemaNode;

    fn index(&self, id: NodeId) -> &SchemaNode {
        &self.nodes[id]
    }
}

impl SchemaIndex {
    pub(crate) fn at_stage(stage: ObjectStage) -> SchemaIndex {
        SchemaIndex { stage, ..SchemaIndex::default() }
    }

    pub(crate) fn descendants(&self, id: NodeId) -> Range<NodeId> {
        id + 1..self[id].end
    }

    pub(crate) fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let inside = move |child: NodeId| (child < self[id].end).then_some(child);
        std::iter::successors(inside(id + 1), move |child| inside(self[*child].end))
    }

    pub(crate) fn field_names(&self, id: NodeId) -> impl Iterator<Item = &str> {
        self.children(id).map(|child| &*self[child].name).filter(|name| !name.is_empty())
    }

    /// The node itself, then its parent, and so on up to the root.
    pub(crate) fn ancestors(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    pub(crate) fn parent(&self, id: NodeId) -> Option<NodeId> {
        self[id].parent
    }

    pub(crate) fn root(&self, id: NodeId) -> NodeId {
        self.ancestors(id).last().unwrap_or(id)
    }

    pub(crate) fn field(&self, id: NodeId, name: &str) -> Option<NodeId> {
        self.children(id).find(|child| self[*child].name == name && !name.is_empty())
    }

    /// The node for a list's items or a map's values.
    pub(crate) fn element(&self, id: NodeId) -> Option<NodeId> {
        self.children(id).next().filter(|child| self[*child].name.is_empty())
    }

    /// The node at a dotted path below `id`.
    pub(crate) fn at(&self, id: NodeId, dotted: &str) -> Option<NodeId> {
        dotted.split('.').try_fold(id, |id, name| self.field(id, name))
    }

    /// The node's path from its root, such as `spec.containers[].image`.
    pub(crate) fn path(&self, id: NodeId) -> String {
        let mut path = String::new();
        for id in Vec::from_iter(self.ancestors(id)).into_iter().rev().skip(1) {
            match &*self[id].name {
                "" => path += "[]",
                name => path.extend([if path.is_empty() { "" } else { "." }, name]),
            }
        }
        path
    }

    /// Adds a node, and calls `fill` to add its children.
    pub(super) fn add(
        &mut self,
        parent: Option<NodeId>,
        name: &str,
        field_type: FieldType,
        fill: impl FnOnce(&mut SchemaIndex, NodeId),
    ) -> &mut SchemaNode {
        let id = self.nodes.len();
        self.nodes.push(SchemaNode {
            parent,
            end: id,
            name: name.to_owned(),
            field_type,
            is_always_set: false,
            is_nullable: false,
            enum_values: Vec::new(),
        });
        fill(self, id);
        self.nodes[id].end = self.nodes.len();
        &mut self.nodes[id]
    }
}
