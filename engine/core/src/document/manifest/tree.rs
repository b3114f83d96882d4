//! A document's nodes, which stay packed until something needs more than the object's identity.

use std::sync::OnceLock;

use crate::document::{Node, Packed, Position};

/// The strings that say which object a document is.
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
    Open(Node),
    AtRest {
        packed: Packed,
        identity: [Box<str>; PATHS.len()],
        position: Option<Position>,
        opened: OnceLock<Node>,
    },
}

impl Tree {
    pub(super) fn at_rest(node: &Node) -> Tree {
        Tree::AtRest {
            packed: Packed::of(node),
            identity: PATHS.map(|keys| node.text_at(keys).into()),
            position: node.position,
            opened: OnceLock::new(),
        }
    }

    pub(super) fn text(&self, part: Identity) -> &str {
        match self {
            Tree::Open(node) => node.text_at(PATHS[part as usize]),
            Tree::AtRest { identity, .. } => &identity[part as usize],
        }
    }

    pub(super) fn position(&self) -> Option<Position> {
        match self {
            Tree::Open(Node { position, .. }) | Tree::AtRest { position, .. } => *position,
        }
    }

    pub(super) fn node(&self) -> &Node {
        match self {
            Tree::Open(node) => node,
            Tree::AtRest { packed, opened, .. } => opened.get_or_init(|| packed.unpack()),
        }
    }

    pub(super) fn to_node(&self) -> Node {
        match self {
            Tree::Open(node) => node.clone(),
            Tree::AtRest { packed, .. } => packed.unpack(),
        }
    }
}
