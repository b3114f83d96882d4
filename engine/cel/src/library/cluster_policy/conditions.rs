//! The operators of conditions. Each takes a key and a value, and a null key makes each false.

use std::borrow::Cow;
use std::cmp::Ordering;

use celgate_types::Quantity;

use super::pattern::{Comparison, Term, all, any, compare_quantities};
use super::{as_number, text_of, to_number};
use crate::library::celgate::glob_matches;
use crate::library::semver::Version;
use crate::library::time::read_duration;
use crate::library::{Library, Native};
use crate::run::{Frame, Outcome};
use crate::value::equal;
use crate::{Error, Type, Value, json};

type Test = for<'a> fn(&Frame<'a>, Value<'a>, Value<'a>) -> Result<bool, Error>;

pub(super) fn declare(library: &mut Library) {
    let operators: [(_, Native); 8] = [
        ("kyverno.equals", |f, a| apply(f, a, equals)),
        ("kyverno.notEquals", |f, a| apply(f, a, |f, key, value| Ok(!equals(f, key, value)?))),
        ("kyverno.anyIn", |f, a| apply(f, a, |f, k, v| in_set(f, k, v, |found, _| found > 0))),
        ("kyverno.allIn", |f, a| apply(f, a, |f, k, v| in_set(f, k, v, |found, all| found == all))),
        ("kyverno.anyNotIn", |f, a| {
            apply(f, a, |f, k, v| in_set(f, k, v, |found, all| found < all))
        }),
        ("kyverno.allNotIn", |f, a| apply(f, a, |f, k, v| in_set(f, k, v, |found, _| found == 0))),
        ("kyverno.isIn", |f, a| apply(f, a, |f, k, v| Ok(is_subset(f, k, v)? == Some(true)))),
        ("kyverno.isNotIn", |f, a| apply(f, a, |f, k, v| Ok(is_subset(f, k, v)? == Some(false)))),
    ];
    for (name, native) in operators {
        library.function(name, [Type::Dyn, Type::Dyn], Type::Bool, native);
    }
    let ordered = [Type::Dyn, Type::String, Type::Dyn];
    library.function("kyverno.compare", ordered.clone(), Type::Bool, |frame, arguments| {
        compare(frame, arguments, order)
    });
    library.function("kyverno.compareDurations", ordered, Type::Bool, |frame, arguments| {
        compare(frame, arguments, |key, value| seconds(key)?.partial_cmp(&seconds(value)?))
    });
}

fn apply<'a>(frame: &Frame<'a>, arguments: &[Value<'a>], test: Test) -> Outcome<'a> {
    match *arguments {
        [Value::Null, _] => Ok(Value::Bool(false)),
        [key, value] => test(frame, key, value).map(Value::Bool),
        _ => Err(Error::NO_OVERLOAD),
    }
}

/// The key's type decides how the two are compared.
fn equals<'a>(frame: &Frame<'a>, key: Value<'a>, value: Value<'a>) -> Result<bool, Error> {
    let Value::String(text) = key else {
        return match (as_number(key), value) {
            (Some(number), Value::String(_)) => Ok(to_number(value) == Some(number)),
            _ => equal(&key, &value, frame.budget),
        };
    };
    frame.budget.work(length(key) + length(value))?;
    if let Some(ordering) = compare_durations(key, value) {
        return Ok(ordering.is_eq());
    }
    match value {
        Value::String(other) if Quantity::parse(text, frame.arena).is_ok() => {
            Ok(compare_quantities(text, other).is_some_and(Ordering::is_eq))
        }
        Value::String(pattern) => glob_matches(pattern, text, frame.budget),
        _ => Ok(false),
    }
}

fn length(value: Value<'_>) -> usize {
    value.as_str().map_or(0, str::len)
}

/// `0` is a quantity, though Go also reads it as a duration.
fn duration(value: Value<'_>) -> Option<f64> {
    Some(read_duration(value.as_str().filter(|text| *text != "0")?)? as f64 / 1e9)
}

fn seconds(value: Value<'_>) -> Option<f64> {
    as_number(value).or_else(|| Some(read_duration(value.as_str()?)? as f64 / 1e9))
}

