//! Quantities such as `500m` and `2Gi`, exact at any size.

mod decimal;
mod text;

use std::cmp::Ordering;
use std::fmt;

use bumpalo::Bump;
pub use text::{QuantityError, canonical_quantity, canonical_resource_quantity};

use self::decimal::{Buffer, Decimal};
use self::text::{Notation, Parts};

/// Kubernetes' `resource.Quantity`. Digits that do not fit in 64 bits are kept in an arena.
#[derive(Clone, Copy, Debug)]
pub struct Quantity<'a>(Amount<'a>);

/// Kubernetes has two representations, and its choice is visible: only a compact quantity with no
/// negative scale is an integer, so `1k` is one, and `1000m` and `1.5Gi` are not.
#[derive(Clone, Copy, Debug)]
enum Amount<'a> {
    /// `value × 10^scale`.
    Compact { value: i64, scale: i32 },
    /// Kubernetes counts `number` in units of `10^scale`, which decides how it rounds to a double.
    Wide { number: Decimal<'a>, scale: i32 },
}

/// Whether both texts are quantities, and have the same value, as `1Gi` and `1024Mi` do.
pub fn quantities_equal(left: &str, right: &str) -> bool {
    let arena = Bump::new();
    match (Quantity::parse(left, &arena), Quantity::parse(right, &arena)) {
        (Ok(left), Ok(right)) => left.compare(right).is_eq(),
        _ => false,
    }
}

/// The bytes in a size such as `64Mi`. `None` unless it is a quantity of zero or more whole bytes.
pub fn size_in_bytes(text: &str) -> Option<u64> {
    let millis = Quantity::parse(text, &Bump::new()).ok()?.saturating_millis();
    u64::try_from(millis / 1000).ok().filter(|_| millis % 1000 == 0)
}

impl<'a> Quantity<'a> {
    /// Reads a quantity as Kubernetes does.
    pub fn parse(text: &str, arena: &'a Bump) -> Result<Self, QuantityError> {
        Parts::split(text)?.amount(arena).map(Quantity)
    }

    /// How many digits are kept in the arena, and so how many an operation may have to read.
    #[inline]
    pub fn arena_digits(self) -> usize {
        match self.0 {
            Amount::Compact { .. } => 0,
            Amount::Wide { number, .. } => number.length(),
        }
    }

    /// Compares by value.
    #[inline]
    pub fn compare(self, other: Quantity<'_>) -> Ordering {
        if let Amount::Compact { value: left, scale: left_scale } = self.0
            && let Amount::Compact { value: right, scale: right_scale } = other.0
            && left_scale == right_scale
        {
            return left.cmp(&right);
        }
        self.0.decimal(&mut Buffer::default()).compare(other.0.decimal(&mut Buffer::default()))
    }

    /// -1, 0 or 1.
    pub fn sign(self) -> i64 {
        self.0.decimal(&mut Buffer::default()).sign()
    }

    /// The value, if Kubernetes counts it as an integer: `1k` is one, but `1000m` is not.
    #[inline]
    pub fn as_integer(self) -> Option<i64> {
        self.0.in_units(0)
    }

    /// The value in thousandths, rounded away from zero, or the nearest end of `i128`'s range.
    pub fn saturating_millis(self) -> i128 {
        let arena = Bump::new();
        let mut buffer = Buffer::default();
        let number = self.0.decimal(&mut buffer).round_up(-3, &arena);
        let exact = || {
            let factor = 10i128.checked_pow((number.exponent + 3).try_into().ok()?)?;
            number.mantissa().parse::<i128>().ok()?.checked_mul(factor)
        };
        exact().unwrap_or(if number.sign() < 0 { i128::MIN } else { i128::MAX })
    }

