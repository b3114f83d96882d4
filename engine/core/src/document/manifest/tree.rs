//! A document's tree. It stays packed until something needs more than the object's API version,
//! kind, name and namespace.

use std::sync::OnceLock;

use crate::document::{Node, PackedNode, Position};

/// The fields that can be read without unpacking the tree.
#[derive(Clone, Copy)]
pub(super) enum Identity {
    ApiVersion,
    Kind,
    Name,
    Namespace,
}

const PATHS: [&[&str]; 4] =
    [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];

pub(super) enum Tree {
    Unpacked(Node),
    Packed {
        packed: PackedNode,
        identity: [Box<str>; PATHS.len()],
        position: Option<Position>,
        unpacked: OnceLock<Node>,
    },
}

impl Tree {
    pub(super) fn pack(node: &Node) -> Tree {
        Tree::Packed {
            packed: PackedNode::of(node),
            identity: PATHS.map(|keys| node.text_at(keys).into()),
            position: node.position,
            unpacked: OnceLock::new(),
        }
    }

    pub(super) fn text(&self, part: Identity) -> &str {
        match self {
            Tree::Unpacked(node) => node.text_at(PATHS[part as usize]),
            Tree::Packed { identity, .. } => &identity[part as usize],
        }
    }

    pub(super) fn position(&self) -> Option<Position> {
        match self {
            Tree::Unpacked(Node { position, .. }) | Tree::Packed { position, .. } => *position,
        }
    }

    pub(super) fn node(&self) -> &Node {
        match self {
            Tree::Unpacked(node) => node,
            Tree::Packed { packed, unpacked, .. } => unpacked.get_or_init(|| packed.unpack()),
        }
    }

    pub(super) fn to_node(&self) -> Node {
        match self {
            Tree::Unpacked(node) => node.clone(),
            Tree::Packed { packed, .. } => packed.unpack(),
        }
    }
}
