//! Maps a range of a string's value, such as part of a CEL expression, to its location in the file.
//!
//! YAML's folding and indentation change only white space. So in every scalar style, the value's
//! other characters appear in the file in the same order, some of them as escapes.

use std::ops::Range;

use super::{Node, Source};
use crate::document::Location;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
}

impl Source {
    /// The location of `bytes` of the string `node`. The width stops at the end of the line.
    pub(crate) fn locate_in_scalar(&self, node: &Node, bytes: Range<usize>) -> Option<Location> {
        let value = node.as_str()?;
        let start = self.offset_of(node.position?)?;
        let text = &self.text()[start..];
        let (opening, style) = match text.bytes().next()? {
            b'"' => (1, Style::DoubleQuoted),
            b'\'' => (1, Style::SingleQuoted),
            b'|' | b'>' => (text.find(['\n', '\r'])?, Style::Plain),
            _ => (0, Style::Plain),
        };
        let found = align(value, &bytes, text, opening, style)?;
        let width = text[found.clone()].chars().count();
        Some(self.locate(self.position_of(start + found.start), width))
    }
}

/// The range of `text` that encodes `bytes` of `value`. For bytes past the last visible character,
/// it is the empty range after that character.
fn align(
    value: &str,
    bytes: &Range<usize>,
    text: &str,
    mut offset: usize,
    style: Style,
) -> Option<Range<usize>> {
    let mut found: Option<Range<usize>> = None;
    for (index, wanted) in value.char_indices().filter(|(_, wanted)| !wanted.is_whitespace()) {
        if found.is_some() && index >= bytes.end {
            break;
        }
        let (character, length) = loop {
            let (character, length) = next_character(text.get(offset..)?, style)?;
            offset += length;
            if !character.is_whitespace() {
                break (character, length);
            }
        };
        if character != wanted {
            return None;
        }
        if index >= bytes.start {
            found = Some(found.map_or(offset - length, |found| found.start)..offset);
        }
    }
    found.or(Some(offset..offset))
}

/// Decodes the first character of `text`. Returns it with the length of its encoding in bytes.
fn next_character(text: &str, style: Style) -> Option<(char, usize)> {
    match (text.chars().next()?, style) {
        ('\'', Style::SingleQuoted) => text.starts_with("''").then_some(('\'', 2)),
        ('\\', Style::DoubleQuoted) => super::yaml::escape(text).or_else(|| surrogate_pair(text)),
        (character, _) => Some((character, character.len_utf8())),
    }
}

/// Decodes a pair of `\u` escapes, which is how JSON writes a character above U+FFFF.
fn surrogate_pair(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    match char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()? {
        Ok(character) => Some((character, 12)),
        Err(_) => Some((char::REPLACEMENT_CHARACTER, 6)),
    }
}
