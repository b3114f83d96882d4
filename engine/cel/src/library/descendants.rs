//! `x.descendants('key')`: every value under a key, at any depth.

use super::Library;
use crate::run::{Frame, Outcome};
use crate::{Budget, Error, Type, Value, stack};

pub(super) fn declare(library: &mut Library) {
    library.method("descendants", [Type::Dyn, Type::String], Type::list(Type::Dyn), descendants);
}

fn descendants<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [root, Value::String(key)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let mut found = Vec::new();
    gather(*root, key, frame.budget, &mut found)?;
    frame.list(&found)
}

/// Parents come before their children. Each node costs 1.
fn gather<'a>(
    node: Value<'a>,
    wanted: &str,
    budget: &Budget,
    found: &mut Vec<Value<'a>>,
) -> Result<(), Error> {
    let mut enter = |key: Option<&str>, member: Value<'a>| {
        budget.charge(1)?;
        found.extend((key == Some(wanted)).then_some(member));
        stack::deeper(|| gather(member, wanted, budget, found))
    };
    match node {
        Value::List(items) => items.iter().try_for_each(|item| enter(None, *item)),
        Value::Map(map) => {
            map.entries().iter().try_for_each(|(key, value)| enter(key.as_str(), *value))
        }
        Value::Optional(Some(value)) => stack::deeper(|| gather(*value, wanted, budget, found)),
        _ => match node.as_unknown() {
            Some(unknown) if !unknown.is_string => Err(unknown.error()),
            _ => Ok(()),
        },
    }
}
