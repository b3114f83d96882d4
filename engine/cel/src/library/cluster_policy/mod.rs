//! What the translation of Kyverno's ClusterPolicy calls, for the coercions that CEL lacks.
//!
//! No policy can name these functions, so they may change in any release. All take `dyn`.

mod arithmetic;
mod conditions;
mod images;
mod jmespath;
pub(crate) mod pattern;

use std::borrow::Cow;

use super::Library;
use crate::run::Frame;
use crate::{Error, Value, json};

/// `kyverno.orElse(a, b)` is `b` if `a` ends in an error that [`Error::is_catchable`].
pub(crate) const OR_ELSE: &str = "kyverno.orElse";

const MAX_TEXT_BYTES: usize = 16 << 20;

pub(super) fn declare(library: &mut Library) {
    for declare in [
        arithmetic::declare,
        conditions::declare,
        images::declare,
        jmespath::declare,
        pattern::declare,
    ] {
        declare(library);
    }
}

/// A string itself, and any other value as JSON. JSON does not tell `2.0` from `2`.
fn text_of<'a>(frame: &Frame<'_>, value: Value<'a>) -> Result<Cow<'a, str>, Error> {
    Ok(match value {
        Value::String(text) => text.into(),
        Value::Bool(holds) => if holds { "true" } else { "false" }.into(),
        Value::Double(number) => number.to_string().into(),
        other => {
            let text = json::to_string(other, MAX_TEXT_BYTES)
                .ok_or_else(|| Error::new("a value is larger than the limit of 16 MiB as text"))?;
            frame.reserve(text.len())?;
            text.into()
        }
    })
}

fn as_number(value: Value<'_>) -> Option<f64> {
    match value {
        Value::Int(number) => Some(number as f64),
        Value::Uint(number) => Some(number as f64),
        Value::Double(number) => Some(number),
        _ => None,
    }
}

/// A number, or a string that holds one.
fn to_number(value: Value<'_>) -> Option<f64> {
    as_number(value).or_else(|| value.as_str()?.parse().ok().filter(|it: &f64| it.is_finite()))
}

/// A whole number as an int, so that it can index a list.
fn number<'a>(number: f64) -> Value<'a> {
    if (number as i64) as f64 == number { Value::Int(number as i64) } else { Value::Double(number) }
}
