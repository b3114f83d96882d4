//! Timestamps and durations.

mod text;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZoneDatabase};

pub(crate) use self::text::{duration_text, timestamp_text};
pub(super) use self::text::{read_date, read_duration};
use super::conversions::from_text;
use super::{Library, Native};
use crate::run::{Frame, Outcome};
use crate::{Error, Timestamp, Type, Value};

const NANOS: i128 = 1_000_000_000;
/// The years 1 to 9999.
pub(super) const SECONDS: std::ops::RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;
/// After 400 years the calendar repeats, weekdays included.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

impl Timestamp {
    /// The instant this long after 1970 began, if it lies in the years 1 to 9999.
    pub fn from_unix_nanos(nanos: i128) -> Option<Timestamp> {
        let seconds = nanos.div_euclid(NANOS);
        let nanos = nanos.rem_euclid(NANOS) as u32;
        SECONDS.contains(&seconds).then_some(Timestamp {
            seconds: seconds as i64,
            nanos,
            offset_seconds: 0,
        })
    }

    /// The time since 1970 began.
    pub fn unix_nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS + i128::from(self.nanos)
    }
}

/// What a wall clock shows. The year stands apart, since an offset can take it past jiff's range.
pub(super) struct Clock {
    year: i64,
    pub(super) rest: DateTime,
}

impl Clock {
    pub(super) fn at(instant: Timestamp, offset_seconds: i64) -> Clock {
        let seconds = instant.seconds.saturating_add(offset_seconds);
        let in_cycle =
            jiff::Timestamp::new(seconds.rem_euclid(CYCLE_SECONDS), instant.nanos as i32);
        let rest = Offset::UTC.to_datetime(in_cycle.unwrap_or_default());
        Clock { year: i64::from(rest.year()) + 400 * seconds.div_euclid(CYCLE_SECONDS), rest }
    }
}

pub(super) fn declare(library: &mut Library) {
    let parts: [(_, Native); 10] = [
        ("getFullYear", |f, a| part(f, a, |clock| clock.year)),
        ("getMonth", |f, a| part(f, a, |clock| clock.rest.month() - 1)),
        ("getDayOfYear", |f, a| part(f, a, |clock| clock.rest.day_of_year() - 1)),
        ("getDayOfMonth", |f, a| part(f, a, |clock| clock.rest.day() - 1)),
        ("getDate", |f, a| part(f, a, |clock| clock.rest.day())),
        ("getDayOfWeek", |f, a| part(f, a, |clock| clock.rest.weekday().to_sunday_zero_offset())),
        ("getHours", |f, a| part(f, a, |clock| clock.rest.hour())),
        ("getMinutes", |f, a| part(f, a, |clock| clock.rest.minute())),
        ("getSeconds", |f, a| part(f, a, |clock| clock.rest.second())),
        ("getMilliseconds", |f, a| part(f, a, |clock| clock.rest.millisecond())),
    ];
    for (name, native) in parts {
        library.method(name, [Type::Timestamp], Type::Int, native);
        library.method(name, [Type::Timestamp, Type::String], Type::Int, native);
    }
    let totals: [(_, Native); 4] = [
        ("getHours", |_, arguments| total(arguments, 3_600_000_000_000)),
        ("getMinutes", |_, arguments| total(arguments, 60_000_000_000)),
        ("getSeconds", |_, arguments| total(arguments, 1_000_000_000)),
        ("getMilliseconds", |_, arguments| total(arguments, 1_000_000)),
    ];
    for (name, native) in totals {
        library.method(name, [Type::Duration], Type::Int, native);
    }
}

fn part<'a, N: Into<i64>>(
    frame: &Frame<'a>,
    arguments: &[Value<'a>],
    pick: fn(Clock) -> N,
) -> Outcome<'a> {
    let clock = match *arguments {
        [Value::Timestamp(at)] => Clock::at(at, 0),
        [Value::Timestamp(at), Value::String(zone)] => {
            frame.budget.work(zone.len())?;
            let offset = offset_of(zone, at).ok_or_else(|| {
                Error::new("unknown time zone: expected a name like Europe/Paris, or +02:00")
            });
            Clock::at(at, offset?)
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    Ok(Value::Int(pick(clock).into()))
}

fn offset_of(zone: &str, at: Timestamp) -> Option<i64> {
    if let Some((hours, minutes)) = zone.split_once(':') {
        let [hours, minutes] = [hours, minutes].map(|part| part.parse::<i32>().ok().map(i64::from));
        let sign = if zone.starts_with('-') { -1 } else { 1 };
        return Some(hours? * 3600 + sign * minutes? * 60);
    }
    // `Local` is the API server's zone, and its container has none but UTC.
    if matches!(zone, "" | "UTC" | "Local") {
        return Some(0);
    }
    let found = TimeZoneDatabase::bundled().get(zone).ok()?;
    let instant = jiff::Timestamp::from_second(at.seconds).unwrap_or(jiff::Timestamp::MAX);
    (found.iana_name() == Some(zone)).then(|| found.to_offset(instant).seconds().into())
}

fn total<'a>(arguments: &[Value<'a>], unit: i64) -> Outcome<'a> {
    let [Value::Duration(nanos)] = arguments else { return Err(Error::NO_OVERLOAD) };
    Ok(Value::Int(nanos / unit))
}

pub(super) fn checked(nanos: i128, offset_seconds: i32) -> Result<Timestamp, Error> {
    let at = Timestamp::from_unix_nanos(nanos).ok_or_else(|| Error::new("timestamp overflow"))?;
    Ok(Timestamp { offset_seconds, ..at })
}

pub(super) fn shift(at: Timestamp, nanos: i128) -> Result<Timestamp, Error> {
    checked(at.unix_nanos() + nanos, at.offset_seconds)
}

pub(crate) fn to_timestamp<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let at = match *arguments {
        [Value::Timestamp(at)] => at,
        [Value::Int(seconds)] => checked(i128::from(seconds) * NANOS, 0)?,
        [Value::String(written)] => {
            frame.budget.work(written.len() / 4)?;
            let (nanos, offset_seconds) = text::read_timestamp(written).ok_or_else(|| {
                Error::new("type conversion error from 'string' to 'google.protobuf.Timestamp'")
            })?;
            checked(nanos, offset_seconds)?
        }
        _ => return Err(Error::NO_OVERLOAD),
    };
    Ok(Value::Timestamp(at))
}

pub(crate) fn to_duration<'a>(frame: &mut Frame<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match *arguments {
        [Value::Duration(nanos)] => Ok(Value::Duration(nanos)),
        [Value::String(written)] => {
            from_text(frame, written, "google.protobuf.Duration", |written| {
                text::read_duration(written).map(Value::Duration)
            })
        }
        _ => Err(Error::NO_OVERLOAD),
    }
}
