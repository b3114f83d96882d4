//! Functions on arrays, sets and objects.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use regorus::Value;

use super::{check_quadratic, items, total_size, wrong_type};
use crate::budget::{self, MAX_DEPTH, NODE_BYTES, VALUE_BYTES};

pub(super) fn length(value: &Value) -> Option<usize> {
    match value {
        // regorus counts the units of UTF-16.
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        Value::Set(items) => Some(items.len()),
        Value::Object(fields) => Some(fields.len()),
        _ => None,
    }
}

pub(super) fn count(given: &[Value]) -> Result<Value> {
    length(&given[0])
        .map(Value::from)
        .ok_or_else(|| wrong_type(&given[0], "a collection or a string"))
}

pub(super) fn has_length(given: &[Value]) -> Result<Value> {
    Ok(length(&given[0]).is_some_and(|length| Value::from(length) == given[1]).into())
}

pub(super) fn iterable(given: &[Value]) -> Result<Value> {
    Ok(match &given[0] {
        collection @ (Value::Array(_) | Value::Set(_) | Value::Object(_)) => collection.clone(),
        _ => Value::new_array(),
    })
}

pub(super) fn has_member(given: &[Value]) -> Result<Value> {
    Ok(Value::from(match &given[1] {
        Value::Array(items) => items.contains(&given[0]),
        Value::Set(items) => items.contains(&given[0]),
        Value::Object(fields) => fields.values().any(|it| *it == given[0]),
        _ => false,
    }))
}

pub(super) fn has_entry(given: &[Value]) -> Result<Value> {
    Ok(Value::from(given[2][&given[0]] == given[1]))
}

pub(super) fn all(given: &[Value]) -> Result<Value> {
    Ok(items(&given[0])?.all(|it| *it == Value::Bool(true)).into())
}

pub(super) fn any(given: &[Value]) -> Result<Value> {
    Ok(items(&given[0])?.any(|it| *it == Value::Bool(true)).into())
}

pub(super) fn to_array(given: &[Value]) -> Result<Value> {
    budget::require(total_size(given)?)?;
    Ok(Vec::from_iter(items(&given[0])?.cloned()).into())
}

pub(super) fn to_set(given: &[Value]) -> Result<Value> {
    budget::require(total_size(given)?)?;
    Ok(BTreeSet::from_iter(items(&given[0])?.cloned()).into())
}

pub(super) fn flatten(given: &[Value]) -> Result<Value> {
    budget::require(total_size(given)?)?;
    let each = given[0].as_array()?.iter().flat_map(|item| match item {
        Value::Array(inner) => inner.as_slice(),
        _ => std::slice::from_ref(item),
    });
    Ok(Vec::from_iter(each.cloned()).into())
}

pub(super) fn difference(given: &[Value]) -> Result<Value> {
    budget::require(total_size(given)?)?;
    Ok(given[0].as_set()?.difference(given[1].as_set()?).into())
}

pub(super) fn union(given: &[Value]) -> Result<Value> {
    budget::require(total_size(given)?)?;
    let mut all = BTreeSet::new();
    for set in given[0].as_set()?.iter() {
        all.extend(set.as_set()?.iter().cloned());
    }
    Ok(all.into())
}

/// For `json.filter` and `json.remove`, which nest an object for each key of a path.
pub(super) fn check_paths(given: &[Value]) -> Result<()> {
    for path in items(&given[1])? {
        let keys = match path {
            Value::String(path) => path.split('/').count(),
            _ => length(path).unwrap_or(0),
        };
        ensure!(keys <= MAX_DEPTH, "a path has over {MAX_DEPTH} keys");
        budget::spend(keys * NODE_BYTES)?;
    }
    check_quadratic(given)
}

/// Each `[path, value]`. Only the paths are new, so only those are charged.
pub(super) fn walk(given: &[Value]) -> Result<Value> {
    fn visit(value: &Value, path: &mut Vec<Value>, pairs: &mut Vec<Value>) -> Result<()> {
        budget::spend((path.len() + 4) * VALUE_BYTES)?;
        pairs.push(vec![path.clone().into(), value.clone()].into());
        let mut inner = |key: Value, member: &Value| {
            path.push(key);
            visit(member, path, pairs).map(|()| drop(path.pop()))
        };
        match value {
            Value::Array(items) => {
                items.iter().enumerate().try_for_each(|(at, it)| inner(at.into(), it))
            }
            Value::Set(items) => items.iter_sorted().try_for_each(|it| inner(it.clone(), it)),
            Value::Object(fields) => {
                fields.iter_sorted().try_for_each(|(key, it)| inner(key.clone(), it))
            }
            _ => Ok(()),
        }
    }
    let mut pairs = Vec::new();
    visit(&given[0], &mut Vec::new(), &mut pairs).map(|()| pairs.into())
}
