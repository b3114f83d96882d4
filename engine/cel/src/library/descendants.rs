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
    walk(*root, key, frame.budget, &mut |_, value| found.push(value))?;
    frame.list(&found)
}

/// Calls `visit` with each value under `key`, parents before children, and with the way to it
/// from `root`: map keys, and list indexes as `Value::Int`. Each node costs 1.
pub(crate) fn walk<'a>(
    root: Value<'a>,
    key: &str,
    budget: &Budget,
    visit: &mut dyn FnMut(&[Value<'a>], Value<'a>),
) -> Result<(), Error> {
    Walk { key, budget, visit, path: Vec::new() }.below(root)
}

struct Walk<'w, 'a> {
    key: &'w str,
    budget: &'w Budget,
    visit: &'w mut dyn FnMut(&[Value<'a>], Value<'a>),
    path: Vec<Value<'a>>,
}

impl<'a> Walk<'_, 'a> {
    fn below(&mut self, node: Value<'a>) -> Result<(), Error> {
        match node {
            Value::List(items) => stack::deeper(|| {
                (0..).zip(items).try_for_each(|(index, item)| self.enter(Value::Int(index), *item))
            }),
            Value::Map(map) => stack::deeper(|| {
                map.entries().iter().try_for_each(|(key, value)| self.enter(*key, *value))
            }),
            Value::Optional(Some(value)) => stack::deeper(|| self.below(*value)),
            _ => Ok(()),
        }
    }

    fn enter(&mut self, segment: Value<'a>, node: Value<'a>) -> Result<(), Error> {
        self.budget.charge(1)?;
        self.path.push(segment);
        if segment.as_str() == Some(self.key) {
            (self.visit)(&self.path, node);
        }
        self.below(node)?;
        self.path.pop();
        Ok(())
    }
}