    /// The value as a double, rounded as Kubernetes rounds it.
    pub fn as_approximate_float(self) -> f64 {
        let double = |text: String| text.parse().unwrap_or(f64::NAN);
        let units = match self.0 {
            Amount::Compact { value, .. } => value as f64,
            Amount::Wide { number, scale } => {
                double(format!("{}e{}", number.mantissa(), number.exponent - i64::from(scale)))
            }
        };
        // The steps of Go's `math.Pow10`, which decide the last digit.
        let power = |exponent: i32| double(format!("1e{exponent}"));
        let unit = match self.0.scale() {
            scale @ 0.. => power(scale / 32 * 32) * power(scale % 32),
            scale => 1.0 / power(scale.saturating_neg()),
        };
        units * unit
    }

    /// The exact sum. `1e999999999 + 1` has a billion digits, so `reserve` is told how many bytes
    /// a large sum needs before they are allocated, and may refuse.
    pub fn try_add<E>(
        self,
        other: Self,
        arena: &'a Bump,
        reserve: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Self, E> {
        self.0.add(other.0, 1, arena, reserve).map(Quantity)
    }

    /// The exact difference. `reserve` is as for [`Quantity::try_add`].
    pub fn try_sub<E>(
        self,
        other: Self,
        arena: &'a Bump,
        reserve: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Self, E> {
        self.0.add(other.0, -1, arena, reserve).map(Quantity)
    }
}

impl From<i64> for Quantity<'_> {
    #[inline]
    fn from(value: i64) -> Self {
        Quantity(Amount::Compact { value, scale: 0 })
    }
}

/// Writes the value in its shortest notation.
impl fmt::Display for Quantity<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = Buffer::default();
        let number = self.0.decimal(&mut buffer);
        let shortest = [Notation::Decimal, Notation::Binary].map(|n| text::write(number, n));
        let shortest =
            shortest.into_iter().min_by_key(String::len).filter(|_| number.exponent < 21);
        formatter.write_str(&shortest.unwrap_or_else(|| text::write(number, Notation::Exponent)))
    }
}

impl<'a> Amount<'a> {
    fn decimal<'b>(self, buffer: &'b mut Buffer) -> Decimal<'b>
    where
        'a: 'b,
    {
        match self {
            Amount::Compact { value, scale } => Decimal::of(value, scale.into(), buffer),
            Amount::Wide { number, .. } => number,
        }
    }

    fn scale(self) -> i32 {
        let (Amount::Compact { scale, .. } | Amount::Wide { scale, .. }) = self;
        scale
    }

    /// The value in units of `10^unit`, if the amount is compact and the result fits.
    #[inline]
    fn in_units(self, unit: i32) -> Option<i64> {
        let Amount::Compact { value, scale } = self else { return None };
        let steps = u32::try_from(i64::from(scale) - i64::from(unit)).ok()?;
        if value == 0 { Some(0) } else { value.checked_mul(10i64.checked_pow(steps)?) }
    }

    /// `self + sign × other`.
    fn add<E>(
        self,
        other: Self,
        sign: i64,
        arena: &'a Bump,
        reserve: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Self, E> {
        if let Some(sum) = self.add_compact(other, sign) {
            return Ok(sum);
        }
        let scale = self.scale().min(other.scale());
        let [left, right] = [self, other].map(|side| side.decimal(arena.alloc(Buffer::default())));
        reserve(left.length_of_sum(right))?;
        let number = left.add(right.with_sign(right.sign() * sign < 0), arena);
        Ok(Amount::Wide { number, scale })
    }

    #[inline]
    fn add_compact(self, other: Self, sign: i64) -> Option<Self> {
        let scale = match (self, other) {
            (_, Amount::Compact { value: 0, .. }) => return Some(self),
            (Amount::Compact { value: 0, .. }, _) => other.scale(),
            _ => self.scale().min(other.scale()),
        };
        let left =
            if let Amount::Compact { value: 0, .. } = self { 0 } else { self.in_units(scale)? };
        let value = left.checked_add(other.in_units(scale)?.checked_mul(sign)?)?;
        Some(Amount::Compact { value, scale })
    }
}
