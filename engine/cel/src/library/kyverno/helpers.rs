//! Service account names, times, and a map from two lists.

use crate::library::time::{self, Clock};
use crate::library::{Library, only_text};
use crate::run::{Frame, Outcome};
use crate::{Error, Map, Question, Type, Value};

pub(super) fn declare(library: &mut Library) {
    use Type::{Duration, Dyn, String, Timestamp};
    let account = Type::object("user.ServiceAccount", [("Name", String), ("Namespace", String)]);
    library.functions(
        &["parseServiceAccount", "user.parseServiceAccount"],
        &[String],
        &account,
        service_account,
    );
    library.function("time.now", [], Timestamp, |frame, _| frame.ask(&Question::Now));
    library.function("time.truncate", [Timestamp, Duration], Timestamp, truncate);
    library.function("time.toCron", [Timestamp], String, to_cron);
    let parameters = [Type::list(Dyn), Type::list(Dyn), String, String];
    library.functions(
        &["listObjToMap", "transform.listObjToMap"],
        &parameters,
        &Type::map(String, Dyn),
        to_map,
    );
}

fn service_account<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let rest = only_text(arguments)?.strip_prefix("system:serviceaccount:").unwrap_or("");
    frame.budget.work_on_bytes(rest.len())?;
    let (namespace, name) = rest.split_once(':').unwrap_or_default();
    let fields = [("Name", Value::String(name)), ("Namespace", Value::String(namespace))];
    Ok(Value::Map(Map::of_fields(frame.arena, fields)))
}

/// As in Go, multiples are counted from the start of the year 1, a Monday.
fn truncate<'a>(_: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Timestamp(at), Value::Duration(step)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let elapsed = at.unix_nanos() - time::SECONDS.start() * 1_000_000_000;
    time::shift(at, -(elapsed % i128::from(step.max(1)))).map(Value::Timestamp)
}

fn to_cron<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::Timestamp(at)] = *arguments else { return Err(Error::NO_OVERLOAD) };
    let clock = Clock::at(at, at.offset_seconds.into()).rest;
    frame.string(&clock.strftime("%-M %-H %-d %-m %w").to_string())
}

fn to_map<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [
        Value::List(keys),
        Value::List(values),
        Value::String(key_field),
        Value::String(value_field),
    ] = *arguments
    else {
        return Err(Error::NO_OVERLOAD);
    };
    if keys.len() != values.len() {
        let (first, second) = (keys.len(), values.len());
        return Err(Error::new(format!(
            "listObjToMap takes lists of equal length, not {first} and {second}"
        )));
    }
    frame.reserve_list(4 * keys.len())?;
    let entries = keys.iter().zip(values).map(|(key, value)| match (key.field(key_field), value) {
        (Some(Value::String(key)), Value::Map(map)) => {
            frame.budget.work(32 + key.len() + key_field.len() + value_field.len())?;
            Ok((Value::String(key), map.field(value_field).copied().unwrap_or(Value::Null)))
        }
        (Some(Value::String(_)), _) => {
            Err(Error::new("listObjToMap: the second list must hold maps"))
        }
        _ => {
            Err(Error::new("listObjToMap: each member of the first list needs a string as its key"))
        }
    });
    Ok(Value::Map(Map::new(frame.arena, &entries.collect::<Result<Vec<_>, _>>()?)))
}
