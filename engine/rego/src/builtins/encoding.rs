//! Functions for JSON and YAML.

use std::fmt::Write;

use anyhow::{Result, anyhow};
use celgate::internal::parse_yaml_value;
use celgate_cel::Arena;
use regorus::Value;

use super::{text, total_size};
use crate::budget::{self, VALUE_BYTES};
use crate::value::from_cel;

/// The text, if there is room for it to be all tiny objects.
fn source(given: &[Value]) -> Result<&str> {
    let text = text(&given[0])?;
    budget::require(text.len() * 2 * VALUE_BYTES).map(|()| text)
}

pub(super) fn from_json(given: &[Value]) -> Result<Value> {
    Ok(serde_json::from_str(source(given)?)?)
}

/// Go escapes what would mean something in HTML.
pub(super) fn to_json(given: &[Value]) -> Result<Value> {
    budget::require(total_size(given)?.saturating_mul(12))?;
    let mut escaped = String::new();
    for character in serde_json::to_string(&given[0])?.chars() {
        match character {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                write!(escaped, "\\u{:04x}", character as u32)?
            }
            _ => escaped.push(character),
        }
    }
    Ok(escaped.into())
}

pub(super) fn is_json(given: &[Value]) -> Result<Value> {
    let Value::String(_) = given[0] else { return Ok(false.into()) };
    Ok(serde_json::from_str::<Value>(source(given)?).is_ok().into())
}

pub(super) fn from_yaml(given: &[Value]) -> Result<Value> {
    from_cel(parse_yaml_value(source(given)?, &Arena::new()).map_err(|it| anyhow!(it))?, 0)
}

pub(super) fn is_yaml(given: &[Value]) -> Result<Value> {
    let Value::String(_) = given[0] else { return Ok(false.into()) };
    Ok(parse_yaml_value(source(given)?, &Arena::new()).is_ok().into())
}
