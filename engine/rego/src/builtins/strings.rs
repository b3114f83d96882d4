//! Functions on strings.

use anyhow::{Result, ensure};
use regorus::Value;

use super::{check_quadratic, items, text, total_size, wrong_type};
use crate::budget::{self, VALUE_BYTES};
use crate::value::show;

/// The most that a width and a precision add to one verb.
const MAX_PADDING: usize = 2 << 16;
/// What `%# x` makes of one byte, and quoting of a control character.
const MAX_ESCAPE: usize = 6;

pub(super) fn check_concat(given: &[Value]) -> Result<()> {
    let separators = text(&given[0])?.len().saturating_mul(items(&given[1])?.count());
    budget::require(separators.saturating_add(total_size(given)?))
}

pub(super) fn check_replace(given: &[Value]) -> Result<()> {
    let (whole, old, new) = (text(&given[0])?, text(&given[1])?, text(&given[2])?);
    budget::require(
        whole.matches(old).count().saturating_mul(new.len()).saturating_add(whole.len()),
    )
}

/// Charges `text` before it is copied.
pub(super) fn charged(text: &str) -> Result<Value> {
    budget::spend(VALUE_BYTES + text.len()).map(|()| text.into())
}

pub(super) fn split(given: &[Value]) -> Result<Value> {
    let (whole, separator) = (text(&given[0])?, text(&given[1])?);
    let parts = whole.split(separator).filter(|part| !(separator.is_empty() && part.is_empty()));
    Ok(parts.map(charged).collect::<Result<Vec<_>>>()?.into())
}

pub(super) fn count(given: &[Value]) -> Result<Value> {
    Ok(text(&given[0])?.matches(text(&given[1])?).count().into())
}

fn searched(given: &[Value]) -> Result<(&str, &str)> {
    let (whole, part) = (text(&given[0])?, text(&given[1])?);
    ensure!(!part.is_empty(), "it cannot look for an empty string");
    Ok((whole, part))
}

/// In characters, where regorus counts bytes.
pub(super) fn index_of(given: &[Value]) -> Result<Value> {
    let (whole, part) = searched(given)?;
    Ok(whole.find(part).map_or((-1).into(), |start| whole[..start].chars().count().into()))
}

pub(super) fn indexes_of(given: &[Value]) -> Result<Value> {
    let (whole, part) = searched(given)?;
    check_quadratic(given)?;
    let starts = whole.char_indices().enumerate().filter(|(_, it)| whole[it.0..].starts_with(part));
    Ok(starts.map(|(index, _)| budget::charge(index.into())).collect::<Result<Vec<_>>>()?.into())
}

/// `strings.replace_n`. What it has put in is not replaced again.
pub(super) fn replace_each(given: &[Value]) -> Result<Value> {
    let pairs = given[0].as_object()?.iter_sorted().map(|(old, new)| Ok((text(old)?, text(new)?)));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    ensure!(pairs.iter().all(|(old, _)| !old.is_empty()), "it cannot replace an empty string");
    check_quadratic(given)?;
    let (mut rest, mut replaced) = (text(&given[1])?, String::new());
    while let Some(first) = rest.chars().next() {
        let unchanged = &rest[..first.len_utf8()];
        let found = pairs.iter().copied().find(|(old, _)| rest.starts_with(old));
        let (old, new) = found.unwrap_or((unchanged, unchanged));
        budget::require(replaced.len() + new.len())?;
        replaced.push_str(new);
        rest = &rest[old.len()..];
    }
    Ok(replaced.into())
}

/// Go's, which prints a marker for an argument that is missing, left over or of the wrong type.
pub(super) fn sprintf(given: &[Value]) -> Result<Value> {
    let (format, Value::Array(values)) = (text(&given[0])?, &given[1]) else {
        return Err(wrong_type(&given[1], "an array"));
    };
    let verbs = format.matches('%').count();
    let has_width = format.split('%').skip(1).any(|it| !it.starts_with(char::is_alphabetic));
    let uses = if format.contains('[') && has_width { verbs.max(1) } else { 1 };
    let padding = verbs.saturating_mul(if has_width { MAX_PADDING } else { VALUE_BYTES });
    budget::require(total_size(given)?.saturating_mul(MAX_ESCAPE * uses).saturating_add(padding))?;
    let arguments = values.iter().map(|value| match value {
        Value::String(text) => gotmpl::Value::String(text.clone()),
        Value::Number(number) if number.as_i64().is_some() => {
            gotmpl::Value::Int(number.as_i64().unwrap_or_default())
        }
        Value::Number(number) if !number.is_integer() => {
            gotmpl::Value::Float(number.as_f64().unwrap_or_default())
        }
        _ => {
            let mut shown = String::new();
            show(value, &mut shown);
            gotmpl::Value::String(shown.into())
        }
    });
    let all = Vec::from_iter([gotmpl::Value::String(format.into())].into_iter().chain(arguments));
    // gotmpl exports its `printf` only to templates.
    let operands = String::from_iter((0..all.len()).map(|index| format!(" (index . {index})")));
    let template = format!("{{{{printf{operands}}}}}");
    Ok(gotmpl::execute(&template, &gotmpl::Value::List(all.into()))?.into())
}
