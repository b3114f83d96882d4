//! Finds where a document's fields are in its file, without quoting a Secret's lines.

use std::ops::RangeInclusive;

use celgate_cel::{Path, Segment};

use super::Manifest;
use crate::document::{Content, Location, Node, Position};

impl Manifest {
    /// Where a field is written: at its value if that is a scalar, else at its key. A field that is
    /// not in the file is located at its nearest ancestor that is.
    pub(crate) fn locate_field(&self, path: &Path) -> Location {
        let mut node = self.node();
        let mut span = (self.tree.position(), first_key_width(node));
        for (depth, segment) in path.0.iter().enumerate() {
            let Some(child) = node.child(segment).filter(|child| child.position.is_some()) else {
                break;
            };
            let is_scalar =
                !matches!(child.content, Content::List(_) | Content::Map(_) | Content::Null);
            span = match segment {
                _ if is_scalar && depth + 1 == path.0.len() => {
                    (child.position, self.scalar_width(child))
                }
                Segment::Key(key) => {
                    (node.entry(key).and_then(|entry| entry.position), key.chars().count())
                }
                Segment::Index(_) => (child.position, first_key_width(child)),
            };
            node = child;
        }
        self.locate(span.0, span.1)
    }

    pub(crate) fn locate(&self, position: Option<Position>, width: usize) -> Location {
        let position = position.or(self.tree.position()).unwrap_or(Position::START);
        self.without_secrets(self.source().locate(position, width))
    }

    pub(crate) fn without_secrets(&self, mut location: Location) -> Location {
        if self.file.secret_lines.iter().any(|lines| lines.contains(&(location.line as u32))) {
            (location.excerpt, location.width) = (None, 1);
        }
        location
    }

    /// The characters that a scalar takes on its first line.
    fn scalar_width(&self, scalar: &Node) -> usize {
        let Some(position) = scalar.position else { return 1 };
        let line = self.source().locate(position, 1).excerpt.unwrap_or_default();
        let rest: String = line.chars().skip(position.column as usize - 1).collect();
        let end = match (rest.chars().next(), scalar.as_str()) {
            (Some(quote @ ('"' | '\'')), _) => rest[1..].find(quote).map(|inside| inside + 2),
            (_, Some(text)) if rest.starts_with(text) => Some(text.len()),
            _ => rest.find([' ', ',', ']', '}']),
        };
        rest[..end.unwrap_or(rest.len())].chars().count()
    }
}

fn first_key_width(node: &Node) -> usize {
    let first = node.entries().first().filter(|entry| entry.position == node.position);
    first.map_or(1, |entry| entry.key.chars().count())
}

fn children(node: &Node) -> impl Iterator<Item = &Node> {
    node.items().iter().chain(node.entries().iter().map(|entry| &entry.value))
}

/// Adds the lines of each Secret within `node`.
pub(super) fn find_secrets(node: &Node, lines: &mut Vec<RangeInclusive<u32>>) {
    let holds_data = ["data", "stringData", "metadata"].iter().any(|key| node.get(key).is_some());
    if holds_data && node.text_at(&["kind"]).trim_end_matches("List").eq_ignore_ascii_case("Secret")
    {
        let (mut first, mut last) = (u32::MAX, 0);
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            for position in
                node.entries().iter().map(|entry| entry.position).chain([node.position]).flatten()
            {
                (first, last) = (first.min(position.line), last.max(position.line));
            }
            pending.extend(children(node));
        }
        lines.push(first..=last);
    } else {
        children(node).for_each(|child| find_secrets(child, lines));
    }
}
