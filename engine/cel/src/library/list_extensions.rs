//! Version 3 of cel-go's extension for lists.

use std::cmp::Ordering;

use super::cost::size_of_argument;
use super::lists::{ORDERED, has_order, position};
use super::{A, Cost, Library};
use crate::run::{Frame, Outcome};
use crate::value::order;
use crate::{Error, Type, Value, stack};

/// A call, and a new list.
const BASE_COST: u64 = 11;

pub(super) fn declare(library: &mut Library) {
    use Type::{Dyn, Int};
    let list = Type::list;
    let by_length = Cost::Formula(|arguments| BASE_COST + size_of_argument(arguments, 0));
    let by_pairs = Cost::Formula(cost_of_pairs);
    library.method("slice", [list(A), Int, Int], list(A), slice).cost(Cost::Fixed(BASE_COST));
    library.function("lists.range", [Int], list(Int), range).cost(Cost::Fixed(BASE_COST));
    library.method("reverse", [list(A)], list(A), reverse).cost(by_length);
    library.method("distinct", [list(A)], list(A), distinct).cost(by_pairs);
    library.method("flatten", [list(list(A))], list(A), flatten).cost(by_length);
    library
        .method("flatten", [list(Dyn), Int], list(Dyn), flatten)
        .cost(Cost::Formula(cost_by_depth));
    for ty in ORDERED {
        library
            .method("sort", [list(ty.clone())], list(ty.clone()), sort)
            .cost_if_resolved(by_pairs);
        library.function("@sortBy", [list(A), list(ty)], list(A), sort).cost_if_resolved(by_pairs);
    }
}

/// Comparing each member of the last argument with every other.
fn cost_of_pairs(arguments: &[Value<'_>]) -> u64 {
    let items = arguments.last().and_then(|list| list.as_list()).unwrap_or_default();
    let is_text = matches!(items.first(), Some(Value::String(_) | Value::Bytes(_)));
    ((items.len() as f64).powi(2) * if is_text { 2.1 } else { 2.0 }) as u64 + BASE_COST
}

fn cost_by_depth(arguments: &[Value<'_>]) -> u64 {
    let depth = if let [_, Value::Int(depth @ 0..)] = *arguments { depth as u64 } else { 0 };
    depth.saturating_mul(size_of_argument(arguments, 0)).saturating_add(BASE_COST)
}

fn slice<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items), Value::Int(start), Value::Int(end)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let cause = if start < 0 || end < 0 {
        "negative indexes not supported".to_owned()
    } else if start > end {
        "start index must be less than or equal to end index".to_owned()
    } else if end > items.len() as i64 {
        format!("list is length {}", items.len())
    } else {
        frame.budget.charge((end - start) as u64)?;
        return Ok(Value::List(&items[start as usize..end as usize]));
    };
    Err(Error::new(format!("cannot slice({start}, {end}), {cause}")))
}

fn range<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Int(end)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    frame.budget.charge(end.max(0) as u64)?;
    let length = end.max(0) as usize;
    frame.reserve_list(length)?;
    Ok(Value::List(frame.arena.alloc_slice_fill_with(length, |index| Value::Int(index as i64))))
}

fn reverse<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    frame.reserve_list(items.len())?;
    Ok(Value::List(frame.arena.alloc_slice_fill_iter(items.iter().rev().copied())))
}

fn distinct<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let mut kept = Vec::new();
    for item in *items {
        if position(frame, kept.iter(), item)?.is_none() {
            kept.push(*item);
        }
    }
    frame.list(&kept)
}

fn flatten<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (items, depth) = match *arguments {
        [Value::List(items)] => (items, 1),
        [Value::List(_), Value::Int(..0)] => return Err(Error::new("level must be non-negative")),
        [Value::List(items), Value::Int(depth)] => (items, depth),
        _ => return Err(Error::NO_OVERLOAD),
    };
    let mut flat = Vec::new();
    flatten_into(frame, items, depth, &mut flat)?;
    frame.list(&flat)
}

fn flatten_into<'a>(
    frame: &Frame<'a>,
    items: &[Value<'a>],
    depth: i64,
    flat: &mut Vec<Value<'a>>,
) -> Result<(), Error> {
    frame.budget.work(items.len())?;
    frame.check_memory(size_of_val(flat.as_slice()) + size_of_val(items))?;
    for item in items {
        match item {
            Value::List(inner) if depth > 0 => {
                stack::deeper(|| flatten_into(frame, inner, depth - 1, flat))?
            }
            _ => flat.push(*item),
        }
    }
    Ok(())
}

/// Sorts the first argument by the last: `sort` has one, and `@sortBy` a list of keys too.
fn sort<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (Some(Value::List(items)), Some(Value::List(keys))) = (arguments.first(), arguments.last())
    else {
        return Err(Error::NO_OVERLOAD);
    };
    let rounds = keys.len().max(2).ilog2() as usize;
    for key in *keys {
        if !has_order(&keys[0]) {
            return Err(Error::new("list elements must be comparable"));
        } else if key.type_name() != keys[0].type_name() {
            return Err(Error::new("list elements must have the same type"));
        }
        let bytes = match key {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        frame.budget.work(rounds * (1 + bytes / 32))?;
    }
    frame.reserve_list(2 * items.len())?;
    let mut pairs = Vec::from_iter(keys.iter().zip(*items));
    pairs.sort_by(|(left, _), (right, _)| total_order(left, right));
    Ok(Value::List(frame.arena.alloc_slice_fill_iter(pairs.into_iter().map(|(_, item)| *item))))
}

/// NaN goes last.
fn total_order(left: &Value<'_>, right: &Value<'_>) -> Ordering {
    let is_nan = |value: &Value<'_>| matches!(value, Value::Double(number) if number.is_nan());
    order(left, right).unwrap_or_else(|| is_nan(left).cmp(&is_nan(right)))
}
