//! A five-field schedule, and the least time between two of its runs.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::field::{DAY, Field, HOUR, MINUTE, MONTH, WEEKDAY};

/// In 28 years each kind of year starts on each weekday, and one more shows every turn of the year.
/// The leap day that a century skips makes no pair of years that these lack.
const YEARS: RangeInclusive<u32> = 2001..=2029;
/// 2001 began on a Monday.
const FIRST_WEEKDAY: u32 = 1;
const MINUTES_A_DAY: u32 = 24 * 60;

pub(crate) struct Calendar {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

impl Calendar {
    pub(crate) fn parse(text: &str) -> Result<Calendar, String> {
        let text = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => return Err("Kubernetes knows no such name".to_owned()),
            _ => text,
        };
        let fields = Vec::from_iter(text.split_whitespace());
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("it needs 5 fields and has {}", fields.len()));
        };
        Ok(Calendar {
            minutes: MINUTE.parse(minutes)?,
            hours: HOUR.parse(hours)?,
            days: DAY.parse(days)?,
            months: MONTH.parse(months)?,
            weekdays: WEEKDAY.parse(weekdays)?,
        })
    }

    /// `None` if it never fires.
    pub(crate) fn shortest_interval(&self) -> Option<Duration> {
        let times_in = |hour| self.minutes.values().map(move |minute| hour * 60 + minute);
        let times = Vec::from_iter(self.hours.values().flat_map(times_in));
        let first_to_last = times.last()? - times.first()?;
        let overnight = least_gap(&self.firing_days())? * MINUTES_A_DAY - first_to_last;
        let minutes = least_gap(&times).map_or(overnight, |gap| gap.min(overnight));
        Some(Duration::from_secs(u64::from(minutes) * 60))
    }

    /// Counted from the start of `YEARS`.
    fn firing_days(&self) -> Vec<u32> {
        let months = YEARS.flat_map(|year| (1..=12).map(move |month| (year, month)));
        let dates = months
            .flat_map(|(year, month)| (1..=days_in(year, month)).map(move |day| (month, day)));
        (0..)
            .zip(dates)
            .filter(|&(count, (month, day))| self.fires_on(month, day, (FIRST_WEEKDAY + count) % 7))
            .map(|(count, _)| count)
            .collect()
    }

    fn fires_on(&self, month: u32, day: u32, weekday: u32) -> bool {
        let (by_day, by_weekday) = (self.days.has(day), self.weekdays.has(weekday));
        // Where both are restricted, either is enough.
        let needs_both = self.days.is_wildcard || self.weekdays.is_wildcard;
        self.months.has(month)
            && if needs_both { by_day && by_weekday } else { by_day || by_weekday }
    }
}

fn days_in(year: u32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(year.is_multiple_of(4)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

fn least_gap(ascending: &[u32]) -> Option<u32> {
    ascending.windows(2).map(|pair| pair[1] - pair[0]).min()
}
