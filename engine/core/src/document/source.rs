//! The text of a file.

use std::fmt;
use std::sync::OnceLock;

use super::Position;
use crate::document::{Diagnostic, Location};

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

/// A longer line gets no excerpt. Such a line is usually a whole file of compact JSON.
const MAX_EXCERPT_BYTES: usize = 4096;

/// A named text that holds YAML or JSON documents.
pub struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// A text under the name that diagnostics should give it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        let mut text = text.into();
        if text.starts_with(BYTE_ORDER_MARK) {
            text.remove(0);
        }
        Source { name: name.into(), text, line_starts: OnceLock::new() }
    }

    /// Decodes UTF-8, or UTF-16 that starts with a byte order mark, as a redirection in Windows
    /// PowerShell writes it. The error gives the line where the bytes are neither.
    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Result<Source, Diagnostic> {
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Source::new(name, text);
        // UTF-16 with no mark, and UTF-32, decode to text with a NUL beside each ASCII letter.
        if source.text.chars().take(2).any(|character| character == '\0') {
            let message = "the text is neither UTF-8 nor UTF-16 with a byte order mark";
            let help = "save the file as UTF-8".to_owned();
            return Err(source.error_at(Position::START, message).with_help(help));
        }
        if is_malformed {
            let offset = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
            let encoding = encoding.name().trim_end_matches(['L', 'B', 'E']);
            let message = format!("the text is not valid {encoding}");
            return Err(source.error_at(source.position_of(offset), message));
        }
        Ok(source)
    }

    /// The name that diagnostics give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// A line without its ending, counted from 1; "" if there is none.
    pub(crate) fn line(&self, line: u32) -> &str {
        let next = self.line_start(line.saturating_add(1)).unwrap_or(self.text.len());
        let text = self.line_start(line).map_or("", |start| &self.text[start..next]);
        text.trim_end_matches(['\n', '\r'])
    }

    /// The location of `position`, with an excerpt. `width` stops at the end of the line.
    pub(crate) fn locate(&self, position: Position, width: usize) -> Location {
        let line = self.line(position.line);
        if line.len() > MAX_EXCERPT_BYTES {
            return Location { width: width.max(1), ..self.point(position) };
        }
        let before = position.column.saturating_sub(1) as usize;
        let width = line.chars().skip(before).take(width).count().max(1);
        Location { width, excerpt: Some(line.to_owned()), ..self.point(position) }
    }

    /// An error with no excerpt.
    pub(crate) fn error_at(&self, position: Position, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.point(position))
    }

    /// The location of `position`, without an excerpt.
    pub(crate) fn point(&self, position: Position) -> Location {
        let (line, column) = (position.line as usize, position.column as usize);
        Location { file: self.name.clone(), line, column, width: 1, excerpt: None }
    }

    pub(super) fn position_of(&self, offset: usize) -> Position {
        let line = self.line_starts().partition_point(|start| *start <= offset);
        let before = self.text.get(self.line_starts()[line - 1]..offset).unwrap_or("");
        Position { line: line as u32, column: before.chars().count() as u32 + 1 }
    }

    pub(super) fn offset_of(&self, position: Position) -> Option<usize> {
        let start = self.line_start(position.line)?;
        let before = position.column.checked_sub(1)? as usize;
        Some(start + self.text[start..].char_indices().nth(before)?.0)
    }

    fn line_start(&self, line: u32) -> Option<usize> {
        self.line_starts().get(line.checked_sub(1)? as usize).copied()
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends = (0..bytes.len()).filter(|offset| ends_line(bytes, *offset));
            [0].into_iter().chain(ends.map(|end| end + 1)).collect()
        })
    }
}

/// Leaves out the text, which may hold a Secret.
impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

fn ends_line(bytes: &[u8], offset: usize) -> bool {
    bytes[offset] == b'\n' || (bytes[offset] == b'\r' && bytes.get(offset + 1) != Some(&b'\n'))
}

/// Turns byte offsets into lines and columns, in one pass over a text.
#[derive(Clone)]
pub(super) struct PositionTracker<'a> {
    bytes: &'a [u8],
    offset: usize,
    position: Position,
}

impl<'a> PositionTracker<'a> {
    /// For a text that starts at `position` in its file.
    pub(super) fn new(text: &'a str, position: Position) -> Self {
        PositionTracker { bytes: text.as_bytes(), offset: 0, position }
    }

    /// The position of `offset`. Offsets must not decrease from one call to the next.
    pub(super) fn advance_to(&mut self, offset: usize) -> Position {
        let Position { line, column } = &mut self.position;
        for index in self.offset..offset.min(self.bytes.len()) {
            if ends_line(self.bytes, index) {
                (*line, *column) = (line.saturating_add(1), 1);
            } else {
                let starts_character = self.bytes[index] & 0xC0 != 0x80;
                *column = column.saturating_add(u32::from(starts_character));
            }
        }
        self.offset = self.offset.max(offset);
        self.position
    }
}
