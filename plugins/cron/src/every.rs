//! The duration after `@every`, in Go's syntax: `90s`, `1h30m`, `1.5h`.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;
const MAX_FRACTION_DIGITS: usize = 18;

/// The interval is cut to whole seconds, and is at least one, even for a negative duration.
pub(crate) fn parse(text: &str) -> Result<Duration, String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let total = if unsigned == "0" { Some(0) } else { nanoseconds(unsigned) };
    let total = total.and_then(|total| i64::try_from(total).ok());
    let total = total.ok_or_else(|| format!("{text:?} is not a duration such as 1h30m"))?;
    let seconds = if text.starts_with('-') { 0 } else { total.unsigned_abs() / SECOND as u64 };
    Ok(Duration::from_secs(seconds.max(1)))
}

fn nanoseconds(mut text: &str) -> Option<u128> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0u128;
    loop {
        let (number, rest) = text.split_at(text.find(|character| !is_numeric(character))?);
        let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        total = total.checked_add(times(number, unit_length(unit)?)?)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

fn times(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') {
        return None;
    }
    let fraction = fraction.get(..MAX_FRACTION_DIGITS).unwrap_or(fraction);
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    Some(digits.checked_mul(unit)? / 10u128.pow(fraction.len() as u32))
}

fn unit_length(unit: &str) -> Option<u128> {
    match unit {
        "ns" => Some(1),
        "us" | "\u{b5}s" | "\u{3bc}s" => Some(1_000),
        "ms" => Some(1_000_000),
        "s" => Some(SECOND),
        "m" => Some(60 * SECOND),
        "h" => Some(3600 * SECOND),
        _ => None,
    }
}
