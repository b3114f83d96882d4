//! Parses one YAML document into nodes, with the result that kubectl gets when it converts to JSON.
//!
//! ```text
//! cursor, styles -> scanner -> parser -> builder, resolve -> Node
//! ```
//!
//! The grammar is that of kubectl's YAML library, and a YAML 1.2 parser cannot replace it. To
//! kubectl, U+0085 ends a comment, so a YAML 1.2 parser would miss a field that the cluster gets.
//! Such a parser would also reject the loosely indented brackets and quotes that real policies
//! have.

mod builder;
mod cursor;
mod parser;
mod resolve;
mod scanner;
mod styles;
#[cfg(test)]
mod tests;

use celgate_cel::{Arena, Value};

pub(super) use builder::AliasBudget;
use builder::Builder;
use parser::Parser;
pub(crate) use resolve::decode_base64;
pub(super) use styles::escape;

use super::source::BYTE_ORDER_MARK;
use super::source::PositionTracker;
use super::stream::{MAX_DOCUMENT_BYTES, SyntaxError, TOO_LARGE};
use super::{Node, Position, RepeatedKeys};

/// The first document of `text` as a value.
pub fn parse_yaml_value<'a>(text: &str, arena: &'a Arena) -> Result<Value<'a>, String> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    match read(text, Position::START, &mut AliasBudget::default(), &mut RepeatedKeys::new()) {
        Ok((node, _)) => Ok(node.to_value(arena)),
        Err(SyntaxError { offset, cause }) => {
            let position = PositionTracker::new(text, Position::START).advance_to(offset);
            Err(format!("line {}: {cause}", position.line))
        }
    }
}

/// Parses the first document of `text`, which begins at `start` in its file. Also returns the
/// offset of any text that follows the document.
pub(super) fn read(
    text: &str,
    start: Position,
    aliases: &mut AliasBudget,
    repeated: &mut RepeatedKeys,
) -> Result<(Node, Option<usize>), SyntaxError> {
    if text.len() > MAX_DOCUMENT_BYTES {
        return Err(SyntaxError::new(0, TOO_LARGE));
    }
    aliases.refill(text.len());
    Parser::new(text, Builder::new(aliases, repeated), PositionTracker::new(text, start))?
        .document()
}
