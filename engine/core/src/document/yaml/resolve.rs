//! Resolves a scalar's type and value as kubectl does. Its YAML library follows YAML 1.1 and Go's
//! number syntax.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};

use crate::document::Content;

/// How a scalar's type is decided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tag {
    /// The scalar has neither quotes nor a tag, so its text decides the type.
    Implied,
    Null,
    Bool,
    Int,
    Float,
    Binary,
    /// A string, unless it is the key `<<`.
    Merge,
    String,
}

impl Tag {
    /// Parses a tag such as `!!int`. An unknown tag makes the scalar a string.
    pub(super) fn named(tag: &str) -> Tag {
        let in_full = || tag.strip_prefix("!<tag:yaml.org,2002:")?.strip_suffix('>');
        match tag.strip_prefix("!!").or_else(in_full) {
            None if tag == "!" || tag == "!<!>" => Tag::Merge,
            Some("null") => Tag::Null,
            Some("bool") => Tag::Bool,
            Some("int") => Tag::Int,
            Some("float") => Tag::Float,
            Some("binary") => Tag::Binary,
            Some("merge") => Tag::Merge,
            _ => Tag::String,
        }
    }
}

pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer that fits in `u64` but not in `i64`.
    Uint(u64),
    Float(f64),
    String(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    pub(super) fn resolve(text: Cow<'a, str>, tag: Tag) -> Result<Self, &'static str> {
        let implied = match tag {
            Tag::String | Tag::Merge => None,
            Tag::Binary => return binary(&text),
            _ => implied(&text),
        };
        match (tag, implied) {
            (Tag::Implied | Tag::String | Tag::Merge, None) => Ok(Scalar::String(text)),
            (Tag::Float, Some(Scalar::Int(number))) => Ok(Scalar::Float(number as f64)),
            (Tag::Implied, Some(scalar))
            | (Tag::Null, Some(scalar @ Scalar::Null))
            | (Tag::Bool, Some(scalar @ Scalar::Bool(_)))
            | (Tag::Int, Some(scalar @ (Scalar::Int(_) | Scalar::Uint(_))))
            | (Tag::Float, Some(scalar @ Scalar::Float(_))) => Ok(scalar),
            _ => Err("the value is not of the type that its tag names"),
        }
    }

    pub(super) fn into_value(self) -> Result<Content, &'static str> {
        Ok(match self {
            Scalar::Null => Content::Null,
            Scalar::Bool(value) => Content::Bool(value),
            Scalar::Int(number) => Content::Int(number),
            Scalar::Uint(number) => Content::Double(number as f64),
            Scalar::Float(number) if number.is_finite() => Content::number(number),
            Scalar::Float(_) => return Err("JSON has no infinity or NaN; quote the value"),
            Scalar::String(text) => Content::String(text.into_owned()),
        })
    }

    pub(super) fn into_key(self) -> Result<String, &'static str> {
        match self {
            Scalar::Null => Err("a key cannot be null; quote it"),
            Scalar::Bool(value) => Ok(value.to_string()),
            Scalar::Int(number) => Ok(number.to_string()),
            Scalar::Uint(_) => Err("the number is too large for a key; quote it"),
            Scalar::Float(number) => Ok(float_key(number as f32)),
            Scalar::String(text) => Ok(text.into_owned()),
        }
    }
}

/// Resolves a scalar that has no tag. Returns `None` if it is a string.
fn implied(text: &str) -> Option<Scalar<'static>> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Scalar::Bool(false),
        "true" | "True" | "TRUE" => Scalar::Bool(true),
        "false" | "False" | "FALSE" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ => match text.as_bytes()[0] {
            b'.' if underscores_are_between_digits(text) => float(&text.replace('_', ""))?,
            b'+' | b'-' | b'0'..=b'9' => {
                let text = text.replace('_', "");
                integer(&text).or_else(|| float(&text))?
            }
            _ => return None,
        },
    })
}

fn underscores_are_between_digits(text: &str) -> bool {
    let is_digit = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(index, _)| is_digit(index - 1) && is_digit(index + 1))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    if let Some(Ok(number)) = text.strip_prefix("0b").map(|bits| i64::from_str_radix(bits, 2)) {
        return Some(Scalar::Int(number));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let number = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
    let large = (unsigned.len() == text.len()).then_some(Scalar::Uint(size));
    number.try_into().ok().map(Scalar::Int).or(large)
}

/// Parses a float. One that overflows stays a string, and so does `inf`, which only Rust accepts.
fn float(text: &str) -> Option<Scalar<'static>> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
}

/// Formats a float that is used as a key, like Go's `%g` with the shortest precision.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power @ (..-4 | 6..)))) => format!("{digits}e{power:+03}"),
        Some(_) => number.to_string(),
        None if number.is_nan() => ".nan".to_owned(),
        None => if number > 0.0 { ".inf" } else { "-.inf" }.to_owned(),
    }
}

/// Decodes a `!!binary` scalar. Each byte that is not valid UTF-8 becomes U+FFFD, as it does when
/// kubectl writes JSON.
fn binary(text: &str) -> Result<Scalar<'static>, &'static str> {
    let bytes = decode_base64(text);
    let mut decoded = String::new();
    for chunk in bytes.ok_or("a !!binary value must be base64")?.utf8_chunks() {
        decoded.push_str(chunk.valid());
        decoded.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Ok(Scalar::String(decoded.into()))
}

/// Decodes base64 as Go does, ignoring line breaks and trailing bits.
pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const DECODER: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    DECODER.decode(text.replace(['\r', '\n'], "")).ok()
}
