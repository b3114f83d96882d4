//! One YAML document to nodes, as kubectl turns it into JSON.

mod builder;
mod scalar;

use celgate_cel::{Arena, Value};
use saphyr_parser::{Event as Parsed, Marker, Parser, ScalarStyle};

pub(super) use builder::Allowance;
use builder::{Builder, Event};
use scalar::Tag;
pub(super) use scalar::escape;

use super::source::Tracker;
use super::stream::{MOST_DOCUMENT_BYTES, Malformed, TOO_LARGE};
use super::{Node, Position};

/// The first document of `text` as a value.
pub(crate) fn parse_yaml_value<'a>(text: &str, arena: &'a Arena) -> Result<Value<'a>, String> {
    match read(text, Position { line: 1, column: 1 }, &mut Allowance::default()) {
        Ok(node) => Ok(node.to_value(arena)),
        Err(Malformed { offset, cause }) => {
            Err(format!("line {}: {cause}", Tracker::new(text).advance_to(offset).line))
        }
    }
}

/// Reads the first document of `text`, which starts at `first` in its file.
pub(super) fn read(
    text: &str,
    first: Position,
    aliases: &mut Allowance,
) -> Result<Node, Malformed> {
    if text.len() > MOST_DOCUMENT_BYTES {
        return Err(Malformed::new(0, TOO_LARGE));
    }
    let malformed = |at: &Marker, cause: &str| {
        Malformed::new(text.char_indices().nth(at.index()).map_or(text.len(), |at| at.0), cause)
    };
    aliases.top_up(text.len());
    let mut builder = Builder::new(aliases);
    for parsed in Parser::new_from_str(text) {
        let (parsed, span) = parsed.map_err(|error| malformed(error.marker(), error.info()))?;
        let line = first.line + span.start.line() as u32 - 1;
        let at = Position { line, column: span.start.col() as u32 + 1 };
        if let Parsed::Scalar(_, _, anchor @ 1.., _)
        | Parsed::SequenceStart(anchor @ 1.., _)
        | Parsed::MappingStart(anchor @ 1.., _) = parsed
        {
            builder.anchor(anchor);
        }
        let result = match parsed {
            Parsed::Scalar(text, style, _, tag) => {
                let tag = match tag {
                    Some(tag) => Tag::named(&format!("{}{}", tag.handle, tag.suffix)),
                    None if style == ScalarStyle::Plain => Tag::Implied,
                    None => Tag::String,
                };
                builder.push(Event::Scalar(text, tag, at))
            }
            Parsed::SequenceStart(..) => builder.push(Event::OpenList(at)),
            Parsed::MappingStart(..) => builder.push(Event::OpenMap(at)),
            Parsed::SequenceEnd | Parsed::MappingEnd => builder.push(Event::Close),
            Parsed::Alias(anchor) => builder.alias(anchor),
            Parsed::DocumentEnd => break,
            _ => Ok(()),
        };
        result.map_err(|cause| malformed(&span.start, cause))?;
    }
    Ok(builder.finish())
}
