//! Decides how soon an object may be written again: after a failed write, and while another writer
//! keeps undoing the repairs.

use std::time::Duration;

use tokio::time::Instant;

/// An object counts as contested after this many repairs without a [`QUIET_PERIOD`] between any
/// two.
const CONTESTED_AFTER_REPAIRS: u32 = 10;
const QUIET_PERIOD: Duration = Duration::from_secs(60);
const INITIAL_REPAIR_DELAY: Duration = Duration::from_secs(1);
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(300);
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Backoff {
    /// The number of repairs since the last quiet period.
    repairs: u32,
    last_repair: Option<Instant>,
    /// Whether the object has drifted since the last repair. Time spent waiting with drift in place
    /// does not count as a quiet period.
    has_drifted: bool,
    failures: u32,
    last_failure: Option<Instant>,
}

impl Backoff {
    pub(super) fn record_drift(&mut self, now: Instant) {
        self.observe(true, now);
    }

    pub(super) fn record_no_drift(&mut self, now: Instant) {
        self.observe(false, now);
    }

    /// Records whether the object has drifted, and forgets earlier repairs after a quiet period.
    fn observe(&mut self, has_drifted: bool, now: Instant) {
        let was_intact = !(self.has_drifted && has_drifted);
        if was_intact && self.last_repair.is_some_and(|last| now >= last + QUIET_PERIOD) {
            self.repairs = 0;
            self.last_repair = None;
        }
        self.has_drifted = has_drifted;
    }

    pub(super) fn record_repair(&mut self, now: Instant) {
        *self = Backoff {
            repairs: self.repairs.saturating_add(1),
            last_repair: Some(now),
            ..Backoff::default()
        };
    }

    pub(super) fn record_failure(&mut self, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        self.last_failure = Some(now);
    }

    /// `None` unless the object is contested. With drift, this is when the next repair is allowed.
    /// Without drift, it is when the object stops counting as contested.
    pub(super) fn contested_until(&self) -> Option<Instant> {
        let delay =
            doubled(INITIAL_REPAIR_DELAY, self.repairs.checked_sub(CONTESTED_AFTER_REPAIRS)?)
                .min(MAX_REPAIR_DELAY);
        Some(self.last_repair? + if self.has_drifted { delay } else { QUIET_PERIOD })
    }

    /// When a failed write may be tried again. `None` if none has failed since the last repair.
    pub(super) fn retry_at(&self) -> Option<Instant> {
        Some(
            self.last_failure?
                + doubled(INITIAL_RETRY_DELAY, self.failures - 1).min(MAX_RETRY_DELAY),
        )
    }
}

fn doubled(first: Duration, times: u32) -> Duration {
    first * (1 << times.min(16))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired_every(pause: Duration, times: u32, start: Instant) -> (Backoff, Instant) {
        let mut backoff = Backoff::default();
        for turn in 1..=times {
            backoff.record_drift(start + pause * turn);
            backoff.record_repair(start + pause * turn);
        }
        (backoff, start + pause * times)
    }

    #[test]
    fn occasional_repairs_do_not_make_an_object_contested() {
        let (backoff, _) = repaired_every(QUIET_PERIOD, 100, Instant::now());
        assert!(backoff.contested_until().is_none());
        assert!(
            repaired_every(Duration::ZERO, CONTESTED_AFTER_REPAIRS - 1, Instant::now())
                .0
                .contested_until()
                .is_none()
        );
    }

    #[test]
    fn the_delay_for_a_contested_object_doubles_up_to_a_limit_until_a_quiet_period() {
        let (mut backoff, mut now) =
            repaired_every(Duration::ZERO, CONTESTED_AFTER_REPAIRS, Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..11 {
            backoff.record_drift(now);
            let end = backoff.contested_until().unwrap();
            pauses.push((end - now).as_secs());
            now = end;
            backoff.record_drift(now);
            backoff.record_repair(now);
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        backoff.record_no_drift(now + QUIET_PERIOD / 2);
        assert_eq!(backoff.contested_until(), Some(now + QUIET_PERIOD));
        backoff.record_no_drift(now + QUIET_PERIOD);
        assert_eq!(backoff.contested_until(), None);
    }

    #[test]
    fn failures_are_retried_less_and_less_often() {
        let mut backoff = Backoff::default();
        let now = Instant::now();
        assert_eq!(backoff.retry_at(), None);
        let pauses = [(); 8].map(|()| {
            backoff.record_failure(now);
            (backoff.retry_at().unwrap() - now).as_millis()
        });
        assert_eq!(pauses, [250, 500, 1000, 2000, 4000, 8000, 10_000, 10_000]);
    }
}
