//! Timestamps as the journal stores them.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A moment, to the microsecond. As text it is RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    /// The least difference between two times.
    pub(super) const TICK: Duration = Duration::from_micros(1);

    /// Returns the current time of the system clock.
    pub fn now() -> Time {
        SystemTime::now().into()
    }

    /// Returns the time that is `length` earlier.
    pub fn minus(self, length: Duration) -> Time {
        Time(self.0.saturating_sub(microseconds(length)))
    }

    pub(super) fn plus(self, length: Duration) -> Time {
        Time(self.0.saturating_add(microseconds(length)))
    }

    /// Formats the time for a file name, as in `20300131T120000Z`. [`Time::from_str`] accepts that
    /// form.
    pub(super) fn compact(self) -> String {
        format!("{:.0}", self.timestamp()).replace(['-', ':'], "")
    }

    fn timestamp(self) -> Timestamp {
        let nearest = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_microsecond(self.0).unwrap_or(nearest)
    }
}

fn microseconds(length: Duration) -> i64 {
    length.as_micros().try_into().unwrap_or(i64::MAX)
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Time {
        match time.duration_since(UNIX_EPOCH) {
            Ok(since) => Time(0).plus(since),
            Err(before) => Time(0).minus(before.duration()),
        }
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> SystemTime {
        time.timestamp().try_into().unwrap_or(UNIX_EPOCH)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.6}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Time, Self::Err> {
        let parsed = text.parse::<Timestamp>().map(|time| Time(time.as_microsecond()));
        parsed.map_err(|_| "expected a time such as 2030-01-31T12:00:00Z")
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
