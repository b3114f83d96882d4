//! `yaml.parse`, with a reader that the caller supplies.

use std::sync::Arc;

use bumpalo::Bump;

use crate::library::{Library, built_in};
use crate::run::{Frame, Outcome};
use crate::{Error, Map, Type, Value, stack};

type Reader = for<'a> fn(&str, &'a Bump) -> Result<Value<'a>, String>;

/// A document of single-letter elements takes this many bytes of values for each of its own.
pub(super) const MAX_EXPANSION: usize = 32;

pub(crate) fn declare(library: &mut Library, read: Reader) {
    let overload = library.function("yaml.parse", [Type::String], Type::Dyn, built_in);
    overload.specialized = Some(Arc::new(move |frame, arguments| {
        let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
        frame.reserve(text.len().saturating_mul(MAX_EXPANSION))?;
        frame.budget.work(text.len().saturating_mul(8))?;
        let value =
            read(text, frame.arena).map_err(|cause| Error::new(format!("yaml.parse: {cause}")))?;
        with_doubles(frame, value)
    }));
}

/// A copy in which every number is a double, as Go's JSON reader makes them.
pub(super) fn with_doubles<'a>(frame: &Frame<'a>, value: Value<'a>) -> Outcome<'a> {
    frame.budget.work(4)?;
    match value {
        Value::Int(number) => Ok(Value::Double(number as f64)),
        Value::Uint(number) => Ok(Value::Double(number as f64)),
        Value::List(items) => stack::deeper(|| {
            frame.reserve_list(items.len())?;
            let items = items.iter().map(|item| with_doubles(frame, *item));
            Ok(Value::List(frame.arena.alloc_slice_try_fill_iter(items)?))
        }),
        Value::Map(map) => stack::deeper(|| {
            frame.reserve_list(2 * map.entries().len())?;
            let entries =
                map.entries().iter().map(|(key, value)| Ok((*key, with_doubles(frame, *value)?)));
            Ok(Value::Map(Map::new(frame.arena, &entries.collect::<Result<Vec<_>, Error>>()?)))
        }),
        other => Ok(other),
    }
}
