//! Arithmetic, comparison, membership, indexing and `size`.

use std::cmp::Ordering;

use super::cost::{size, size_of_argument, tenth};
use super::{A, B, Cost, Library, Native, built_in, quantity, time};
use crate::run::{Frame, Outcome, truth};
use crate::value::{equal, order, refuses_comparison};
use crate::{Error, Type, Value};

const NUMBERS: [Type; 3] = [Type::Int, Type::Uint, Type::Double];

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Bytes, Double, Duration, Int, String, Timestamp};
    library.function("_?_:_", [Bool, A, A], A, built_in);
    library.function("!_", [Bool], Bool, not);
    library.function("_==_", [A, A], Bool, equals).cost(Cost::COMPARISON);
    library.function("_!=_", [A, A], Bool, differs).cost(Cost::COMPARISON);
    declare_order(library, "_<_", |frame, arguments| compare(frame, arguments, Ordering::is_lt));
    declare_order(library, "_<=_", |frame, arguments| compare(frame, arguments, Ordering::is_le));
    declare_order(library, "_>_", |frame, arguments| compare(frame, arguments, Ordering::is_gt));
    declare_order(library, "_>=_", |frame, arguments| compare(frame, arguments, Ordering::is_ge));

    library.function("-_", [Int], Int, negate);
    library.function("-_", [Double], Double, negate);
    for number in NUMBERS {
        let operators: [(_, Native); 5] = [
            ("_+_", add),
            ("_-_", subtract),
            ("_*_", multiply),
            ("_/_", divide),
            ("_%_", remainder),
        ];
        for (name, native) in
            operators.into_iter().filter(|(name, _)| number != Double || *name != "_%_")
        {
            library.function(name, [number.clone(), number.clone()], number.clone(), native);
        }
    }
    let joining = Cost::Formula(|arguments| tenth(arguments.iter().map(size).sum()));
    library.function("_+_", [String, String], String, add).cost_if_resolved(joining);
    library.function("_+_", [Bytes, Bytes], Bytes, add).cost_if_resolved(joining);
    library.function("_+_", [Type::list(A), Type::list(A)], Type::list(A), add);
    library.function("_+_", [Duration, Duration], Duration, add);
    library.function("_+_", [Timestamp, Duration], Timestamp, add);
    library.function("_+_", [Duration, Timestamp], Timestamp, add);
    library.function("_-_", [Duration, Duration], Duration, subtract);
    library.function("_-_", [Timestamp, Duration], Timestamp, subtract);
    library.function("_-_", [Timestamp, Timestamp], Duration, subtract);

    library.function("_[_]", [Type::list(A), Int], A, built_in);
    library.function("_[_]", [Type::map(A, B), A], B, built_in);
    let searching = Cost::Formula(|arguments| size_of_argument(arguments, 1));
    library.function("@in", [A, Type::list(A)], Bool, is_in).cost_if_resolved(searching);
    library.function("@in", [A, Type::map(A, B)], Bool, is_in);
    for sized in [String, Bytes, Type::list(A), Type::map(A, B)] {
        library.function("size", [sized.clone()], Int, size_of);
        library.method("size", [sized], Int, size_of);
    }
}

fn declare_order(library: &mut Library, name: &'static str, native: Native) {
    for ty in [Type::Bool, Type::Timestamp, Type::Duration] {
        library.function(name, [ty.clone(), ty], Type::Bool, native);
    }
    for left in NUMBERS {
        for right in NUMBERS {
            library.function(name, [left.clone(), right], Type::Bool, native);
        }
    }
    for ty in [Type::String, Type::Bytes] {
        library
            .function(name, [ty.clone(), ty], Type::Bool, native)
            .cost_if_resolved(Cost::COMPARISON);
    }
}

fn not<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [value] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(!truth(Ok(*value))?))
}

fn equals<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match arguments {
        [left, right] if !refuses_comparison(left, right) => {
            equal(left, right, frame.budget).map(Value::Bool)
        }
        [left, right]
            if left.type_name() == right.type_name() && left.type_name() == quantity::NAME =>
        {
            Err(Error::new("no such overload"))
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn differs<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [left, right] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(!equal(left, right, frame.budget)?))
}

#[inline]
fn compare<'a>(
    frame: &Frame<'a>,
    arguments: &[Value<'a>],
    holds: fn(Ordering) -> bool,
) -> Outcome<'a> {
    let [left, right] = arguments else { return Err(Error::NO_OVERLOAD) };
    match (left, right) {
        (Value::String(left), Value::String(right)) => {
            frame.budget.work_on_bytes(left.len().min(right.len()))?
        }
        (Value::Bytes(left), Value::Bytes(right)) => {
            frame.budget.work_on_bytes(left.len().min(right.len()))?
        }
        _ => {}
    }
    let is_nan = |value: &Value<'_>| matches!(value, Value::Double(number) if number.is_nan());
    match order(left, right) {
        Some(ordering) => Ok(Value::Bool(holds(ordering))),
        None if is_nan(left) || is_nan(right) => Err(Error::new("NaN values cannot be ordered")),
        None => Err(Error::NO_OVERLOAD),
    }
}

