//! Optional values.

use super::{A, B, Library, built_in};
use crate::run::{Frame, Outcome, present};
use crate::{Error, Type, Value};

/// Go's zero time, the first instant of the year 1.
const ZERO_TIME_SECONDS: i64 = -62_135_596_800;

pub(super) fn declare(library: &mut Library) {
    let optional = Type::optional;
    library.function("optional.of", [A], optional(A), of);
    library.function("optional.ofNonZeroValue", [A], optional(A), of_non_zero);
    library.function("optional.none", [], optional(A), |_, _| Ok(Value::Optional(None)));
    library.function("optional.unwrap", [Type::list(optional(A))], Type::list(A), unwrap);
    library.method("unwrapOpt", [Type::list(optional(A))], Type::list(A), unwrap);
    library.method("hasValue", [optional(A)], Type::Bool, has_value);
    library.method("value", [optional(A)], A, value);
    library.method("or", [optional(A), optional(A)], optional(A), built_in);
    library.method("orValue", [optional(A), A], A, built_in);
    library.method("first", [Type::list(A)], optional(A), first);
    library.method("last", [Type::list(A)], optional(A), last);
    for (container, key) in [(Type::list(B), Type::Int), (Type::map(A, B), A)] {
        library.function("_[?_]", [container.clone(), key.clone()], optional(B), built_in);
        for name in ["_[?_]", "_[_]"] {
            library.function(
                name,
                [optional(container.clone()), key.clone()],
                optional(B),
                built_in,
            );
        }
    }
}

fn of<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    Ok(frame.optional(arguments.first().copied()))
}

fn of_non_zero<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let is_zero = |value: &Value<'_>| match *value {
        Value::Null | Value::Bool(false) | Value::Int(0) | Value::Uint(0) | Value::Duration(0) => {
            true
        }
        Value::String("") | Value::Bytes([]) | Value::List([]) => true,
        Value::Double(number) => number == 0.0,
        Value::Map(map) => map.entries().is_empty(),
        Value::Timestamp(at) => (at.seconds, at.nanos) == (ZERO_TIME_SECONDS, 0),
        _ => false,
    };
    Ok(frame.optional(arguments.first().copied().filter(|value| !is_zero(value))))
}

fn unwrap<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    frame.budget.work(items.len())?;
    let values = items.iter().filter_map(|item| present(*item, true).transpose());
    frame.list(&values.collect::<Result<Vec<_>, _>>().map_err(|_| Error::NO_OVERLOAD)?)
}

fn has_value<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Optional(value)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(value.is_some()))
}

fn value<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Optional(value)] = arguments else { return Err(Error::NO_OVERLOAD) };
    value.copied().ok_or_else(|| Error::new("optional.none() dereference"))
}

fn first<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Optional(items.first()))
}

fn last<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Optional(items.last()))
}
