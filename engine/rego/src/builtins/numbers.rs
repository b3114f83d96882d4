//! Functions on numbers and times.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use regorus::Value;

use super::{integer, items, text, wrong_type};
use crate::budget::{self, VALUE_BYTES};
use crate::value::check_number;

const MAX_SHIFT: i64 = 1024;

pub(super) fn check_shift(given: &[Value]) -> Result<()> {
    ensure!((0..=MAX_SHIFT).contains(&integer(&given[1])?), "it shifts by 0 to {MAX_SHIFT} bits");
    Ok(())
}

pub(super) fn check_text(given: &[Value]) -> Result<()> {
    check_number(text(&given[0])?)
}

/// `numbers.range`, or with a third argument `numbers.range_step`.
pub(super) fn range(given: &[Value]) -> Result<Value> {
    let (first, last) = (integer(&given[0])?, integer(&given[1])?);
    let step = given.get(2).map_or(Ok(1), integer)?;
    ensure!(step > 0, "its step must be positive");
    let steps = first.abs_diff(last) / step.unsigned_abs();
    budget::require(usize::try_from(steps).unwrap_or(usize::MAX).saturating_mul(VALUE_BYTES))?;
    let step = i128::from(if first <= last { step } else { -step });
    let each = (0..=i128::from(steps)).map(|index| (i128::from(first) + index * step) as i64);
    Ok(Vec::from_iter(each.map(Value::from)).into())
}

pub(super) fn product(given: &[Value]) -> Result<Value> {
    items(&given[0])?.try_fold(Value::from(1), |product, factor| {
        budget::charge(product.as_number()?.mul(factor.as_number()?)?.into())
    })
}

/// regorus takes only what JSON does, and OPA also `+1`, `01` and `.5`.
pub(super) fn to_number(given: &[Value]) -> Result<Value> {
    Ok(match &given[0] {
        Value::Null => 0.into(),
        Value::Bool(value) => i64::from(*value).into(),
        Value::Number(_) => given[0].clone(),
        Value::String(text) => {
            check_number(text)?;
            let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
            let number = text.parse().ok().filter(|_| is_number);
            Value::Number(number.with_context(|| format!("{} is not a number", given[0]))?)
        }
        other => return Err(wrong_type(other, "a scalar")),
    })
}

pub(super) fn now(_: &[Value]) -> Result<Value> {
    let now = budget::now().context("the time is not known")?;
    Ok(i64::try_from(now.duration_since(UNIX_EPOCH)?.as_nanos())?.into())
}
