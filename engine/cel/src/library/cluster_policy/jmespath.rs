//! What JMESPath does differently from CEL.

use super::pattern::any;
use super::{OR_ELSE, as_number, number, text_of, to_number};
use crate::library::{Library, Native, built_in, only_text};
use crate::run::{Frame, Outcome};
use crate::value::equal;
use crate::{Error, Map, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Dyn, String};
    let functions: [(_, _, _, Native); 17] = [
        (OR_ELSE, 2, Dyn, built_in),
        ("kyverno.isMap", 1, Bool, |_, a| Ok(Value::Bool(a[0].as_map().is_some()))),
        ("kyverno.isList", 1, Bool, |_, a| Ok(Value::Bool(a[0].as_list().is_some()))),
        ("kyverno.isTruthy", 1, Bool, |_, a| Ok(Value::Bool(is_truthy(a[0])))),
        ("kyverno.type", 1, String, |_, a| Ok(Value::String(type_name(a[0])))),
        ("kyverno.text", 1, String, |frame, a| frame.string(&text_of(frame, a[0])?)),
        ("kyverno.toNumber", 1, Dyn, |_, a| Ok(to_number(a[0]).map_or(Value::Null, number))),
        ("kyverno.toList", 1, Type::list(Dyn), |frame, a| match a[0] {
            list @ Value::List(_) => Ok(list),
            other => frame.list(&[other]),
        }),
        ("kyverno.toUpper", 1, String, |frame, a| frame.string(&only_text(a)?.to_uppercase())),
        ("kyverno.toLower", 1, String, |frame, a| frame.string(&only_text(a)?.to_lowercase())),
        ("kyverno.error", 1, Dyn, |_, a| Err(Error::new(only_text(a)?))),
        ("kyverno.missing", 2, Dyn, missing),
        ("kyverno.argument", 3, Dyn, argument),
        ("kyverno.contains", 2, Bool, contains),
        ("kyverno.merge", 1, Dyn, merge),
        ("kyverno.slice", 4, Dyn, slice),
        ("kyverno.responseBody", 1, Dyn, response_body),
    ];
    for (name, arity, result, native) in functions {
        library.function(name, vec![Dyn; arity], result, native);
    }
}

fn is_truthy(value: Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::String("") | Value::List([]) => false,
        Value::Map(map) => !map.entries().is_empty(),
        _ => true,
    }
}

fn type_name(value: Value<'_>) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::List(_) => "array",
        Value::Map(_) => "object",
        _ if as_number(value).is_some() => "number",
        _ => "string",
    }
}

/// The value of a chain of keys that led nowhere. A map that lacks its key is an error, while
/// anything else on the way gives null.
fn missing<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [mut value, Value::List(keys)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    for key in keys.iter().filter_map(|key| key.as_str()) {
        let Value::Map(map) = value.known()? else { break };
        value =
            *map.field(key).ok_or_else(|| Error::new(format!("Unknown key {key:?} in path")))?;
    }
    Ok(Value::Null)
}

/// Passes on an argument of a function if it has one of the types.
fn argument<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [value, Value::String(function), Value::String(types)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    match type_name(value) {
        found if types.contains(found) => Ok(value),
        found => {
            Err(Error::new(format!("JMESPath function '{function}' takes {types}, not {found}")))
        }
    }
}

fn contains<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    Ok(Value::Bool(match *arguments {
        [Value::String(text), Value::String(part)] => {
            frame.budget.work_on_bytes(text.len() + part.len())?;
            text.contains(part)
        }
        [Value::List(items), wanted] => any(items, |item| equal(item, &wanted, frame.budget))?,
        _ => false,
    }))
}

/// Merges a list of maps. Of entries with one key, the last counts.
fn merge<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(maps)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    let entries = maps.iter().flat_map(|map| map.as_map().unwrap_or_default().entries());
    frame.reserve_list(4 * entries.clone().count())?;
    Ok(Value::Map(Map::new(frame.arena, &Vec::from_iter(entries.copied()))))
}

/// As Python slices a list. An end that is left out is null.
fn slice<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::List(items), start, stop, Value::Int(step)] = *arguments else {
        return Ok(Value::Null);
    };
    let length = items.len() as i64;
    let (first, last) = if step < 0 { (length - 1, -1) } else { (0, length) };
    let position = |written, default: i64| match written {
        Value::Int(index) => {
            (if index < 0 { index + length } else { index }).clamp(first.min(last), first.max(last))
        }
        _ => default,
    };
    let (start, stop) = (position(start, first), position(stop, last));
    let positions = std::iter::successors(Some(start), |index| Some(index + step))
        .take_while(|index| (stop - index) * step.signum() > 0);
    frame.list(&Vec::from_iter(positions.map(|index| items[index as usize])))
}

/// The body alone, from what `http.Get` or `http.Post` gave. Any status but 2xx is an error.
fn response_body<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [response @ Value::Map(map)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    if let Some(Value::Int(status @ (..200 | 300..))) = response.field("statusCode") {
        return Err(Error::new(format!("the service answered with the status {status}")));
    }
    frame.reserve_list(4 * map.entries().len())?;
    let rest = map.entries().iter().copied().filter(|(key, _)| key.as_str() != Some("statusCode"));
    Ok(match &Vec::from_iter(rest)[..] {
        [(Value::String("body"), body)] if body.as_map().is_none() => *body,
        entries => Value::Map(Map::new(frame.arena, entries)),
    })
}
