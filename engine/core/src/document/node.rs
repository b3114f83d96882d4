//! A JSON-shaped tree with positions.

use std::collections::{BTreeSet, HashMap};

use celgate_cel::{Arena, Map, Segment, Value};

use super::strings::string_value;

/// A place in a [`Source`](super::Source): line and column from 1, the column in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Position {
    pub(crate) const START: Position = Position { line: 1, column: 1 };
}

/// The positions of the keys that repeat an earlier key of their map.
pub(crate) type RepeatedKeys = BTreeSet<Position>;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Where the node starts: at a scalar's opening quote or first character, or at a block map's
    /// first key. `None` for a node that is in no file, such as a default.
    pub(crate) position: Option<Position>,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    String(String),
    List(Vec<Node>),
    /// The keys are distinct.
    Map(Vec<Entry>),
    /// A value that the file does not tell, such as an encrypted one. No parser gives it.
    Unknown {
        /// What messages call it.
        name: Box<str>,
        is_string: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: String,
    /// The position of the key.
    pub(crate) position: Option<Position>,
    pub(crate) value: Node,
}

impl From<Content> for Node {
    fn from(content: Content) -> Node {
        Node { position: None, content }
    }
}

impl Content {
    /// A number as it reaches the API server: kubectl writes `1.0` as `1`.
    pub(crate) fn number(number: f64) -> Content {
        let whole = (number.fract() == 0.0).then(|| number.to_string().parse().ok());
        whole.flatten().map_or(Content::Double(number), Content::Int)
    }

    /// A map of `entries`. If a key is repeated, its last entry wins.
    pub(crate) fn map(entries: Vec<Entry>) -> Content {
        Content::map_reporting_repeats(entries, |_, _| ())
    }

    /// Like [`Content::map`], and calls `on_repeat` with each dropped entry and the entry that
    /// wins.
    pub(super) fn map_reporting_repeats(
        mut entries: Vec<Entry>,
        mut on_repeat: impl FnMut(&Entry, &Entry),
    ) -> Content {
        const MAX_COMPARED: usize = 16;
        let repeats = |index: usize| entries[..index].iter().any(|e| e.key == entries[index].key);
        if entries.len() > MAX_COMPARED || (1..entries.len()).any(repeats) {
            let mut seen = HashMap::with_capacity(entries.len());
            let mut is_last = Vec::from_iter(entries.iter().rev().map(|entry| {
                let last = *seen.entry(&entry.key).or_insert(entry);
                let is_last = std::ptr::eq(entry, last);
                if !is_last {
                    on_repeat(entry, last);
                }
                is_last
            }));
            entries.retain(|_| is_last.pop() == Some(true));
        }
        Content::Map(entries)
    }

    /// The name of the type, for messages.
    pub(crate) fn description(&self) -> &'static str {
        match self {
            Content::Null => "null",
            Content::Bool(_) => "a boolean",
            Content::Int(_) => "an integer",
            Content::Double(_) => "a number",
            Content::String(_) => "a string",
            Content::List(_) => "a list",
            Content::Map(_) => "a map",
            Content::Unknown { .. } => "an unknown value",
        }
    }
}

impl Node {
    /// Converts a CEL value. A value of a type that JSON lacks becomes null, and an entry whose key
    /// is not a string is left out.
    pub(crate) fn from_value(value: Value<'_>) -> Node {
        let entry = |(key, value): &(Value<'_>, Value<'_>)| {
            let key = key.as_str()?.to_owned();
            Some(Entry { key, position: None, value: Node::from_value(*value) })
        };
        Node::from(match value {
            Value::Bool(value) => Content::Bool(value),
            Value::Int(number) => Content::Int(number),
            Value::Uint(number) => {
                number.try_into().map_or(Content::Double(number as f64), Content::Int)
            }
            Value::Double(number) => Content::Double(number),
            Value::String(text) => Content::String(text.to_owned()),
            Value::List(items) => {
                Content::List(items.iter().copied().map(Node::from_value).collect())
            }
            Value::Map(map) => Content::Map(map.entries().iter().filter_map(entry).collect()),
            other => other.unknown_parts().map_or(Content::Null, |(name, is_string)| {
                Content::Unknown { name: name.into(), is_string }
            }),
        })
    }

    /// The first unknown value in the tree.
    pub(crate) fn find_unknown(&self) -> Option<&Node> {
        match &self.content {
            Content::Unknown { .. } => Some(self),
            Content::List(items) => items.iter().find_map(Node::find_unknown),
            Content::Map(entries) => entries.iter().find_map(|entry| entry.value.find_unknown()),
            _ => None,
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self.content, Content::Unknown { .. })
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The entries of a map. Empty for any other node.
    pub(crate) fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// The items of a list. Empty for any other node.
    pub(crate) fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content { items } else { &[] }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Content::String(text) = &self.content { Some(text) } else { None }
    }

    /// The string at the path `keys`, or "".
    pub(crate) fn text_at(&self, keys: &[&str]) -> &str {
        keys.iter().try_fold(self, |node, key| node.get(key)).and_then(Node::as_str).unwrap_or("")
    }

    /// Sets the field at the path `keys`, creating missing maps. `None` removes the field.
    pub(crate) fn set_at(&mut self, keys: &[&str], content: Option<Content>) {
        let Some((key, rest)) = keys.split_first() else { return };
        if self.is_null() && content.is_some() {
            self.content = Content::Map(Vec::new());
        }
        let Content::Map(entries) = &mut self.content else { return };
        let index = entries.iter().position(|entry| entry.key == *key);
        let entry = match (index, &content) {
            (Some(index), None) if rest.is_empty() => return drop(entries.remove(index)),
            (None, None) => return,
            (Some(index), _) => &mut entries[index],
            (None, Some(_)) => entries.push_mut(Entry {
                key: (*key).to_owned(),
                position: None,
                value: Content::Null.into(),
            }),
        };
        match content {
            Some(content) if rest.is_empty() => entry.value.content = content,
            content => entry.value.set_at(rest, content),
        }
    }

    pub(crate) fn child(&self, segment: &Segment) -> Option<&Node> {
        match segment {
            Segment::Key(key) => self.get(key),
            Segment::Index(index) => self.items().get(*index),
        }
    }

    /// Copies the tree into `arena` as a CEL value, which does not borrow from the tree.
    pub(crate) fn to_value<'a>(&self, arena: &'a Arena) -> Value<'a> {
        match &self.content {
            Content::Null => Value::Null,
            Content::Bool(value) => Value::Bool(*value),
            Content::Int(number) => Value::Int(*number),
            Content::Double(number) => Value::Double(*number),
            Content::String(text) => Value::String(arena.alloc_str(text)),
            Content::Unknown { name, is_string } => Value::unknown(arena, name, *is_string),
            Content::List(items) => Value::List(
                arena.alloc_slice_fill_iter(items.iter().map(|item| item.to_value(arena))),
            ),
            Content::Map(entries) => {
                let pair =
                    |entry: &Entry| (string_value(&entry.key, arena), entry.value.to_value(arena));
                Value::Map(Map::arrange(arena.alloc_slice_fill_iter(entries.iter().map(pair))))
            }
        }
    }
}
