//! Equality and order across types.

use std::cmp::Ordering;

use super::{Inner, Opaque, Value};
use crate::{Budget, Error, stack};

/// CEL equality: numbers compare across types, and other values of different types differ.
#[inline]
pub(crate) fn equal(left: &Value<'_>, right: &Value<'_>, budget: &Budget) -> Result<bool, Error> {
    match (left, right) {
        (Value::String(left), Value::String(right)) if left.len() < 256 => {
            Ok(same_text(left, right))
        }
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (Value::Int(left), Value::Int(right)) => Ok(left == right),
        _ => equal_in_depth(left, right, budget),
    }
}

/// `==`, without a call to `memcmp` for a text as short as most keys are.
#[inline(always)]
pub(crate) fn same_text(left: &str, right: &str) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk()
            && left.last_chunk::<N>() == right.last_chunk()
    }
    let (left, right) = (left.as_bytes(), right.as_bytes());
    left.len() == right.len()
        && match left.len() {
            ..4 => left.iter().eq(right),
            4..8 => same_ends::<4>(left, right),
            8..16 => same_ends::<8>(left, right),
            16..=32 => same_ends::<16>(left, right),
            _ => left == right,
        }
}

/// In Kubernetes, a quantity or the like on the left refuses to be compared with another type.
pub(crate) fn refuses_comparison(mut left: &Value<'_>, mut right: &Value<'_>) -> bool {
    while let (Value::Optional(Some(inner_left)), Value::Optional(Some(inner_right))) =
        (left, right)
    {
        (left, right) = (inner_left, inner_right);
    }
    matches!(left, Value::Opaque(_))
        && !matches!(right, Value::Null)
        && (left.type_name() != right.type_name()
            || matches!(right, Value::Opaque(Opaque(Inner::IncomparableSum(_)))))
        && left.as_unknown().or(right.as_unknown()).is_none()
}

fn equal_in_depth(left: &Value<'_>, right: &Value<'_>, budget: &Budget) -> Result<bool, Error> {
    Ok(match (left, right) {
        (Value::Null, Value::Null) => true,
        (Value::String(left), Value::String(right)) => {
            budget.work_on_bytes(left.len().min(right.len()))?;
            left == right
        }
        (Value::Bytes(left), Value::Bytes(right)) => {
            budget.work_on_bytes(left.len().min(right.len()))?;
            left == right
        }
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && all_equal(left.iter().zip(right.iter().map(Some)), budget)?
        }
        (Value::Map(left), Value::Map(right)) => {
            let pairs = left.entries().iter().map(|(key, value)| (value, right.get(key)));
            left.entries().len() == right.entries().len() && all_equal(pairs, budget)?
        }
        (Value::Optional(None), Value::Optional(right)) => right.is_none(),
        (Value::Optional(Some(left)), Value::Optional(Some(right))) => {
            stack::deeper(|| equal(left, right, budget))?
        }
        (Value::Type(left), Value::Type(right)) => left == right,
        (Value::Opaque(Opaque(Inner::Unknown(unknown))), other)
        | (other, Value::Opaque(Opaque(Inner::Unknown(unknown)))) => match other {
            Value::Null if unknown.is_string => false,
            _ => return Err(unknown.error()),
        },
        (Value::Opaque(left), Value::Opaque(right)) => {
            budget.work(left.comparison_work() + right.comparison_work())?;
            left.equals(right)
        }
        _ => order(left, right) == Some(Ordering::Equal),
    })
}

fn all_equal<'l, 'r>(
    pairs: impl Iterator<Item = (&'l Value<'l>, Option<&'r Value<'r>>)>,
    budget: &Budget,
) -> Result<bool, Error> {
    stack::deeper(|| {
        let mut unknown = None;
        for (left, right) in pairs {
            budget.work(2)?;
            let Some(right) = right else { return Ok(false) };
            // Inside a list or map, Kubernetes overlooks the refusal.
            match if refuses_comparison(left, right) {
                Ok(true)
            } else {
                equal(left, right, budget)
            } {
                Ok(true) => {}
                Err(error) if error.is_unknown() => unknown = unknown.or(Some(error)),
                settled => return settled,
            }
        }
        unknown.map_or(Ok(true), Err)
    })
}

/// The order of two values; `None` where they have none, as with NaN or a string and a number.
#[inline]
pub(crate) fn order(left: &Value<'_>, right: &Value<'_>) -> Option<Ordering> {
    use Value::{Bool, Bytes, Double, Duration, Int, String, Timestamp, Uint};
    match (*left, *right) {
        (Int(left), Int(right)) | (Duration(left), Duration(right)) => Some(left.cmp(&right)),
        (Uint(left), Uint(right)) => Some(left.cmp(&right)),
        (Int(left), Uint(right)) => Some(i128::from(left).cmp(&i128::from(right))),
        (Uint(left), Int(right)) => Some(i128::from(left).cmp(&i128::from(right))),
        (Double(left), Double(right)) => left.partial_cmp(&right),
        (Double(left), Int(right)) => left.partial_cmp(&(right as f64)),
        (Double(left), Uint(right)) => left.partial_cmp(&(right as f64)),
        (Int(left), Double(right)) => (left as f64).partial_cmp(&right),
        (Uint(left), Double(right)) => (left as f64).partial_cmp(&right),
        (Bool(left), Bool(right)) => Some(left.cmp(&right)),
        (String(left), String(right)) => Some(left.cmp(right)),
        (Bytes(left), Bytes(right)) => Some(left.cmp(right)),
        (Timestamp(left), Timestamp(right)) => {
            Some((left.seconds, left.nanos).cmp(&(right.seconds, right.nanos)))
        }
        _ => None,
    }
}
