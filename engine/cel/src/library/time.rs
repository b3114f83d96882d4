//! Timestamps and durations.

use crate::{Error, Timestamp};

const NANOS: i128 = 1_000_000_000;
/// The years 1 to 9999.
const SECONDS: std::ops::RangeInclusive<i128> = -62_135_596_800..=253_402_300_799;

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

pub(super) fn shift(at: Timestamp, nanos: i128) -> Result<Timestamp, Error> {
    let shifted = Timestamp::from_unix_nanos(at.unix_nanos() + nanos)
        .ok_or_else(|| Error::new("timestamp overflow"))?;
    Ok(Timestamp { offset_seconds: at.offset_seconds, ..shifted })
}

pub(crate) fn duration_text(nanos: i64) -> String {
    format!("{}s", nanos as f64 / 1e9)
}

pub(crate) fn timestamp_text(at: Timestamp) -> String {
    jiff::Timestamp::from_nanosecond(at.unix_nanos()).map(|at| at.to_string()).unwrap_or_default()
}
