//! Quantities such as `500m` and `2Gi`, exact at any size.

mod decimal;
mod text;

use std::cmp::Ordering;
use std::fmt;

pub use text::{canonical_quantity, canonical_resource_quantity};

use self::decimal::{Buffer, Decimal};
use self::text::{Notation, Parts};
use super::{Cost, Folding, Library, Native};
use crate::run::{Frame, Outcome};
use crate::value::Inner;
use crate::{Error, Opaque, Type, Value};

pub(crate) const NAME: &str = "kubernetes.Quantity";
const QUANTITY: Type = Type::Opaque(NAME);

/// Kubernetes has two representations, and which it picks shows: only a compact quantity with no
/// negative scale is an integer, so `1k` is one, and `1000m` and `1.5Gi` are not.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Quantity<'a> {
    /// `value × 10^scale`.
    Compact { value: i64, scale: i32 },
    /// Kubernetes counts `number` in units of `10^scale`, which decides how it rounds to a double.
    Wide { number: Decimal<'a>, scale: i32 },
}

impl<'a> Quantity<'a> {
    fn decimal<'b>(self, buffer: &'b mut Buffer) -> Decimal<'b>
    where
        'a: 'b,
    {
        match self {
            Quantity::Compact { value, scale } => Decimal::of(value, scale.into(), buffer),
            Quantity::Wide { number, .. } => number,
        }
    }

    fn scale(self) -> i32 {
        let (Quantity::Compact { scale, .. } | Quantity::Wide { scale, .. }) = self;
        scale
    }

    /// The bytes that an operation on it may have to read.
    pub(crate) fn length(self) -> usize {
        match self {
            Quantity::Compact { .. } => 0,
            Quantity::Wide { number, .. } => number.length(),
        }
    }

    pub(crate) fn compare(self, other: Quantity<'_>) -> Ordering {
        if let (Quantity::Compact { value: left, .. }, Quantity::Compact { value: right, .. }) =
            (self, other)
            && self.scale() == other.scale()
        {
            return left.cmp(&right);
        }
        self.decimal(&mut Buffer::default()).compare(other.decimal(&mut Buffer::default()))
    }

    /// The value in units of `10^unit`, if it is compact and that fits.
    fn in_units(self, unit: i32) -> Option<i64> {
        let Quantity::Compact { value, scale } = self else { return None };
        let steps = u32::try_from(i64::from(scale) - i64::from(unit)).ok()?;
        if value == 0 { Some(0) } else { value.checked_mul(10i64.checked_pow(steps)?) }
    }

    fn add_compact(self, other: Self, sign: i64) -> Option<Self> {
        let scale = match (self, other) {
            (_, Quantity::Compact { value: 0, .. }) => return Some(self),
            (Quantity::Compact { value: 0, .. }, _) => other.scale(),
            _ => self.scale().min(other.scale()),
        };
        let left =
            if let Quantity::Compact { value: 0, .. } = self { 0 } else { self.in_units(scale)? };
        let value = left.checked_add(other.in_units(scale)?.checked_mul(sign)?)?;
        Some(Quantity::Compact { value, scale })
    }
}

impl fmt::Display for Quantity<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = Buffer::default();
        let number = self.decimal(&mut buffer);
        let shortest = [Notation::Decimal, Notation::Binary].map(|n| text::write(number, n));
        let shortest =
            shortest.into_iter().min_by_key(String::len).filter(|_| number.exponent < 21);
        formatter.write_str(&shortest.unwrap_or_else(|| text::write(number, Notation::Exponent)))
    }
}

