//! Kubernetes' functions on lists.

use std::cmp::Ordering;

use super::operators::add;
use super::{A, Cost, Library, Native};
use crate::run::{Frame, Outcome};
use crate::value::{equal, order};
use crate::{Error, Type, Value};

/// The types that have an order.
pub(super) const ORDERED: [Type; 8] = [
    Type::Int,
    Type::Uint,
    Type::Double,
    Type::Bool,
    Type::Duration,
    Type::Timestamp,
    Type::String,
    Type::Bytes,
];

pub(super) fn declare(library: &mut Library) {
    for ty in ORDERED {
        let list = [Type::list(ty.clone())];
        library.method("isSorted", list.clone(), Type::Bool, is_sorted).cost(Cost::Traversal);
        library.method("min", list.clone(), ty.clone(), min).cost(Cost::Traversal);
        library.method("max", list, ty, max).cost(Cost::Traversal);
    }
    let sums: [(_, Native); 4] = [
        (Type::Int, |frame, arguments| sum(frame, arguments, Value::Int(0))),
        (Type::Uint, |frame, arguments| sum(frame, arguments, Value::Uint(0))),
        (Type::Double, |frame, arguments| sum(frame, arguments, Value::Double(0.0))),
        (Type::Duration, |frame, arguments| sum(frame, arguments, Value::Duration(0))),
    ];
    for (ty, native) in sums {
        library.method("sum", [Type::list(ty.clone())], ty, native).cost(Cost::Traversal);
    }
    for (name, native) in [("indexOf", index_of as Native), ("lastIndexOf", last_index_of)] {
        library.method(name, [Type::list(A), A], Type::Int, native).cost(Cost::Traversal);
    }
    library.method("includes", [Type::Dyn, Type::Dyn], Type::Bool, includes).cost(Cost::Traversal);
}

pub(super) fn has_order(value: &Value<'_>) -> bool {
    use Value::{Bool, Bytes, Double, Duration, Int, String, Timestamp, Uint};
    matches!(
        value,
        Int(_) | Uint(_) | Double(_) | Bool(_) | Duration(_) | Timestamp(_) | String(_) | Bytes(_)
    )
}

fn ordered<'v, 'a>(item: &'v Value<'a>) -> Result<&'v Value<'a>, Error> {
    if has_order(item) { Ok(item) } else { Err(Error::NO_OVERLOAD) }
}

/// Here and in `extreme`, Kubernetes passes over a pair that cannot be compared.
fn is_sorted<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    for (previous, item) in items.first().into_iter().chain(*items).zip(*items) {
        if order(previous, ordered(item)?) == Some(Ordering::Greater) {
            return Ok(Value::Bool(false));
        }
    }
    Ok(Value::Bool(true))
}

fn min<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    extreme(arguments, "min", Ordering::Less)
}

fn max<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    extreme(arguments, "max", Ordering::Greater)
}

fn extreme<'a>(arguments: &[Value<'a>], name: &str, better: Ordering) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let mut best =
        items.first().ok_or_else(|| Error::new(format!("{name} called on empty list")))?;
    for item in *items {
        if order(ordered(item)?, best) == Some(better) {
            best = item;
        }
    }
    Ok(*best)
}

fn sum<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>], zero: Value<'a>) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    if items.first().is_some_and(|first| first.type_name() != zero.type_name()) {
        return Err(Error::NO_OVERLOAD);
    }
    items.iter().try_fold(zero, |total, item| add(frame, &[total, *item]))
}

fn index_of<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items), wanted] = arguments else { return Err(Error::NO_OVERLOAD) };
    let position = position(frame, items.iter(), wanted)?;
    Ok(Value::Int(position.map_or(-1, |position| position as i64)))
}

fn last_index_of<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items), wanted] = arguments else { return Err(Error::NO_OVERLOAD) };
    let from_end = position(frame, items.iter().rev(), wanted)?;
    Ok(Value::Int(from_end.map_or(-1, |from_end| (items.len() - 1 - from_end) as i64)))
}

/// From Kubernetes 1.37, for a field that may be one value or a list of them.
fn includes<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [receiver, wanted] = arguments else { return Err(Error::NO_OVERLOAD) };
    let items = receiver.as_list().unwrap_or(std::slice::from_ref(receiver));
    Ok(Value::Bool(position(frame, items.iter(), wanted)?.is_some()))
}

pub(super) fn position<'v, 'a: 'v>(
    frame: &Frame<'_>,
    items: impl Iterator<Item = &'v Value<'a>>,
    wanted: &Value<'_>,
) -> Result<Option<usize>, Error> {
    for (position, item) in items.enumerate() {
        frame.budget.work(1)?;
        if equal(item, wanted, frame.budget)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}
