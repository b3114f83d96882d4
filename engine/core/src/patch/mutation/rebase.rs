//! Carries a mutation over to the tree of a file, so that what it leaves alone keeps its place there.

use celgate_cel::Value;

use super::compare::{counterparts, is_equal, members};
use crate::document::{Content, Entry, Node};

/// `written` with the changes that led from `before` to `after`.
///
/// `before` is `written` as the API server decodes it. Its defaults stay out of the result, unless
/// they were changed. Decoding moves no item, so a position in `before` is one in `written`.
pub(crate) fn rebase(written: Node, before: Value<'_>, after: Value<'_>) -> Node {
    let Node { position, content } = written;
    let content = match (content, before, after) {
        (content, ..) if is_equal(before, after) => content,
        (Content::Map(entries), Value::Map(_), Value::Map(_)) => map(entries, before, after),
        (Content::Null, Value::Map(_), Value::Map(_)) => map(Vec::new(), before, after),
        (Content::List(items), Value::List(before), Value::List(after)) => {
            list(items, before, after)
        }
        (Content::Null, Value::List(before), Value::List(after)) => list(Vec::new(), before, after),
        _ => return Node::from_value(after),
    };
    Node { position, content }
}

fn map(mut entries: Vec<Entry>, before: Value<'_>, after: Value<'_>) -> Content {
    entries.retain(|entry| before.field(&entry.key).is_none() || after.field(&entry.key).is_some());
    for (key, new) in members(after) {
        let old = before.field(key);
        if old.is_some_and(|old| is_equal(old, new)) {
            continue;
        }
        let entry = match entries.iter().position(|entry| entry.key == key) {
            Some(position) => &mut entries[position],
            None => entries.push_mut(Entry {
                key: key.to_owned(),
                position: None,
                value: Content::Null.into(),
            }),
        };
        let written = std::mem::replace(&mut entry.value, Content::Null.into());
        entry.value = old.map_or_else(|| Node::from_value(new), |old| rebase(written, old, new));
    }
    Content::Map(entries)
}

fn list(items: Vec<Node>, before: &[Value<'_>], after: &[Value<'_>]) -> Content {
    let mut items = Vec::from_iter(items.into_iter().map(Some));
    let each = after.iter().zip(counterparts(before, after)).filter_map(|(new, old)| {
        match old.map(|old| (before[old], items.get_mut(old).and_then(Option::take))) {
            Some((old, Some(written))) => Some(rebase(written, old, *new)),
            // An item that admission appends, such as a default toleration.
            Some((old, None)) if is_equal(old, *new) => None,
            _ => Some(Node::from_value(*new)),
        }
    });
    Content::List(each.collect())
}
