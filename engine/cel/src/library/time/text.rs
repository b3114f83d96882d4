//! Timestamps and durations as text, the way Go's `time` package reads and writes them.

use jiff::civil::{Date, Time, date};

use super::{Clock, NANOS};
use crate::Timestamp;
use crate::library::split_digits;

/// Takes a number of `width` digits and then `separator` from the start of `rest`.
fn take(rest: &mut &str, width: usize, separator: &str) -> Option<i16> {
    let (digits, after) = split_digits(rest);
    *rest = after.strip_prefix(separator)?;
    digits.parse().ok().filter(|_| digits.len() == width)
}

/// `2024-02-29`.
pub(crate) fn read_date(mut text: &str) -> Option<Date> {
    let rest = &mut text;
    let (year, month, day) = (take(rest, 4, "-")?, take(rest, 2, "-")?, take(rest, 2, "")?);
    Date::new(year, month as i8, day as i8).ok().filter(|_| rest.is_empty())
}

/// Nanoseconds since 1970, and the offset in seconds. Beyond RFC 3339, Go takes an hour of one
/// digit, a decimal comma, and offsets up to `24:60`.
pub(super) fn read_timestamp(text: &str) -> Option<(i128, i32)> {
    let (day, mut rest) = text.split_once('T')?;
    let hour_width = if rest.get(1..2) == Some(":") { 1 } else { 2 };
    let hour = take(&mut rest, hour_width, ":")?;
    let (minute, second) = (take(&mut rest, 2, ":")?, take(&mut rest, 2, "")?);
    let (fraction, zone) = rest.strip_prefix(['.', ',']).map_or(("0", rest), split_digits);
    let fraction = &fraction[..fraction.len().min(9)];
    let nanos = fraction.parse::<i32>().ok()? * 10i32.pow(9 - fraction.len() as u32);
    let time = Time::new(hour as i8, minute as i8, second as i8, nanos).ok()?;
    let local = read_date(day)?.to_datetime(time).duration_since(date(1970, 1, 1).into());
    let offset = read_offset(zone)?;
    Some((local.as_nanos() - i128::from(offset) * NANOS, offset))
}

fn read_offset(zone: &str) -> Option<i32> {
    if zone == "Z" {
        return Some(0);
    }
    let mut rest = zone.strip_prefix(['+', '-'])?;
    let (hours, minutes) = (take(&mut rest, 2, ":")?, take(&mut rest, 2, "")?);
    let seconds = i32::from(hours * 60 + minutes) * if zone.starts_with('-') { -60 } else { 60 };
    (rest.is_empty() && hours <= 24 && minutes <= 60).then_some(seconds)
}

pub(crate) fn timestamp_text(at: Timestamp) -> String {
    let Clock { year, rest } = Clock::at(at, at.offset_seconds.into());
    let minutes = at.offset_seconds.abs() / 60;
    let zone = match at.offset_seconds {
        0 => "Z".to_owned(),
        ..0 => format!("-{:02}:{:02}", minutes / 60, minutes % 60),
        _ => format!("+{:02}:{:02}", minutes / 60, minutes % 60),
    };
    format!("{year:04}-{}{zone}", rest.strftime("%m-%dT%H:%M:%S%.f"))
}

/// `1h30m`, in nanoseconds.
pub(crate) fn read_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = take_term(&mut rest)?;
    while !rest.is_empty() {
        total = total.checked_add(take_term(&mut rest)?)?;
    }
    (if text.starts_with('-') { -total } else { total }).try_into().ok()
}

fn take_term(rest: &mut &str) -> Option<i128> {
    let (whole, after) = split_digits(rest);
    let (fraction, after) = after.strip_prefix('.').map_or(("", after), split_digits);
    let unit_length = after.find(|c: char| c == '.' || c.is_ascii_digit()).unwrap_or(after.len());
    let unit: i64 = match &after[..unit_length] {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    *rest = &after[unit_length..];
    let (mut numerator, mut denominator) = (0i64, 1.0);
    for digit in fraction.bytes() {
        let longer = numerator.checked_mul(10).and_then(|n| n.checked_add(i64::from(digit - b'0')));
        let Some(longer) = longer else { break };
        (numerator, denominator) = (longer, denominator * 10.0);
    }
    let whole: u64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    Some(
        i128::from(whole) * i128::from(unit)
            + (numerator as f64 * (unit as f64 / denominator)) as i128,
    )
}

pub(crate) fn duration_text(nanos: i64) -> String {
    format!("{}s", (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9)
}
