//! How often a CronJob can run, for rules such as "at most every five minutes".

mod calendar;
mod every;
mod field;

use std::time::Duration;

use celgate_sdk::{Error, Plugin, Result};

use crate::calendar::Calendar;

celgate_sdk::export!(
    Plugin::new().function("shortestInterval", shortest_interval).function("fires", fires)
);

/// CEL's longest duration, so that a schedule that never fires passes any lower bound.
const NEVER: Duration = Duration::from_secs(i64::MAX as u64 / 1_000_000_000);

/// The least time between two runs.
fn shortest_interval(schedule: String) -> Result<Duration> {
    Ok(interval(&schedule)?.unwrap_or(NEVER))
}

/// Whether there is any run at all. There is none on the 30th of February.
fn fires(schedule: String) -> Result<bool> {
    Ok(interval(&schedule)?.is_some())
}

fn interval(schedule: &str) -> Result<Option<Duration>> {
    let bare = without_time_zone(schedule);
    let interval = match bare.strip_prefix("@every ") {
        Some(duration) => every::parse(duration).map(Some),
        None => Calendar::parse(bare).map(|calendar| calendar.shortest_interval()),
    };
    interval.map_err(|reason| Error::new(format!("{schedule:?} is no schedule: {reason}")))
}

/// Kubernetes refuses this prefix in a new CronJob, but still runs the old ones that have it.
fn without_time_zone(schedule: &str) -> &str {
    match schedule.split_once(' ') {
        Some((zone, rest)) if zone.starts_with("TZ=") || zone.starts_with("CRON_TZ=") => {
            rest.trim()
        }
        _ => schedule,
    }
}

#[cfg(test)]
mod tests;
