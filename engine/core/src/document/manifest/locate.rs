//! Finds where a document's fields are in its file, without quoting a Secret's lines.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use celgate_cel::internal::is_serialized_secret;
use celgate_cel::{Path, Segment};

use super::Manifest;
use crate::document::{Content, Entry, Location, Node, Position};

/// A map with more entries is indexed, since scanning it for each of them takes quadratic time.
const MAX_SCANNED_ENTRIES: usize = 32;

/// Locates any number of one manifest's fields.
pub(crate) struct FieldLocator<'m> {
    manifest: &'m Manifest,
    /// The entries of each large map that a path has passed through, by the map's address.
    indexes: HashMap<*const Node, HashMap<&'m str, &'m Entry>>,
}

pub(crate) struct LocatedField {
    /// At the field's value if that is a scalar, else at its key.
    pub(crate) location: Location,
    /// If the field is not in the file, `location` is that of its nearest ancestor that is.
    pub(crate) is_written: bool,
}

impl<'m> FieldLocator<'m> {
    pub(crate) fn new(manifest: &'m Manifest) -> Self {
        FieldLocator { manifest, indexes: HashMap::new() }
    }

    pub(crate) fn locate(&mut self, path: &Path) -> LocatedField {
        let manifest = self.manifest;
        let mut node = manifest.node();
        let mut span = (manifest.tree.position(), first_key_width(node));
        let mut is_in_file = true;
        for (depth, segment) in path.0.iter().enumerate() {
            let found = match segment {
                Segment::Key(key) => {
                    self.entry(node, key).map(|it| (&it.value, (it.position, key.chars().count())))
                }
                Segment::Index(index) => {
                    node.items().get(*index).map(|it| (it, (it.position, first_key_width(it))))
                }
            };
            let Some((child, start)) = found else {
                return LocatedField {
                    location: manifest.locate(span.0, span.1),
                    is_written: false,
                };
            };
            is_in_file &= child.position.is_some();
            let is_scalar =
                !matches!(child.content, Content::List(_) | Content::Map(_) | Content::Null);
            span = match is_scalar && depth + 1 == path.0.len() {
                _ if !is_in_file => span,
                true => (child.position, manifest.scalar_width(child)),
                false => start,
            };
            node = child;
        }
        LocatedField {
            location: manifest.locate(span.0, span.1),
            is_written: node.position.is_some(),
        }
    }

    fn entry(&mut self, map: &'m Node, key: &str) -> Option<&'m Entry> {
        if map.entries().len() <= MAX_SCANNED_ENTRIES {
            return map.entry(key);
        }
        let by_key = || map.entries().iter().map(|entry| (entry.key.as_str(), entry)).collect();
        self.indexes.entry(map).or_insert_with(by_key).get(key).copied()
    }
}

impl Manifest {
    /// Where one field is written. See [`LocatedField`].
    pub(crate) fn locate_field(&self, path: &Path) -> Location {
        FieldLocator::new(self).locate(path).location
    }

    pub(crate) fn locate(&self, position: Option<Position>, width: usize) -> Location {
        let position = position.or(self.tree.position()).unwrap_or(Position::START);
        self.without_secrets(self.source().locate(position, width))
    }

    pub(crate) fn without_secrets(&self, mut location: Location) -> Location {
        let ranges = &self.file.secret_lines;
        let line = location.line as u32;
        if ranges
            .get(ranges.partition_point(|it| *it.end() < line))
            .is_some_and(|it| it.contains(&line))
        {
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

/// Whether `node` is a Secret, a list or a serialized copy of one, or a lock's patch for one.
fn is_secret(node: &Node) -> bool {
    let has_content =
        ["data", "stringData", "metadata", "items"].iter().any(|key| node.get(key).is_some());
    has_content && node.text_at(&["kind"]).trim_end_matches("List").eq_ignore_ascii_case("Secret")
        || node.text_at(&["targetObjectRef", "kind"]) == "Secret"
        || node.as_str().is_some_and(is_serialized_secret)
}

/// Sorts the ranges and joins those that overlap, so that a line can be searched for.
pub(super) fn merge_ranges(ranges: &mut Vec<RangeInclusive<u32>>) {
    ranges.sort_by_key(|range| *range.start());
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start() <= earlier.end();
        if overlaps {
            *earlier = *earlier.start()..=*earlier.end().max(later.end());
        }
        overlaps
    });
}

/// Adds the lines of each Secret within `node`.
pub(super) fn find_secrets(node: &Node, lines: &mut Vec<RangeInclusive<u32>>) {
    if is_secret(node) {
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
