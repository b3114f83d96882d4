//! Compares JSON values, and finds which item of a list became which.

use std::ptr;

use celgate_cel::Value;

/// How far ahead an item is looked for, so that aligning long lists takes linear time.
const LOOKAHEAD: usize = 64;

/// Whether the two are the same value in memory, or equal scalars. It takes constant time.
#[inline(always)]
pub(crate) fn is_identical(left: Value<'_>, right: Value<'_>) -> bool {
    match (left, right) {
        (Value::String(left), Value::String(right)) => ptr::eq(left, right) || left == right,
        (Value::Map(left), Value::Map(right)) => ptr::eq(left.entries(), right.entries()),
        (Value::List(left), Value::List(right)) => ptr::eq(left, right),
        _ => are_same_scalar(left, right),
    }
}

fn are_same_scalar(left: Value<'_>, right: Value<'_>) -> bool {
    match (left, right) {
        (Value::Null, Value::Null) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::Int(left), Value::Int(right)) => left == right,
        (Value::Double(left), Value::Double(right)) => left == right,
        (Value::Int(whole), Value::Double(number)) | (Value::Double(number), Value::Int(whole)) => {
            whole as f64 == number
        }
        _ => left.unknown_parts().is_some_and(|name| Some(name) == right.unknown_parts()),
    }
}

/// Equality as JSON. Two unknown values are equal if they stand for the same thing.
pub(crate) fn is_equal(left: Value<'_>, right: Value<'_>) -> bool {
    match (left, right) {
        _ if is_identical(left, right) => true,
        (Value::Map(map), Value::Map(other)) => {
            map.entries().len() == other.entries().len()
                && members(left)
                    .all(|(key, own)| right.field(key).is_some_and(|it| is_equal(own, it)))
        }
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_equal(*a, *b))
        }
        _ => false,
    }
}

pub(crate) fn members(map: Value<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    let entries = map.as_map().unwrap_or_default().entries().iter();
    entries.filter_map(|(key, value)| Some((key.as_str()?, *value)))
}

/// `map.field(key)`, which looks at `position` first, since a patch seldom moves a member.
#[inline(always)]
pub(crate) fn field_near<'a>(map: Value<'a>, key: &str, position: usize) -> Option<Value<'a>> {
    match map.as_map()?.entries().get(position) {
        Some((own, value)) if is_identical(*own, Value::String(key)) => Some(*value),
        _ => map.field(key),
    }
}

/// One step from an old list to a new one, with the positions in each.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Keep { old: usize, new: usize },
    Remove { old: usize },
    Insert { new: usize },
}

/// Steps that keep both lists' order. An item that moved is removed and inserted.
pub(super) fn align(before: &[Value<'_>], after: &[Value<'_>]) -> Vec<Step> {
    let is_among =
        |item, rest: &[Value<'_>]| rest.iter().take(LOOKAHEAD).any(|it| is_same_item(item, *it));
    let mut steps = Vec::with_capacity(after.len());
    let (mut old, mut new) = (0, 0);
    loop {
        let step = match (before.get(old), after.get(new)) {
            (None, None) => return steps,
            (Some(_), None) => Step::Remove { old },
            (Some(left), Some(right)) if is_same_item(*left, *right) => Step::Keep { old, new },
            (Some(left), Some(right)) if !is_among(*left, &after[new..]) => {
                let are_named = name(*left).and(name(*right)).is_some();
                match are_named || is_among(*right, &before[old..]) {
                    true => Step::Remove { old },
                    false => Step::Keep { old, new },
                }
            }
            _ => Step::Insert { new },
        };
        old += usize::from(!matches!(step, Step::Insert { .. }));
        new += usize::from(!matches!(step, Step::Remove { .. }));
        steps.push(step);
    }
}

/// For each item of `after`, its position in `before`, also if it has moved.
pub(crate) fn counterparts(before: &[Value<'_>], after: &[Value<'_>]) -> Vec<Option<usize>> {
    if are_in_place(before, after) {
        return (0..after.len()).map(|index| (index < before.len()).then_some(index)).collect();
    }
    let mut found = vec![None; after.len()];
    let mut removed = Vec::new();
    for step in align(before, after) {
        match step {
            Step::Keep { old, new } => found[new] = Some(old),
            Step::Remove { old } => removed.push(old),
            Step::Insert { .. } => {}
        }
    }
    for (item, counterpart) in after.iter().zip(&mut found).filter(|(_, it)| it.is_none()) {
        let moved =
            removed.iter().take(LOOKAHEAD).position(|old| is_same_item(before[*old], *item));
        *counterpart = moved.map(|position| removed.remove(position));
    }
    found
}

/// Whether `after` starts with the items of `before`.
pub(crate) fn are_in_place(before: &[Value<'_>], after: &[Value<'_>]) -> bool {
    before.len() <= after.len()
        && before.iter().zip(after).all(|(old, new)| is_same_item(*old, *new))
}

fn is_same_item(left: Value<'_>, right: Value<'_>) -> bool {
    if is_identical(left, right) {
        return true;
    }
    match (name(left), name(right)) {
        (Some(left), Some(right)) => left == right,
        _ => is_equal(left, right),
    }
}

pub(super) fn name(item: Value<'_>) -> Option<&str> {
    item.field("name")?.as_str()
}
