//! Conversions to regorus's values, and from them to text.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use celgate_cel::Value as Cel;
use regorus::Value;
use regorus::value::Object;

use crate::budget::{self, MAX_DEPTH, NODE_BYTES, VALUE_BYTES};

/// Charges each part before it is built.
pub(crate) fn from_cel(value: Cel<'_>, depth: usize) -> Result<Value> {
    ensure!(depth <= MAX_DEPTH, "a value is nested over {MAX_DEPTH} deep");
    budget::spend(VALUE_BYTES + value.as_str().map_or(0, str::len))?;
    let inner = |member: &Cel<'_>| from_cel(*member, depth + 1);
    Ok(match value {
        Cel::Null => Value::Null,
        Cel::Bool(value) => value.into(),
        Cel::Int(number) => number.into(),
        Cel::Uint(number) => number.into(),
        Cel::Double(number) => number.into(),
        Cel::String(text) => text.into(),
        Cel::List(items) => items.iter().map(inner).collect::<Result<Vec<_>>>()?.into(),
        Cel::Map(map) => {
            budget::spend(NODE_BYTES)?;
            let fields = map.entries().iter().map(|(key, it)| Ok((inner(key)?, inner(it)?)));
            fields.collect::<Result<Object>>()?.into()
        }
        _ => bail!("its input has a value that JSON cannot hold"),
    })
}

/// regorus makes a whole number of `1e999999999`, however long that takes.
pub(crate) fn check_number(text: &str) -> Result<()> {
    let exponent = |part: &str| {
        let digits = part.trim_start_matches(['+', '-']).bytes();
        digits.take_while(|it| it.is_ascii_digit() || *it == b'_').count()
    };
    let is_small = text.len() <= 400 && text.split(['e', 'E']).skip(1).all(|it| exponent(it) <= 3);
    ensure!(is_small, "a number has over 400 characters, or an exponent of over three digits");
    Ok(())
}

/// Appends `value` as OPA prints it.
pub(crate) fn show(value: &Value, text: &mut String) {
    fn each<T>(
        text: &mut String,
        ends: [char; 2],
        items: impl Iterator<Item = T>,
        show: fn(T, &mut String),
    ) {
        text.push(ends[0]);
        for (index, item) in items.enumerate() {
            text.push_str(if index == 0 { "" } else { ", " });
            show(item, text);
        }
        text.push(ends[1]);
    }
    match value {
        Value::Array(items) => each(text, ['[', ']'], items.iter(), show),
        Value::Set(items) if items.is_empty() => text.push_str("set()"),
        Value::Set(items) => each(text, ['{', '}'], items.iter_sorted(), show),
        Value::Object(fields) => {
            each(text, ['{', '}'], fields.iter_sorted(), |(key, value), text| {
                show(key, text);
                text.push_str(": ");
                show(value, text);
            })
        }
        Value::Number(number) => text.push_str(&number.format_decimal()),
        scalar => drop(write!(text, "{scalar}")),
    }
}
