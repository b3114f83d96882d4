//! One YAML document to nodes, as kubectl turns it into JSON.
//!
//! ```text
//! cursor, styles -> scanner -> parser -> builder, meaning -> Node
//! ```
//!
//! The grammar is that of kubectl's YAML library, which a YAML 1.2 parser cannot stand in for.
//! To kubectl, U+0085 ends a comment, so such a parser would miss a field that the cluster gets.
//! It would also refuse the loosely indented brackets and quotes that real policies have.

mod builder;
mod cursor;
mod meaning;
mod parser;
mod scanner;
mod styles;
#[cfg(test)]
mod tests;

use celgate_cel::{Arena, Value};

pub(super) use builder::Allowance;
use builder::Builder;
pub(crate) use meaning::decode_base64;
use parser::Parser;
pub(super) use styles::escape;

use super::source::BYTE_ORDER_MARK;
use super::source::Tracker;
use super::stream::{MAX_DOCUMENT_BYTES, Malformed, TOO_LARGE};
use super::{Node, Position, RepeatedKeys};

/// The first document of `text` as a value.
pub(crate) fn parse_yaml_value<'a>(text: &str, arena: &'a Arena) -> Result<Value<'a>, String> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    match read(text, Position::START, &mut Allowance::default(), &mut RepeatedKeys::new()) {
        Ok((node, _)) => Ok(node.to_value(arena)),
        Err(Malformed { offset, cause }) => {
            let position = Tracker::new(text, Position::START).advance_to(offset);
            Err(format!("line {}: {cause}", position.line))
        }
    }
}

/// The first document of `text`, which stands at `start` in its file, and the offset of whatever
/// follows that document.
pub(super) fn read(
    text: &str,
    start: Position,
    aliases: &mut Allowance,
    repeated: &mut RepeatedKeys,
) -> Result<(Node, Option<usize>), Malformed> {
    if text.len() > MAX_DOCUMENT_BYTES {
        return Err(Malformed::new(0, TOO_LARGE));
    }
    aliases.top_up(text.len());
    Parser::new(text, Builder::new(aliases, repeated), Tracker::new(text, start))?.document()
}
