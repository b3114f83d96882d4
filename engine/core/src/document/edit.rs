//! Edits to the maps in a tree. On a node that is not a map they do nothing.

use serde_json::Value as Json;

use super::{Content, Entry, Node};

/// A copy with no positions.
pub(crate) fn copy(node: &Node) -> Node {
    Node::from(match &node.content {
        Content::List(items) => Content::List(items.iter().map(copy).collect()),
        Content::Map(entries) => Content::Map(entries.iter().map(copy_entry).collect()),
        scalar => scalar.clone(),
    })
}

fn copy_entry(entry: &Entry) -> Entry {
    Entry { key: entry.key.clone(), position: None, value: copy(&entry.value) }
}

/// What [`Edit`] can put in a map.
pub(crate) trait IntoNode {
    fn into_node(self) -> Node;
}

impl IntoNode for Node {
    fn into_node(self) -> Node {
        self
    }
}

impl<T: Into<Json>> IntoNode for T {
    fn into_node(self) -> Node {
        Node::from(self.into())
    }
}

pub(crate) trait Edit {
    fn has(&self, key: &str) -> bool;
    fn at(&self, keys: &[&str]) -> Option<&Node>;
    fn is_true(&self, key: &str) -> bool;
    fn at_mut(&mut self, keys: &[&str]) -> Option<&mut Node>;
    /// The items of the list under `key`.
    fn items_mut(&mut self, key: &str) -> &mut [Node];
    /// The node at the path `keys`. Missing maps on the path are created.
    fn ensure_path(&mut self, keys: &[&str]) -> &mut Node;
    fn put(&mut self, key: &str, value: impl IntoNode);
    fn put_if_absent(&mut self, key: &str, value: impl IntoNode);
    /// Copies into the map under `key` those of `entries` that it lacks.
    fn merge_missing(&mut self, key: &str, entries: &[Entry]);
    /// Appends `item` to the list under `key`.
    fn append(&mut self, key: &str, item: impl IntoNode);
    fn take(&mut self, key: &str) -> Option<Entry>;
}

impl Edit for Node {
    fn has(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    fn at(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| matches!(value.content, Content::Bool(true)))
    }

    fn at_mut(&mut self, keys: &[&str]) -> Option<&mut Node> {
        keys.iter().try_fold(self, |node, key| {
            let Content::Map(entries) = &mut node.content else { return None };
            entries.iter_mut().find(|entry| entry.key == *key).map(|entry| &mut entry.value)
        })
    }

    fn items_mut(&mut self, key: &str) -> &mut [Node] {
        match self.at_mut(&[key]) {
            Some(Node { content: Content::List(items), .. }) => items,
            _ => &mut [],
        }
    }

    fn ensure_path(&mut self, keys: &[&str]) -> &mut Node {
        keys.iter().fold(self, |node, key| {
            node.put_if_absent(key, Node::from(Content::Map(Vec::new())));
            let index = node.entries().iter().position(|entry| entry.key == *key);
            match (index, node) {
                (Some(index), Node { content: Content::Map(entries), .. }) => {
                    &mut entries[index].value
                }
                (_, node) => node,
            }
        })
    }

    fn put(&mut self, key: &str, value: impl IntoNode) {
        self.take(key);
        self.put_if_absent(key, value);
    }

    fn put_if_absent(&mut self, key: &str, value: impl IntoNode) {
        if !self.has(key)
            && let Content::Map(entries) = &mut self.content
        {
            entries.push(Entry { key: key.to_owned(), position: None, value: value.into_node() });
        }
    }

    fn merge_missing(&mut self, key: &str, entries: &[Entry]) {
        if entries.is_empty() {
            return;
        }
        let map = self.ensure_path(&[key]);
        if let Content::Map(own) = &mut map.content {
            map.content =
                Content::map(entries.iter().map(copy_entry).chain(own.drain(..)).collect());
        }
    }

    fn append(&mut self, key: &str, item: impl IntoNode) {
        match self.at_mut(&[key]) {
            Some(Node { content: Content::List(items), .. }) => items.push(item.into_node()),
            _ => self.put(key, Node::from(Content::List(vec![item.into_node()]))),
        }
    }

    fn take(&mut self, key: &str) -> Option<Entry> {
        let Content::Map(entries) = &mut self.content else { return None };
        let index = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(index))
    }
}
