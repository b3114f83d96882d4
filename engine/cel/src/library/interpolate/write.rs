//! What each clause of `format` writes. Numbers follow the `en_US` locale, as in Kubernetes.

use super::wrong_type_message;
use crate::library::conversions::double_text;
use crate::library::strings::escape_letter;
use crate::library::time;
use crate::run::Frame;
use crate::{Error, Map, Value, stack};

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
/// The widest field that Go pads to.
const MAX_WIDTH: usize = 1_000_000;

pub(super) struct Writer<'f, 'a> {
    frame: &'f Frame<'a>,
    pub(super) text: String,
}

impl<'f, 'a> Writer<'f, 'a> {
    pub(super) fn new(frame: &'f Frame<'a>) -> Self {
        Writer { frame, text: String::new() }
    }

    pub(super) fn push(&mut self, text: &str) -> Result<(), Error> {
        self.frame.append(&mut self.text, text)
    }

    pub(super) fn clause(
        &mut self,
        verb: char,
        precision: usize,
        value: Value<'_>,
    ) -> Result<(), Error> {
        let text = match (verb, value) {
            ('s', _) => return self.plain(value),
            ('d' | 'b' | 'o' | 'x' | 'X', Value::Int(number)) => integer(verb, number.into()),
            ('d' | 'b' | 'o' | 'x' | 'X', Value::Uint(number)) => integer(verb, number.into()),
            ('b', Value::Bool(value)) => integer(verb, value.into()),
            ('x' | 'X', Value::String(text)) => self.hex(text.as_bytes())?,
            ('x' | 'X', Value::Bytes(bytes)) => self.hex(bytes)?,
            ('f' | 'e', Value::Double(number)) => double(verb, precision, number),
            ('f' | 'e', Value::String(name @ ("NaN" | "Infinity" | "-Infinity"))) => {
                double(verb, precision, name.parse().unwrap_or(f64::NAN))
            }
            _ => return Err(Error::new(wrong_type_message(verb, value.type_name()))),
        };
        self.push(&if verb == 'X' { text.to_ascii_uppercase() } else { text })
    }

    fn hex(&self, bytes: &[u8]) -> Result<String, Error> {
        self.frame.reserve(2 * bytes.len())?;
        self.frame.budget.work(bytes.len())?;
        Ok(hex::encode(bytes))
    }

    fn plain(&mut self, value: Value<'_>) -> Result<(), Error> {
        match value {
            Value::Null => self.push("null"),
            Value::Bool(value) => self.push(&value.to_string()),
            Value::Int(number) => self.push(&number.to_string()),
            Value::Uint(number) => self.push(&number.to_string()),
            Value::Double(number) => self.push(&double_text(number)),
            Value::String(text) | Value::Type(text) => self.push(text),
            Value::Bytes(bytes) => self.push(utf8(bytes)?),
            Value::Duration(nanos) => self.push(&time::duration_text(nanos)),
            Value::Timestamp(at) => self.push(&time::timestamp_text(at)),
            Value::List(items) => stack::deeper(|| self.list(items)),
            Value::Map(map) => stack::deeper(|| self.map(map)),
            _ => Err(Error::new(wrong_type_message('s', value.type_name()))),
        }
    }

    /// A member of a list or map, which is written as a CEL literal.
    fn member(&mut self, value: Value<'_>) -> Result<(), Error> {
        self.frame.budget.work(16)?;
        match value {
            Value::String(text) => self.quoted("", text),
            Value::Bytes(bytes) => self.quoted("b", utf8(bytes)?),
            Value::Double(number) if number.is_finite() => self.push(&format!("{number:.6}")),
            Value::Double(number) => self.quoted("", &double_text(number)),
            Value::Duration(nanos) => {
                self.push(&format!("duration(\"{}\")", time::duration_text(nanos)))
            }
            Value::Timestamp(at) => {
                self.push(&format!("timestamp(\"{}\")", time::timestamp_text(at)))
            }
            _ => self.plain(value),
        }
    }

