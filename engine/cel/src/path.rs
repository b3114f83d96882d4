//! The way from an object's root to one of its fields.

use std::fmt::{self, Write};
use std::str::FromStr;

use crate::Value;
use crate::syntax::{Literal, read_quoted};

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// Into a map.
    Key(String),
    /// Into a list.
    Index(usize),
}

/// A field's path. It displays as in CEL: `spec.containers[1].image`, `metadata.labels['a/b']`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Segment>);

impl Path {
    /// The path of names that `dotted` joins with dots.
    pub fn of_keys(dotted: &str) -> Path {
        Path(dotted.split('.').map(|key| Segment::Key(key.to_owned())).collect())
    }

    /// This path, one field further.
    pub fn key(&self, key: &str) -> Path {
        self.with(Segment::Key(key.to_owned()))
    }

    /// This path, one element further.
    pub fn index(&self, index: usize) -> Path {
        self.with(Segment::Index(index))
    }

    /// The path as it displays, without the cost of a formatter.
    #[doc(hidden)]
    pub fn text(&self) -> String {
        let mut text = String::with_capacity(16 * self.0.len());
        for segment in &self.0 {
            match segment {
                Segment::Index(index) => _ = write!(text, "[{index}]"),
                Segment::Key(key) if !is_identifier(key) => push_quoted(&mut text, key),
                Segment::Key(key) if text.is_empty() => text.push_str(key),
                Segment::Key(key) => text.extend([".", key]),
            }
        }
        text
    }

    fn with(&self, segment: Segment) -> Path {
        Path(self.0.iter().cloned().chain([segment]).collect())
    }

    /// What stands at this path in `root`.
    pub fn find<'a>(&self, root: Value<'a>) -> Option<Value<'a>> {
        self.0.iter().try_fold(root, |value, segment| segment.find(value))
    }
}

impl Segment {
    pub(crate) fn find<'a>(&self, container: Value<'a>) -> Option<Value<'a>> {
        match self {
            Segment::Key(key) => container.field(key),
            Segment::Index(index) => container.as_list()?.get(*index).copied(),
        }
    }
}

/// Reads a path as it displays. A key after a dot may hold anything but `.` and `[`.
impl FromStr for Path {
    type Err = ();

    fn from_str(mut text: &str) -> Result<Path, ()> {
        let mut segments = Vec::new();
        while !text.is_empty() {
            let (segment, rest) = match text.strip_prefix('[') {
                Some(inside) => bracketed(inside).ok_or(())?,
                None => {
                    let name =
                        if segments.is_empty() { text } else { text.strip_prefix('.').ok_or(())? };
                    let (name, rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                    (
                        Segment::Key(
                            Some(name).filter(|name| !name.is_empty()).ok_or(())?.to_owned(),
                        ),
                        rest,
                    )
                }
            };
            segments.push(segment);
            text = rest;
        }
        Ok(Path(segments))
    }
}

/// The index or quoted key at the start of `text`, and what follows its closing bracket.
fn bracketed(text: &str) -> Option<(Segment, &str)> {
    match read_quoted(text) {
        Some(Ok((Literal::String(key), length))) => {
            Some((Segment::Key(key), text[length..].strip_prefix(']')?))
        }
        _ => text
            .split_once(']')
            .and_then(|(digits, rest)| Some((Segment::Index(digits.parse().ok()?), rest))),
    }
}

/// Appends a key as a CEL string.
fn push_quoted(text: &mut String, key: &str) {
    text.push_str("['");
    for character in key.chars() {
        match character {
            '\\' | '\'' => text.extend(['\\', character]),
            _ if character.is_control() => _ = write!(text, "\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text.push_str("']");
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text())
    }
}

fn is_identifier(key: &str) -> bool {
    key.starts_with(|first: char| !first.is_ascii_digit())
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
