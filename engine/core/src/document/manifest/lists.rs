//! Lists of objects, unwrapped as kubectl unwraps them.

use super::is_typed;
use crate::document::{Content, Node};

/// Calls `emit` with each item if `node` is a list, and otherwise with `node` itself.
pub(super) fn unwrap_lists(mut node: Node, emit: &mut dyn FnMut(Node)) {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| node.text_at(&[key]).to_owned());
    let Some(items) = take_items(&mut node, &kind) else { return emit(node) };
    // The items of a typed list, as the API server writes it, do not repeat their type.
    let implied = [
        ("apiVersion", api_version.as_str()),
        ("kind", kind.strip_suffix("List").unwrap_or(&kind)),
    ];
    for mut item in items {
        for (key, text) in implied.into_iter().filter(|_| !implied[1].1.is_empty()) {
            if item.get(key).is_none() {
                item.set_at(&[key], Some(Content::String(text.to_owned())));
            }
        }
        unwrap_lists(item, emit);
    }
}

/// Removes and returns the items, if kubectl would treat `node` as a list. kubectl applies the
/// `items` of an object of any kind in place of that object, so the items are what policies must
/// check.
fn take_items(node: &mut Node, kind: &str) -> Option<Vec<Node>> {
    match &mut node.content {
        Content::List(items) if items.iter().any(is_typed) => Some(std::mem::take(items)),
        Content::Map(entries) if !kind.is_empty() => {
            match &mut entries.iter_mut().find(|entry| entry.key == "items")?.value.content {
                Content::List(items)
                    if kind.ends_with("List")
                        || items.iter().any(|item| !item.entries().is_empty()) =>
                {
                    Some(std::mem::take(items))
                }
                Content::Null if kind.ends_with("List") => Some(Vec::new()),
                _ => None,
            }
        }
        _ => None,
    }
}