    fn list(&mut self, items: &[Value<'_>]) -> Result<(), Error> {
        self.push("[")?;
        for (position, item) in items.iter().enumerate() {
            self.push(if position == 0 { "" } else { ", " })?;
            self.member(*item)?;
        }
        self.push("]")
    }

    /// Entries are sorted by the text of their keys.
    fn map(&mut self, map: Map<'_>) -> Result<(), Error> {
        let mut entries = Vec::new();
        for (key, value) in map.entries() {
            if !matches!(key, Value::String(_) | Value::Bool(_) | Value::Int(_) | Value::Uint(_)) {
                let name = key.type_name();
                return Err(Error::new(format!(
                    "no formatting function for map key of type {name}"
                )));
            }
            let start = self.text.len();
            self.member(*key)?;
            entries.push((self.text.split_off(start), *value));
        }
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        self.push("{")?;
        for (position, (key, value)) in entries.into_iter().enumerate() {
            self.push(if position == 0 { "" } else { ", " })?;
            self.push(&(key + ":"))?;
            self.member(value)?;
        }
        self.push("}")
    }

    /// Go's `%q`.
    fn quoted(&mut self, prefix: &str, text: &str) -> Result<(), Error> {
        self.frame.budget.work(text.len())?;
        self.push(&format!("{prefix}\""))?;
        for character in text.chars() {
            match (escape_letter(character), u32::from(character)) {
                (Some(letter), _) => self.push(&format!("\\{letter}")),
                _ if is_printable(character) => self.push(character.encode_utf8(&mut [0; 4])),
                (_, code @ ..0x80) => self.push(&format!("\\x{code:02x}")),
                (_, code @ ..0x1_0000) => self.push(&format!("\\u{code:04x}")),
                (_, code) => self.push(&format!("\\U{code:08x}")),
            }?;
        }
        self.push("\"")
    }
}

/// Rust escapes the same categories as Go, but for a combining mark at the start of a string.
fn is_printable(character: char) -> bool {
    match character {
        ..'\u{80}' => !character.is_ascii_control(),
        _ => String::from_iter(['a', character]).escape_debug().nth(1) == Some(character),
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes)
        .map_err(|_| Error::new("invalid UTF-8 in bytes, cannot convert to string"))
}

fn integer(verb: char, number: i128) -> String {
    let sign = if number < 0 { "-" } else { "" };
    let size = number.unsigned_abs();
    match verb {
        'b' => format!("{sign}{size:b}"),
        'o' => format!("{sign}{size:o}"),
        'x' | 'X' => format!("{sign}{size:x}"),
        _ => number.to_string(),
    }
}

/// For `%e`, cel-go hands the precision on as the width of the field.
fn double(verb: char, precision: usize, number: f64) -> String {
    let sign = if number < 0.0 { "-" } else { "" };
    let text = match verb {
        _ if number.is_nan() => "NaN".to_owned(),
        _ if number.is_infinite() => format!("{sign}∞"),
        'f' => format!("{sign}{}", fixed(number.abs(), precision)),
        _ => format!("{sign}{}", scientific(number.abs())),
    };
    let width = if verb == 'e' { precision.min(MAX_WIDTH) } else { 0 };
    " ".repeat(width.saturating_sub(text.chars().count())) + &text
}

/// Go keeps the most digits in 16 bits and the fewest in 8. No double has over 1,074.
fn fixed(size: f64, precision: usize) -> String {
    let max = usize::try_from(precision as i16).map(|max| max.min(1074));
    let text = max.map_or_else(|_| size.to_string(), |max| format!("{size:.max$}"));
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let fraction = format!("{:0<1$}", fraction.trim_end_matches('0'), usize::from(precision as u8));
    let mut text =
        if fraction.is_empty() { whole.to_owned() } else { format!("{whole}.{fraction}") };
    let mut group = text.find('.').unwrap_or(text.len());
    while group > 3 {
        group -= 3;
        text.insert(group, ',');
    }
    text
}

fn scientific(size: f64) -> String {
    let text = format!("{size:.6e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let (sign, exponent) = exponent.strip_prefix('-').map_or(("", exponent), |rest| ("⁻", rest));
    let raised = format!("{exponent:0>2}");
    let raised = raised.bytes().map(|digit| SUPERSCRIPTS[usize::from(digit - b'0')]);
    format!("{digits}×10{sign}{}", String::from_iter(raised))
}