fn int<'a>(result: Option<i64>) -> Outcome<'a> {
    result.map(Value::Int).ok_or_else(|| Error::new("integer overflow"))
}

fn uint<'a>(result: Option<u64>) -> Outcome<'a> {
    result.map(Value::Uint).ok_or_else(|| Error::new("unsigned integer overflow"))
}

fn duration<'a>(result: Option<i64>) -> Outcome<'a> {
    result.map(Value::Duration).ok_or_else(|| Error::new("integer overflow"))
}

fn negate<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(number)] => int(number.checked_neg()),
        [Value::Double(number)] => Ok(Value::Double(-number)),
        [Value::Duration(nanos)] => duration(nanos.checked_neg()),
        _ => Err(Error::NO_OVERLOAD),
    }
}

pub(super) fn add<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(left), Value::Int(right)] => int(left.checked_add(right)),
        [Value::Uint(left), Value::Uint(right)] => uint(left.checked_add(right)),
        [Value::Double(left), Value::Double(right)] => Ok(Value::Double(left + right)),
        [Value::String(left), Value::String(right)] => {
            frame.reserve(left.len() + right.len())?;
            let mut text = bumpalo::collections::String::with_capacity_in(
                left.len() + right.len(),
                frame.arena,
            );
            text.push_str(left);
            text.push_str(right);
            Ok(Value::String(text.into_bump_str()))
        }
        [Value::Bytes(left), Value::Bytes(right)] => {
            concatenate(frame, left, right).map(Value::Bytes)
        }
        [Value::List(left), Value::List(right)] => concatenate(frame, left, right).map(Value::List),
        [Value::Duration(left), Value::Duration(right)] => duration(left.checked_add(right)),
        [Value::Timestamp(at), Value::Duration(nanos)]
        | [Value::Duration(nanos), Value::Timestamp(at)] => {
            time::shift(at, i128::from(nanos)).map(Value::Timestamp)
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn concatenate<'a, T: Copy>(
    frame: &Frame<'a>,
    left: &'a [T],
    right: &'a [T],
) -> Result<&'a [T], Error> {
    if left.is_empty() || right.is_empty() {
        return Ok(if left.is_empty() { right } else { left });
    }
    frame.reserve(size_of_val(left) + size_of_val(right))?;
    let mut joined =
        bumpalo::collections::Vec::with_capacity_in(left.len() + right.len(), frame.arena);
    joined.extend_from_slices_copy(&[left, right]);
    Ok(joined.into_bump_slice())
}

fn subtract<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(left), Value::Int(right)] => int(left.checked_sub(right)),
        [Value::Uint(left), Value::Uint(right)] => uint(left.checked_sub(right)),
        [Value::Double(left), Value::Double(right)] => Ok(Value::Double(left - right)),
        [Value::Duration(left), Value::Duration(right)] => duration(left.checked_sub(right)),
        [Value::Timestamp(at), Value::Duration(nanos)] => {
            time::shift(at, -i128::from(nanos)).map(Value::Timestamp)
        }
        [Value::Timestamp(left), Value::Timestamp(right)] => {
            duration((left.unix_nanos() - right.unix_nanos()).try_into().ok())
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn multiply<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(left), Value::Int(right)] => int(left.checked_mul(right)),
        [Value::Uint(left), Value::Uint(right)] => uint(left.checked_mul(right)),
        [Value::Double(left), Value::Double(right)] => Ok(Value::Double(left * right)),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn divide<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(_), Value::Int(0)] | [Value::Uint(_), Value::Uint(0)] => {
            Err(Error::new("division by zero"))
        }
        [Value::Int(left), Value::Int(right)] => int(left.checked_div(right)),
        [Value::Uint(left), Value::Uint(right)] => uint(left.checked_div(right)),
        [Value::Double(left), Value::Double(right)] => Ok(Value::Double(left / right)),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn remainder<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Int(_), Value::Int(0)] | [Value::Uint(_), Value::Uint(0)] => {
            Err(Error::new("modulus by zero"))
        }
        [Value::Int(left), Value::Int(right)] => int(left.checked_rem(right)),
        [Value::Uint(left), Value::Uint(right)] => uint(left.checked_rem(right)),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn is_in<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match arguments {
        [wanted, Value::List(items)] => {
            for (position, item) in items.iter().enumerate() {
                if equal(wanted, item, frame.budget)? {
                    return frame.budget.work(position).map(|()| Value::Bool(true));
                }
            }
            frame.budget.work(items.len()).map(|()| Value::Bool(false))
        }
        [key, Value::Map(map)] => {
            frame.budget.work_on_key(key).map(|()| Value::Bool(map.get(key).is_some()))
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn size_of<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match arguments {
        [Value::String(text)] => frame.budget.work_on_bytes(text.len())?,
        [Value::Bytes(_) | Value::List(_) | Value::Map(_)] => {}
        _ => return Err(Error::NO_OVERLOAD),
    }
    Ok(Value::Int(size_of_argument(arguments, 0) as i64))
}
