//! `json.unmarshal` and `json.marshal`, which read and write as Go's `encoding/json` does.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::yaml::{MAX_EXPANSION, with_doubles};
use crate::library::{Library, only_text, time};
use crate::run::{Frame, Outcome};
use crate::{Error, Map, Type, Value, json, stack};

pub(super) fn declare(library: &mut Library) {
    library.function("json.unmarshal", [Type::String], Type::Dyn, unmarshal);
    library.function("json.marshal", [Type::Dyn], Type::String, |frame, arguments| {
        let mut text = String::new();
        write(frame, &mut text, *arguments.first().ok_or(Error::NO_OVERLOAD)?)?;
        frame.string(&text)
    });
}

fn unmarshal<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let text = only_text(arguments)?;
    frame.reserve(text.len().saturating_mul(MAX_EXPANSION))?;
    let value = json::parse(text, frame.arena);
    with_doubles(frame, value.map_err(|cause| Error::new(format!("json.unmarshal: {cause}")))?)
}

fn unsupported(what: &str) -> Error {
    Error::new(format!("json.marshal: JSON cannot hold {what}"))
}

fn write(frame: &Frame<'_>, out: &mut String, value: Value<'_>) -> Result<(), Error> {
    frame.budget.work(8)?;
    let text = match value {
        Value::Null | Value::Optional(None) => "null".to_owned(),
        Value::Optional(Some(value)) => return stack::deeper(|| write(frame, out, *value)),
        Value::Bool(value) => value.to_string(),
        Value::Int(number) | Value::Duration(number) => number.to_string(),
        Value::Uint(number) => number.to_string(),
        Value::Double(number) if !number.is_finite() => return Err(unsupported("NaN or infinity")),
        Value::Double(number) if number.abs() >= 1e21 => format!("{number:e}").replace('e', "e+"),
        Value::Double(number) if number != 0.0 && number.abs() < 1e-6 => format!("{number:e}"),
        Value::Double(number) => number.to_string(),
        Value::String(text) => return write_string(frame, out, text),
        Value::Bytes(bytes) => format!("\"{}\"", STANDARD.encode(bytes)),
        Value::Timestamp(at) => format!("\"{}\"", time::timestamp_text(at)),
        Value::List(items) => return stack::deeper(|| write_list(frame, out, items)),
        Value::Map(map) => return stack::deeper(|| write_map(frame, out, map)),
        Value::Type(_) | Value::Opaque(_) => {
            return Err(unsupported(&format!("a {}", value.type_name())));
        }
    };
    frame.append(out, &text)
}

fn write_list(frame: &Frame<'_>, out: &mut String, items: &[Value<'_>]) -> Result<(), Error> {
    frame.append(out, "[")?;
    for (position, item) in items.iter().enumerate() {
        frame.append(out, if position == 0 { "" } else { "," })?;
        write(frame, out, *item)?;
    }
    frame.append(out, "]")
}

fn write_map(frame: &Frame<'_>, out: &mut String, map: Map<'_>) -> Result<(), Error> {
    let entries = map.entries().iter().map(|(key, value)| Some((key.as_str()?, *value)));
    let mut entries = entries
        .collect::<Option<Vec<_>>>()
        .ok_or_else(|| unsupported("a key that is no string"))?;
    entries.sort_by_key(|(key, _)| *key);
    frame.append(out, "{")?;
    for (position, (key, value)) in entries.into_iter().enumerate() {
        frame.append(out, if position == 0 { "" } else { "," })?;
        write_string(frame, out, key)?;
        frame.append(out, ":")?;
        write(frame, out, value)?;
    }
    frame.append(out, "}")
}

/// Go also escapes what would be markup in HTML.
fn write_string(frame: &Frame<'_>, out: &mut String, text: &str) -> Result<(), Error> {
    frame.check_memory(out.len() + 6 * text.len())?;
    frame.budget.work(text.len())?;
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(character)))
            }
            _ => out.push(character),
        }
    }
    frame.append(out, "\"")
}