pub(super) fn declare(library: &mut Library) {
    use Type::{Bool, Double, Int, String};
    library
        .function("quantity", [String], QUANTITY, parse)
        .cost(Cost::SCAN)
        .folding(Folding::Constructor);
    library.function("isQuantity", [String], Bool, is_quantity).cost(Cost::SCAN);
    library.function("sign", [QUANTITY], Int, |_, arguments| {
        Ok(Value::Int(only(arguments)?.decimal(&mut Buffer::default()).sign()))
    });
    library.method("isInteger", [QUANTITY], Bool, |_, arguments| {
        Ok(Value::Bool(only(arguments)?.in_units(0).is_some()))
    });
    library.method("asInteger", [QUANTITY], Int, |_, arguments| {
        let integer = only(arguments)?.in_units(0);
        integer.map(Value::Int).ok_or_else(|| Error::new("cannot convert value to integer"))
    });
    library.method("asApproximateFloat", [QUANTITY], Double, approximate);
    let sums: [(_, Native); 2] = [("add", |f, a| add(f, a, 1)), ("sub", |f, a| add(f, a, -1))];
    for (name, native) in sums {
        library.method(name, [QUANTITY, QUANTITY], QUANTITY, native);
        library.method(name, [QUANTITY, Int], QUANTITY, native);
    }
    library.method("isLessThan", [QUANTITY, QUANTITY], Bool, |frame, arguments| {
        Ok(Value::Bool(compare(frame, arguments)?.is_lt()))
    });
    library.method("isGreaterThan", [QUANTITY, QUANTITY], Bool, |frame, arguments| {
        Ok(Value::Bool(compare(frame, arguments)?.is_gt()))
    });
    library.method("compareTo", [QUANTITY, QUANTITY], Int, |frame, arguments| {
        Ok(Value::Int(compare(frame, arguments)? as i64))
    });
}

fn only<'a>(arguments: &[Value<'a>]) -> Result<Quantity<'a>, Error> {
    match arguments {
        [Value::Opaque(Opaque(Inner::Quantity(quantity)))] => Ok(*quantity),
        _ => Err(Error::NO_OVERLOAD),
    }
}

fn parse<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    let quantity = Parts::of(text).and_then(|parts| parts.quantity(frame.arena));
    Ok(frame.opaque(Inner::Quantity(quantity.map_err(Error::new)?)))
}

fn is_quantity<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let [Value::String(text)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Bool(Parts::of(text).and_then(|parts| parts.quantity(frame.arena)).is_ok()))
}

fn compare(frame: &Frame<'_>, arguments: &[Value<'_>]) -> Result<Ordering, Error> {
    let (left, right) = arguments.split_at_checked(1).ok_or(Error::NO_OVERLOAD)?;
    let (left, right) = (only(left)?, only(right)?);
    frame.budget.work_on_bytes(left.length().min(right.length()))?;
    Ok(left.compare(right))
}

fn add<'a>(frame: &Frame<'a>, arguments: &[Value<'a>], sign: i64) -> Outcome<'a> {
    let (left, right) = match arguments {
        [left, Value::Int(value)] => {
            (only(&[*left])?, Quantity::Compact { value: *value, scale: 0 })
        }
        [left, right] => (only(&[*left])?, only(&[*right])?),
        _ => return Err(Error::NO_OVERLOAD),
    };
    if let Some(sum) = left.add_compact(right, sign) {
        return Ok(frame.opaque(Inner::Quantity(sum)));
    }
    let scale = left.scale().min(right.scale());
    let [left, right] =
        [left, right].map(|side| side.decimal(frame.arena.alloc(Buffer::default())));
    frame.reserve(left.length_of_sum(right))?;
    frame.budget.work(left.length_of_sum(right))?;
    let number = left.add(right.with_sign(right.sign() * sign < 0), frame.arena);
    Ok(frame.opaque(Inner::Quantity(Quantity::Wide { number, scale })))
}

fn approximate<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let double = |text: String| text.parse().unwrap_or(f64::NAN);
    let quantity = only(arguments)?;
    frame.budget.work(quantity.length())?;
    let units = match quantity {
        Quantity::Compact { value, .. } => value as f64,
        Quantity::Wide { number, scale } => {
            double(format!("{}e{}", number.mantissa(), number.exponent - i64::from(scale)))
        }
    };
    // The steps of Go's `math.Pow10`, which decide the last digit.
    let power = |exponent: i32| double(format!("1e{exponent}"));
    let unit = match quantity.scale() {
        scale @ 0.. => power(scale / 32 * 32) * power(scale % 32),
        scale => 1.0 / power(scale.saturating_neg()),
    };
    Ok(Value::Double(units * unit))
}
