//! Functions that read JSON and YAML.

use anyhow::{Result, anyhow};
use celgate::internal::parse_yaml_value;
use celgate_cel::Arena;
use regorus::Value;

use super::text;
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