/// Beside a duration, a number is seconds.
fn compare_durations(key: Value<'_>, value: Value<'_>) -> Option<Ordering> {
    match (duration(key), duration(value)) {
        (None, None) => None,
        (left, right) => left.or(as_number(key))?.partial_cmp(&right.or(as_number(value))?),
    }
}

fn order(key: Value<'_>, value: Value<'_>) -> Option<Ordering> {
    let text = |value: Value<'_>| match value {
        Value::String(text) => Some(text.to_owned()),
        other => as_number(other).map(|number| number.to_string()),
    };
    if let (Some(left), Some(right)) = (as_number(key), as_number(value)) {
        return left.partial_cmp(&right);
    }
    let (left, right) = (text(key)?, text(value)?);
    compare_durations(key, value)
        .or_else(|| compare_quantities(&left, &right))
        .or_else(|| Some(Version::read(&left).ok()?.compare(&Version::read(&right).ok()?)))
}

fn compare<'a>(
    frame: &Frame<'a>,
    arguments: &[Value<'a>],
    order: fn(Value<'_>, Value<'_>) -> Option<Ordering>,
) -> Outcome<'a> {
    let [key, Value::String(symbol), value] = *arguments else { return Err(Error::NO_OVERLOAD) };
    frame.budget.work(length(key) + length(value))?;
    Ok(Value::Bool(order(key, value).is_some_and(|it| Comparison::split(symbol).0.holds(it))))
}

/// A list's elements as text. A scalar is one element, and null or a map gives `None`.
fn members<'a>(frame: &Frame<'a>, value: Value<'a>) -> Result<Option<Vec<Cow<'a, str>>>, Error> {
    let items = match &value {
        Value::Null | Value::Map(_) => return Ok(None),
        Value::List(items) => items,
        scalar => std::slice::from_ref(scalar),
    };
    frame.reserve_list(2 * items.len())?;
    items.iter().map(|item| text_of(frame, *item)).collect::<Result<_, _>>().map(Some)
}

/// The list that a string holds as JSON, or else `value` itself.
fn with_json_list<'a>(frame: &Frame<'a>, value: Value<'a>) -> Result<Value<'a>, Error> {
    let Some(text) = value.as_str().filter(|text| text.trim_start().starts_with('[')) else {
        return Ok(value);
    };
    frame.reserve(32 * text.len())?;
    Ok(json::parse(text, frame.arena).unwrap_or(value))
}

/// Calls `holds` with how many of the key's members are in the value, and how many there are.
fn in_set<'a>(
    frame: &Frame<'a>,
    key: Value<'a>,
    value: Value<'a>,
    holds: fn(usize, usize) -> bool,
) -> Result<bool, Error> {
    let (Some(keys), Some(values)) =
        (members(frame, key)?, members(frame, with_json_list(frame, value)?)?)
    else {
        return Ok(false);
    };
    let range = value.as_str().map(Term::parse).filter(|term| matches!(term, Term::InRange(..)));
    let glob = |pattern: &str, text: &str| glob_matches(pattern, text, frame.budget);
    let mut found = 0;
    for member in &keys {
        found += usize::from(match (&range, value) {
            (Some(range), _) => range.matches(frame, Value::String(member))?,
            (None, Value::String(pattern)) if key.as_list().is_none() => {
                glob(pattern, member)? || values.contains(member)
            }
            // Each side is a pattern for the other, so an object's `*` matches everything.
            _ => any(&values, |other| Ok(glob(other, member)? || glob(member, other)?))?,
        });
    }
    Ok(holds(found, keys.len()))
}

/// For the deprecated In and NotIn, which compare the members of a list with no wildcards.
fn is_subset<'a>(
    frame: &Frame<'a>,
    key: Value<'a>,
    value: Value<'a>,
) -> Result<Option<bool>, Error> {
    let (Some(keys), Some(values)) =
        (members(frame, key)?, members(frame, with_json_list(frame, value)?)?)
    else {
        return Ok(None);
    };
    if key.as_list().is_none() {
        return in_set(frame, key, value, |found, _| found > 0).map(Some);
    }
    all(&keys, |key| {
        frame.budget.work(values.len() * (1 + key.len() / 32)).map(|()| values.contains(key))
    })
    .map(Some)
}
