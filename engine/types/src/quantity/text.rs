//! Reading and writing quantities, as `resource.Quantity` does in Kubernetes 1.34.

use bumpalo::Bump;

use super::Amount;
use super::decimal::{Buffer, Decimal};

const NANO: i32 = -9;
const MILLI: i32 = -3;
/// From 10^-9, in steps of a thousand.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Why a text is not a quantity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message())]
#[non_exhaustive]
pub enum QuantityError {
    /// The text is not a number followed by a suffix.
    Format,
    /// The number has no digits.
    Number,
    /// The suffix is not a known one.
    Suffix,
}

impl QuantityError {
    /// Kubernetes' message for the error.
    pub fn message(self) -> &'static str {
        match self {
            QuantityError::Format => {
                "quantities must match the regular expression \
                 '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
            }
            QuantityError::Number => "unable to parse numeric part of quantity",
            QuantityError::Suffix => "unable to parse quantity's suffix",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    Decimal,
    Binary,
    Exponent,
}

/// A quantity's text, taken apart.
pub(super) struct Parts<'t> {
    negative: bool,
    has_digits: bool,
    /// Without leading zeros, and `0` if nothing else is left.
    whole: &'t str,
    fraction: &'t str,
    notation: Notation,
    /// A power of two in binary notation, else a power of ten.
    exponent: i32,
}

impl<'t> Parts<'t> {
    pub(super) fn split(text: &'t str) -> Result<Self, QuantityError> {
        if text.is_empty() {
            return Err(QuantityError::Format);
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, exponent) = read_suffix(suffix)?;
        Ok(Parts {
            negative: text.starts_with('-'),
            has_digits: !whole.is_empty() || !fraction.is_empty(),
            whole: Some(whole.trim_start_matches('0')).filter(|w| !w.is_empty()).unwrap_or("0"),
            fraction,
            notation,
            exponent,
        })
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes()).map(|digit| digit - b'0')
    }

    /// The digits as one number and their scale, where Kubernetes keeps them in 64 bits.
    fn compact(&self) -> Option<(i64, i32)> {
        let length = self.whole.len() + self.fraction.len();
        let scale = match self.notation {
            Notation::Binary => {
                let fits = length + self.exponent as usize * 3 / 10 <= 14;
                (fits && self.fraction.is_empty()).then_some(0)?
            }
            _ => (length <= 18).then(|| self.exponent.wrapping_sub(self.fraction.len() as i32))?,
        };
        let value = self.digits().fold(0, |value, digit| value * 10 + i64::from(digit));
        (scale >= NANO).then_some((value, scale))
    }

    pub(super) fn amount<'a>(&self, arena: &'a Bump) -> Result<Amount<'a>, QuantityError> {
        if let Some((value, scale)) = self.compact() {
            let value = value << if self.notation == Notation::Binary { self.exponent } else { 0 };
            return Ok(Amount::Compact {
                value: if self.negative { -value } else { value },
                scale,
            });
        }
        if !self.has_digits {
            return Err(QuantityError::Number);
        }
        let digits = arena.alloc_slice_fill_copy(self.whole.len() + self.fraction.len(), 0);
        digits.iter_mut().zip(self.digits()).for_each(|(place, digit)| *place = digit);
        let point = -(self.fraction.len() as i64);
        let (size, scale) = match self.notation {
            Notation::Binary => {
                (Decimal::new(false, digits, point).shift_left(self.exponent as u32, arena), point)
            }
            _ => {
                let scale = point + i64::from(self.exponent);
                (Decimal::new(false, digits, scale), scale)
            }
        };
        let size = size.round_up(NANO.into(), arena);
        let max = Decimal::of(i64::MAX, 0, arena.alloc(Buffer::default()));
        let (size, scale) = match size.sign() {
            0 => (size, scale as i32),
            _ if self.notation == Notation::Binary && size.compare(max).is_gt() => (max, 0),
            _ => (size, NANO),
        };
        Ok(Amount::Wide { number: size.with_sign(self.negative), scale })
    }

    /// Kubernetes keeps a text that passes this quick test, though `+1` and `1.500` pass too.
    fn looks_canonical(&self, min_scale: i32) -> bool {
        self.compact().is_some_and(|(value, scale)| match self.notation {
            Notation::Binary => value % 8 != 0,
            _ => scale >= min_scale && scale % 3 == 0 && value % 1000 != 0 && self.whole != "0",
        })
    }
}

/// The leading digits of `text`, and the rest.
fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn read_suffix(suffix: &str) -> Result<(Notation, i32), QuantityError> {
    if let Some(step) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Decimal, NANO + 3 * step as i32));
    }
    if let Some(step) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((Notation::Binary, 10 * step as i32));
    }
    if let Some(Ok(exponent)) = suffix.strip_prefix(['e', 'E']).map(str::parse::<i64>) {
        // Kubernetes, too, keeps only the low 32 bits.
        return Ok((Notation::Exponent, exponent as i32));
    }
    let number = suffix.trim_start_matches(|letter| "eEinumkKMGTP".contains(letter));
    match split_digits(number.strip_prefix(['+', '-']).unwrap_or(number)) {
        (_, "") => Err(QuantityError::Suffix),
        _ => Err(QuantityError::Format),
    }
}

pub(super) fn write(number: Decimal<'_>, notation: Notation) -> String {
    if notation == Notation::Binary
        && let Some(whole) = number.whole().filter(|whole| *whole != 0)
        && whole.unsigned_abs() >= 1024
    {
        let step = whole.trailing_zeros() / 10;
        return format!("{}{}", whole >> (10 * step), BINARY_SUFFIXES[step as usize]);
    }
    let zeros = number.exponent.rem_euclid(3);
    let exponent = number.exponent - zeros;
    let text = number.mantissa() + &"0".repeat(zeros as usize);
    if notation == Notation::Exponent && exponent != 0 {
        return format!("{text}e{exponent}");
    }
    // Past `E` there is no suffix, and Kubernetes 1.34 drops the exponent: `1000E` becomes `1`.
    let step = usize::try_from((exponent - i64::from(NANO)) / 3).ok();
    text + step.and_then(|step| DECIMAL_SUFFIXES.get(step)).unwrap_or(&"")
}

/// A quantity as the API server stores it, such as `1536Mi` for `1.5Gi`; `None` if invalid.
pub fn canonical_quantity(text: &str) -> Option<String> {
    canonical(text, NANO)
}

/// [`canonical_quantity`] after rounding up to thousandths, which the API server does to the
/// members of a `ResourceList`, such as a container's limits.
pub fn canonical_resource_quantity(text: &str) -> Option<String> {
    canonical(text, MILLI)
}

fn canonical(text: &str, min_scale: i32) -> Option<String> {
    let parts = Parts::split(text).ok()?;
    if parts.looks_canonical(min_scale) {
        return Some(text.to_owned());
    }
    let arena = Bump::new();
    let mut buffer = Buffer::default();
    let number = parts.amount(&arena).ok()?.decimal(&mut buffer);
    Some(write(number.round_up(min_scale.into(), &arena), parts.notation))
}
