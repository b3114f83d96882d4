//! Lists taken as sets.

use super::cost::size_of_argument;
use super::lists::position;
use super::{A, Cost, Library, Native};
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

pub(super) fn declare(library: &mut Library) {
    let once = Cost::Formula(|arguments| 1 + pairs(arguments));
    let twice = Cost::Formula(|arguments| 1 + 2 * pairs(arguments));
    let functions: [(_, Native, _); 3] = [
        ("sets.contains", contains, once),
        ("sets.intersects", intersects, once),
        ("sets.equivalent", equivalent, twice),
    ];
    for (name, native, cost) in functions {
        library.function(name, [Type::list(A), Type::list(A)], Type::Bool, native).cost(cost);
    }
}

fn pairs(arguments: &[Value<'_>]) -> u64 {
    size_of_argument(arguments, 0) * size_of_argument(arguments, 1)
}

/// Whether one of `items` is inside `set`, or outside it if `inside` is false.
fn any(
    frame: &Frame<'_>,
    items: &[Value<'_>],
    set: &[Value<'_>],
    inside: bool,
) -> Result<bool, Error> {
    for item in items {
        frame.budget.work(1)?;
        if position(frame, set.iter(), item)?.is_some() == inside {
            return Ok(true);
        }
    }
    Ok(false)
}

fn contains<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(set), Value::List(subset)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(!any(frame, subset, set, false)?))
}

fn intersects<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(left), Value::List(right)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(any(frame, left, right, true)?))
}

fn equivalent<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(left), Value::List(right)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(!any(frame, left, right, false)? && !any(frame, right, left, false)?))
}
