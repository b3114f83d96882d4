//! Decimal numbers of any size. The exponent is never multiplied out, and every operation takes
//! linear time, which a binary big integer does not offer for reading and writing digits.

use std::cmp::Ordering;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

/// `digits × 10^exponent`. The digits are values from 0 to 9, with no zero at either end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Decimal<'a> {
    negative: bool,
    digits: &'a [u8],
    pub(super) exponent: i64,
}

/// Room for the digits of an `i64`.
pub(super) type Buffer = [u8; 19];

impl<'a> Decimal<'a> {
    pub(super) fn new(negative: bool, digits: &'a [u8], exponent: i64) -> Self {
        let Some(start) = digits.iter().position(|digit| *digit != 0) else {
            return Decimal::default();
        };
        let zeros = digits.iter().rev().take_while(|digit| **digit == 0).count();
        let digits = &digits[start..digits.len() - zeros];
        Decimal { negative, digits, exponent: exponent + zeros as i64 }
    }

    pub(super) fn of(value: i64, exponent: i64, buffer: &'a mut Buffer) -> Self {
        let mut rest = value.unsigned_abs();
        for digit in buffer.iter_mut().rev() {
            (*digit, rest) = ((rest % 10) as u8, rest / 10);
        }
        Decimal::new(value < 0, buffer, exponent)
    }

    pub(super) fn sign(self) -> i64 {
        if self.negative { -1 } else { i64::from(!self.digits.is_empty()) }
    }

    pub(super) fn length(self) -> usize {
        self.digits.len()
    }

    pub(super) fn with_sign(self, negative: bool) -> Self {
        Decimal { negative: negative && !self.digits.is_empty(), ..self }
    }

    /// The power of ten just above the first digit.
    fn top(self) -> i64 {
        self.exponent + self.digits.len() as i64
    }

    fn digit(self, power: i64) -> i8 {
        let index = usize::try_from(self.top() - 1 - power).ok();
        index.and_then(|index| self.digits.get(index)).map_or(0, |digit| *digit as i8)
    }

    pub(super) fn compare(self, other: Decimal<'_>) -> Ordering {
        let by_size = self.compare_sizes(other);
        self.sign().cmp(&other.sign()).then(if self.negative { by_size.reverse() } else { by_size })
    }

    fn compare_sizes(self, other: Decimal<'_>) -> Ordering {
        (self.top(), self.digits).cmp(&(other.top(), other.digits))
    }

    /// How many digits a sum with `other` needs.
    pub(super) fn length_of_sum(self, other: Self) -> usize {
        if self.sign() == 0 || other.sign() == 0 {
            return 0;
        }
        let length = self.top().max(other.top()) + 1 - self.exponent.min(other.exponent);
        length.try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn add(self, other: Self, arena: &'a Bump) -> Self {
        if self.sign() == 0 || other.sign() == 0 {
            return if self.sign() == 0 { other } else { self };
        }
        let (large, small) =
            if self.compare_sizes(other).is_lt() { (other, self) } else { (self, other) };
        let direction = if self.negative == other.negative { 1 } else { -1 };
        let exponent = self.exponent.min(other.exponent);
        let digits = arena.alloc_slice_fill_copy(self.length_of_sum(other), 0);
        let mut carry = 0;
        for (digit, power) in digits.iter_mut().rev().zip(exponent..) {
            let sum = large.digit(power) + direction * small.digit(power) + carry;
            (*digit, carry) = (sum.rem_euclid(10) as u8, sum.div_euclid(10));
        }
        Decimal::new(large.negative, digits, exponent)
    }

    /// Multiplies by `2^bits`, for up to 60 bits.
    pub(super) fn shift_left(self, bits: u32, arena: &'a Bump) -> Self {
        let mut digits = ArenaVec::with_capacity_in(self.digits.len() + 19, arena);
        let mut carry: u64 = 0;
        for digit in self.digits.iter().rev().chain(&[0; 19]) {
            carry += u64::from(*digit) << bits;
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
        digits.reverse();
        Decimal::new(self.negative, digits.into_bump_slice(), self.exponent)
    }

    /// Rounds away from zero to a multiple of `10^exponent`.
    pub(super) fn round_up(self, exponent: i64, arena: &'a Bump) -> Self {
        if self.exponent >= exponent {
            return self;
        }
        let kept = usize::try_from(self.top() - exponent).unwrap_or(0);
        let step = Decimal { negative: self.negative, digits: &[1], exponent };
        Decimal::new(self.negative, &self.digits[..kept], exponent).add(step, arena)
    }

    /// The sign and digits, without the exponent.
    pub(super) fn mantissa(self) -> String {
        let digits = if self.digits.is_empty() { &[0] } else { self.digits };
        let digits = digits.iter().map(|digit| char::from(b'0' + digit));
        self.negative.then_some('-').into_iter().chain(digits).collect()
    }

    pub(super) fn whole(self) -> Option<i64> {
        let factor = 10i64.checked_pow(self.exponent.try_into().ok()?)?;
        self.mantissa().parse::<i64>().ok()?.checked_mul(factor)
    }
}
