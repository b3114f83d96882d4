//! JSON to nodes.

use celgate_cel::json::{JsonError, Scanner, Token};

use super::source::{BYTE_ORDER_MARK, PositionTracker};
use super::stream::{MAX_DOCUMENT_BYTES, SyntaxError, TOO_LARGE};
use super::{Content, Entry, Node, RepeatedKeys};

/// The first value at or after `offset`, and the offset of its end.
pub(super) fn read(
    text: &str,
    offset: usize,
    tracker: &mut PositionTracker<'_>,
    repeated: &mut RepeatedKeys,
) -> Result<Option<(Node, usize)>, SyntaxError> {
    let rest = text[offset..].trim_start_matches([' ', '\t', '\r', '\n', BYTE_ORDER_MARK]);
    if rest.is_empty() {
        return Ok(None);
    }
    let start = text.len() - rest.len();
    let mut reader = Reader { scanner: Scanner::new(rest), start, tracker, repeated };
    match reader.node() {
        Ok(node) => Ok(Some((node, start + reader.scanner.offset()))),
        Err(error) => Err(SyntaxError { offset: start + error.offset, ..error }),
    }
}

impl From<JsonError> for SyntaxError {
    fn from(error: JsonError) -> Self {
        SyntaxError::new(error.offset, error.cause)
    }
}

struct Reader<'a, 't> {
    scanner: Scanner<'a>,
    start: usize,
    tracker: &'a mut PositionTracker<'t>,
    repeated: &'a mut RepeatedKeys,
}

impl Reader<'_, '_> {
    fn node(&mut self) -> Result<Node, SyntaxError> {
        let offset = self.scanner.next_offset().unwrap_or_default();
        let position = Some(self.tracker.advance_to(self.start + offset));
        let content = match self.scanner.value()? {
            Token::Null => Content::Null,
            Token::Bool(value) => Content::Bool(value),
            Token::Int(number) => Content::Int(number),
            Token::Double(number) => Content::number(number),
            Token::String(text) => Content::String(text.into_owned()),
            Token::List => self.list()?,
            Token::Map => self.map()?,
        };
        if self.scanner.offset() > MAX_DOCUMENT_BYTES {
            return Err(SyntaxError::new(0, TOO_LARGE));
        }
        Ok(Node { position, content })
    }

    fn list(&mut self) -> Result<Content, SyntaxError> {
        let mut items = Vec::new();
        while self.scanner.next_element()? {
            items.push(self.node()?);
        }
        Ok(Content::List(items))
    }

    fn map(&mut self) -> Result<Content, SyntaxError> {
        let mut entries = Vec::new();
        while let Some((key, offset)) = self.scanner.next_key()? {
            let position = Some(self.tracker.advance_to(self.start + offset));
            entries.push(Entry { key: key.into_owned(), position, value: self.node()? });
        }
        Ok(Content::map_reporting_repeats(entries, |_, last| self.repeated.extend(last.position)))
    }
}
