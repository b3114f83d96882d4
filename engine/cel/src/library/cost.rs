//! What a call costs, by the formulas of cel-go and Kubernetes.

use super::Overload;
use crate::value::Inner;
use crate::{Budget, Error, Opaque, Value, stack};

#[derive(Clone, Copy)]
pub(crate) enum Cost {
    Fixed(u64),
    /// A tenth of the smaller argument's size: the comparisons, which are too hot for a call.
    Comparison {
        /// Whether an optional has the size of its value, and not 1.
        opens_optionals: bool,
    },
    /// A walk through the first argument, to any depth.
    Traversal,
    /// Computed from the arguments, whose types are not yet checked.
    Formula(fn(&[Value<'_>]) -> u64),
}

impl Cost {
    pub(super) const COMPARISON: Cost = Cost::Comparison { opens_optionals: false };

    /// A tenth of the first argument's size.
    pub(super) const SCAN: Cost = Cost::Formula(|arguments| tenth(size_of_argument(arguments, 0)));

    /// Twice that: the argument is read, and a result like it is built.
    pub(super) const DOUBLE_SCAN: Cost =
        Cost::Formula(|arguments| tenth(2 * size_of_argument(arguments, 0)));

    /// The cost of a call that may go to any of `overloads`.
    pub(crate) fn of_call(overloads: &[&Overload]) -> Cost {
        match overloads {
            [only] => only.cost,
            [first, ..] if !first.cost_needs_resolution => first.cost,
            _ => Cost::Fixed(1),
        }
    }

    /// What [`Cost::Comparison`] charges for two texts, where that needs no count of characters.
    #[inline]
    pub(crate) fn of_short_texts(left: &str, right: &str) -> Option<u64> {
        let bytes = left.len().min(right.len());
        let is_known =
            bytes <= 10 || left.len().max(right.len()) < 128 && left.is_ascii() && right.is_ascii();
        is_known.then(|| tenth(bytes as u64))
    }

    #[inline]
    pub(crate) fn charge(self, budget: &Budget, arguments: &[Value<'_>]) -> Result<(), Error> {
        match (self, arguments) {
            (Cost::Fixed(cost), _) => budget.add(cost),
            (
                Cost::Comparison { opens_optionals: true },
                [Value::Optional(Some(left)), Value::Optional(Some(right))],
            ) => budget.add(tenth(size(left).min(size(right)))),
            (Cost::Comparison { .. }, [left, right]) => {
                // Counting characters takes time, so only the side with fewer bytes is counted
                // unless the other could have fewer characters.
                let (short, long) =
                    if bytes(left) <= bytes(right) { (left, right) } else { (right, left) };
                let min = size(short);
                budget.add(tenth(if bytes(long) / 4 >= min { min } else { min.min(size(long)) }));
            }
            (Cost::Traversal, [first, ..]) => return traverse(first, budget),
            (Cost::Comparison { .. } | Cost::Traversal, _) => budget.add(1),
            (Cost::Formula(formula), _) => return budget.charge(formula(arguments)),
        }
        Ok(())
    }
}

/// Short strings and empty lists cost nothing, so the walk also counts as work.
fn traverse(value: &Value<'_>, budget: &Budget) -> Result<(), Error> {
    budget.work(1)?;
    match value {
        Value::String(text) => budget.charge(text.len() as u64 / 10),
        Value::Bytes(bytes) => budget.charge(bytes.len() as u64 / 10),
        Value::List(items) => {
            stack::deeper(|| items.iter().try_for_each(|item| traverse(item, budget)))
        }
        Value::Map(map) => stack::deeper(|| {
            map.entries()
                .iter()
                .flat_map(|(key, value)| [key, value])
                .try_for_each(|part| traverse(part, budget))
        }),
        _ => budget.charge(1),
    }
}

#[inline]
fn bytes(value: &Value<'_>) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        other => size(other),
    }
}

/// The characters of a string, the members of a list or map, and 1 for anything else.
#[inline]
pub(super) fn size(value: &Value<'_>) -> u64 {
    (match value {
        Value::String(text) if text.is_ascii() => text.len(),
        Value::String(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        Value::List(items) => items.len(),
        Value::Map(map) => map.entries().len(),
        Value::Opaque(Opaque(Inner::Cidr(range))) => usize::from(range.prefix_length > 0),
        _ => 1,
    }) as u64
}

pub(super) fn size_of_argument(arguments: &[Value<'_>], position: usize) -> u64 {
    arguments.get(position).map_or(0, size)
}

/// The cost of going through `size` characters.
#[inline]
pub(super) fn tenth(size: u64) -> u64 {
    size.div_ceil(10)
}
