//! `int`, `string` and the other conversions, with Go's syntax for numbers.

use super::{A, Cost, Folding, Library, Native, time};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Bytes, Double, Duration, Int, String, Timestamp, Uint};
    let conversions: [(_, &[Type], _, Native); 10] = [
        ("int", &[Int, Uint, Double, String, Timestamp, Duration], Int, int),
        ("uint", &[Uint, Int, Double, String], Uint, uint),
        ("double", &[Double, Int, Uint, String], Double, double),
        ("bool", &[Bool, String], Bool, boolean),
        ("string", &[String, Bool, Int, Uint, Double, Timestamp, Duration], String, string),
        ("bytes", &[Bytes], Bytes, bytes),
        ("timestamp", &[Timestamp, Int, String], Timestamp, time::to_timestamp),
        ("duration", &[Duration, String], Duration, time::to_duration),
        ("dyn", &[A], Type::Dyn, |_, arguments| {
            arguments.first().copied().ok_or(Error::NO_OVERLOAD)
        }),
        ("type", &[A], Type::Meta, |_, arguments| {
            Ok(Value::Type(arguments.first().ok_or(Error::NO_OVERLOAD)?.type_name()))
        }),
    ];
    for (name, sources, result, native) in conversions {
        for source in sources {
            library
                .function(name, [source.clone()], result.clone(), native)
                .folding(Folding::Conversion);
        }
    }
    library
        .function("string", [Bytes], String, string)
        .folding(Folding::Conversion)
        .cost_if_resolved(Cost::SCAN);
    library
        .function("bytes", [String], Bytes, bytes)
        .folding(Folding::Conversion)
        .cost_if_resolved(Cost::SCAN);
}

/// Reads a string as a value of the type called `target`.
pub(super) fn from_text<'a>(
    frame: &Frame<'a>,
    text: &str,
    target: &str,
    read: impl FnOnce(&str) -> Option<Value<'a>>,
) -> Outcome<'a> {
    frame.budget.work(text.len() / 4)?;
    read(text)
        .ok_or_else(|| Error::new(format!("type conversion error from 'string' to '{target}'")))
}

fn int<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let number = match *arguments {
        [Value::Int(number) | Value::Duration(number)] => Some(number),
        [Value::Uint(number)] => number.try_into().ok(),
        [Value::Double(number)] => (number.abs() < i64::MAX as f64).then_some(number as i64),
        [Value::Timestamp(at)] => Some(at.seconds),
        [Value::String(text)] => {
            return from_text(frame, text, "int", |text| text.parse().ok().map(Value::Int));
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    number.map(Value::Int).ok_or_else(|| Error::new("integer overflow"))
}

fn uint<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let number = match *arguments {
        [Value::Uint(number)] => Some(number),
        [Value::Int(number)] => number.try_into().ok(),
        [Value::Double(number)] => {
            (0.0..u64::MAX as f64).contains(&number).then_some(number as u64)
        }
        [Value::String(text)] => {
            return from_text(frame, text, "uint", |text| {
                text.parse().ok().filter(|_| !text.starts_with('+')).map(Value::Uint)
            });
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    number.map(Value::Uint).ok_or_else(|| Error::new("unsigned integer overflow"))
}

fn double<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Double(number)] => Ok(Value::Double(number)),
        [Value::Int(number)] => Ok(Value::Double(number as f64)),
        [Value::Uint(number)] => Ok(Value::Double(number as f64)),
        [Value::String(text)] => {
            from_text(frame, text, "double", |text| read_double(text).map(Value::Double))
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

/// Go also reads `1_000` and `0x1p4`, and refuses a number that is too large.
fn read_double(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(char::is_alphabetic) {
        return text.parse().ok().filter(|number: &f64| !number.is_nan() || unsigned == text);
    }
    let hex = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"));
    let is_digit = |character: char| character.is_digit(if hex.is_some() { 16 } else { 10 });
    let separates_digits = |(at, _): (usize, &str)| {
        (unsigned[..at].ends_with(is_digit) || (hex.is_some() && at == 2))
            && unsigned[at + 1..].starts_with(is_digit)
    };
    if !unsigned.match_indices('_').all(separates_digits) {
        return None;
    }
    let number = match hex {
        Some(hex) if text.starts_with('-') => -read_hex_double(&hex.replace('_', ""))?,
        Some(hex) => read_hex_double(&hex.replace('_', ""))?,
        None if text.contains('_') => text.replace('_', "").parse().ok()?,
        None => text.parse().ok()?,
    };
    number.is_finite().then_some(number)
}

fn read_hex_double(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent_digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    if whole.len() + fraction.len() == 0 || !exponent_digits.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    let mut exponent = exponent.parse::<f64>().ok()? - 4.0 * fraction.len() as f64;
    let mut bits: u64 = 0;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if bits >> 60 == 0 {
            bits = bits << 4 | digit;
        } else {
            // Digits that do not fit still decide a tie in rounding.
            bits |= u64::from(digit != 0);
            exponent += 4.0;
        }
    }
    let exponent = exponent.clamp(-2000.0, 2000.0) as i32;
    Some(bits as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

fn boolean<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Bool(value)] => Ok(Value::Bool(value)),
        [Value::String(text)] => from_text(frame, text, "bool", |text| match text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(Value::Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(Value::Bool(false)),
            _ => None,
        }),
        _ => Err(Error::NO_OVERLOAD),
    }
}

pub(super) fn string<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::String(text)] => Ok(Value::String(text)),
        [Value::Bool(value)] => Ok(Value::String(if value { "true" } else { "false" })),
        [Value::Int(number)] => frame.string(&number.to_string()),
        [Value::Uint(number)] => frame.string(&number.to_string()),
        [Value::Double(number)] => frame.string(&double_text(number)),
        [Value::Timestamp(at)] => frame.string(&time::timestamp_text(at)),
        [Value::Duration(nanos)] => frame.string(&time::duration_text(nanos)),
        [Value::Opaque(address @ Opaque(Inner::Ip(_) | Inner::Cidr(_)))] => {
            frame.string(&address.to_string())
        }
        [Value::Bytes(bytes)] => {
            frame.budget.work_on_bytes(bytes.len())?;
            let invalid = |_| Error::new("invalid UTF-8 in bytes, cannot convert to string");
            str::from_utf8(bytes).map(Value::String).map_err(invalid)
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

/// Go's `%g`.
pub(super) fn double_text(number: f64) -> String {
    let scientific = format!("{number:e}");
    let parts = scientific.split_once('e');
    match parts.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => {
            let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            // Of two texts that are equally short and equally near, Go takes the even one.
            let even = format!("{number:.places$e}");
            let even = even.split_once('e').filter(|_| even.parse() == Ok(number));
            match exponent {
                -4..6 => format!("{number:.*}", (places as i32 - exponent).max(0) as usize),
                _ => format!("{}e{exponent:+03}", even.map_or(digits, |(digits, _)| digits)),
            }
        }
        None if number.is_nan() => scientific,
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
    }
}

fn bytes<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Bytes(bytes)] => Ok(Value::Bytes(bytes)),
        [Value::String(text)] => Ok(Value::Bytes(text.as_bytes())),
        _ => Err(Error::NO_OVERLOAD),
    }
}
