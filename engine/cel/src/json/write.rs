//! Values as JSON text.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::library::time;
use crate::{Value, stack};

/// Writes a value as compact JSON, or gives `None` once that passes `max_bytes`.
///
/// What JSON lacks becomes a string, as in CEL's own mapping: bytes in base64, durations,
/// timestamps, types, NaN and the infinities. An empty optional is `null`.
pub fn to_string(value: Value<'_>, max_bytes: usize) -> Option<String> {
    let mut out = String::new();
    write(value, &mut out, max_bytes)?;
    Some(out)
}

/// Appends what [`to_string`] gives. `max_bytes` is for all of `out`.
pub fn write(value: Value<'_>, out: &mut String, max_bytes: usize) -> Option<()> {
    match value {
        Value::Null | Value::Optional(None) => out.push_str("null"),
        Value::Optional(Some(value)) => stack::deeper(|| write(*value, out, max_bytes))?,
        Value::Bool(value) => write!(out, "{value}").ok()?,
        Value::Int(number) => write!(out, "{number}").ok()?,
        Value::Uint(number) => write!(out, "{number}").ok()?,
        Value::Double(number) if number.is_finite() => write!(out, "{number:?}").ok()?,
        Value::Double(number) if number.is_nan() => write_string("NaN", out),
        Value::Double(number) if number > 0.0 => write_string("Infinity", out),
        Value::Double(_) => write_string("-Infinity", out),
        Value::String(text) | Value::Type(text) => write_string(text, out),
        Value::Bytes(bytes) => write_string(&STANDARD.encode(bytes), out),
        Value::Duration(nanos) => write_string(&time::duration_text(nanos), out),
        Value::Timestamp(at) => write_string(&time::timestamp_text(at), out),
        Value::Opaque(opaque) => write_string(&opaque.to_string(), out),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                stack::deeper(|| write(*item, out, max_bytes))?;
            }
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            for (index, (key, value)) in map.entries().iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                match key {
                    Value::String(key) => write_string(key, out),
                    _ => write_string(to_string(*key, max_bytes)?.trim_matches('"'), out),
                }
                out.push(':');
                stack::deeper(|| write(*value, out, max_bytes))?;
            }
            out.push('}');
        }
    }
    (out.len() <= max_bytes).then_some(())
}

/// Appends `text` as a JSON string. Every control character is escaped, also those that JSON
/// would allow, so the result is safe on a terminal.
pub fn write_string(text: &str, out: &mut String) {
    out.push('"');
    let plain =
        text.bytes().position(|byte| !matches!(byte, b' '..=b'~') || byte == b'"' || byte == b'\\');
    let (plain, text) = text.split_at(plain.unwrap_or(text.len()));
    out.push_str(plain);
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if character.is_control() => {
                let _ = write!(out, "\\u{:04x}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}
