//! Kyverno's arithmetic, which takes numbers, and quantities and durations as strings.

use celgate_types::{Quantity, canonical_quantity};

use super::{as_number, number};
use crate::library::Library;
use crate::library::time::read_duration;
use crate::run::{Frame, Outcome};
use crate::{Error, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    None,
    /// Thousandths of a quantity. `is_binary` if it was written as in `1Gi`.
    Quantity {
        is_binary: bool,
    },
    Nanoseconds,
}

#[derive(Clone, Copy)]
struct Amount(f64, Unit);

pub(super) fn declare(library: &mut Library) {
    use Type::{Duration, Dyn, String};
    library.function("kyverno.calculate", [String, Type::list(Dyn)], Dyn, calculate);
    library.function("kyverno.durationText", [Duration], String, |frame, arguments| {
        let [Value::Duration(nanos)] = *arguments else { return Err(Error::NO_OVERLOAD) };
        frame.string(&duration_text(nanos))
    });
}

/// Applies the JMESPath function `name`, such as `add`, to the operands from left to right.
fn calculate<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(name), Value::List(operands)] = *arguments else {
        return Err(Error::NO_OVERLOAD);
    };
    let fail = |problem: &str| Error::new(format!("JMESPath function '{name}': {problem}"));
    let mut total = None;
    for operand in operands {
        frame.budget.work(1 + operand.as_str().map_or(0, str::len))?;
        let amount = Amount::of(frame, *operand)
            .ok_or_else(|| fail("it takes numbers, quantities and durations"))?;
        total = Some(total.map_or(Ok(amount), |left| apply(name, left, amount)).map_err(fail)?);
    }
    match total.ok_or_else(|| fail("the list is empty"))? {
        Amount(total, Unit::None) => Ok(number(total)),
        Amount(nanos, Unit::Nanoseconds) => frame.string(&duration_text(nanos as i64)),
        Amount(millis, Unit::Quantity { is_binary }) => {
            let text = match millis % 1_024_000.0 {
                0.0 if is_binary => format!("{}Ki", millis / 1_024_000.0),
                _ => format!("{millis}m"),
            };
            frame.string(&canonical_quantity(&text).unwrap_or(text))
        }
    }
}

impl Amount {
    /// `30m` is a quantity, as in Kyverno.
    fn of(frame: &Frame<'_>, value: Value<'_>) -> Option<Amount> {
        let Value::String(text) = value else { return Some(Amount(as_number(value)?, Unit::None)) };
        Some(match Quantity::parse(text, frame.arena) {
            Ok(quantity) => Amount(
                quantity.saturating_millis() as f64,
                Unit::Quantity { is_binary: text.ends_with('i') },
            ),
            Err(_) => Amount(read_duration(text)? as f64, Unit::Nanoseconds),
        })
    }
}

fn apply(name: &str, Amount(left, unit): Amount, right: Amount) -> Result<Amount, &'static str> {
    let Amount(right, other) = right;
    let is_same_unit = std::mem::discriminant(&unit) == std::mem::discriminant(&other);
    Ok(match name {
        "divide" | "modulo" if right == 0.0 => return Err("division by zero"),
        "add" | "sum" if is_same_unit => Amount(left + right, unit),
        "subtract" if is_same_unit => Amount(left - right, unit),
        "modulo" if is_same_unit => Amount(left % right, unit),
        "divide" if is_same_unit => Amount(left / right, Unit::None),
        "divide" if other == Unit::None => Amount(left / right, unit),
        "multiply" if other == Unit::None => Amount(left * right, unit),
        "multiply" if unit == Unit::None => Amount(left * right, other),
        _ => return Err("the types of its operands do not match"),
    })
}

/// As Go writes a duration: `1h0m2.5s`, `30ms`.
fn duration_text(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let nanos = nanos.unsigned_abs();
    let minutes = nanos / 60_000_000_000;
    let seconds = (nanos % 60_000_000_000) as f64 / 1e9;
    match nanos {
        1..1_000 => format!("{sign}{nanos}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", nanos as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", nanos as f64 / 1e6),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}
