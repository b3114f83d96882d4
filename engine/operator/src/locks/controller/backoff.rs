//! How soon an object may be written again: after a failure, and when something keeps undoing it.

use std::time::Duration;

use tokio::time::Instant;

/// So many repairs, with never a calm between two, are a fight.
const FIGHT: u32 = 10;
const CALM: Duration = Duration::from_secs(60);
const FIRST_TRUCE: Duration = Duration::from_secs(1);
const LONGEST_TRUCE: Duration = Duration::from_secs(300);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Pace {
    repairs: u32,
    last_repair: Option<Instant>,
    /// Whether drift has been seen since then. A wait with drift in place is no calm.
    has_drifted: bool,
    failures: u32,
    last_failure: Option<Instant>,
}

impl Pace {
    pub(super) fn observe(&mut self, has_drifted: bool, now: Instant) {
        let was_intact = !(self.has_drifted && has_drifted);
        if was_intact && self.last_repair.is_some_and(|last| now >= last + CALM) {
            (self.repairs, self.last_repair) = (0, None);
        }
        self.has_drifted = has_drifted;
    }

    pub(super) fn repaired(&mut self, now: Instant) {
        *self = Pace {
            repairs: self.repairs.saturating_add(1),
            last_repair: Some(now),
            ..Pace::default()
        };
    }

    pub(super) fn failed(&mut self, now: Instant) {
        (self.failures, self.last_failure) = (self.failures.saturating_add(1), Some(now));
    }

    /// In a fight: when the next repair may be, or with nothing to repair when the fight is over.
    pub(super) fn truce_end(&self) -> Option<Instant> {
        let truce = doubled(FIRST_TRUCE, self.repairs.checked_sub(FIGHT)?).min(LONGEST_TRUCE);
        Some(self.last_repair? + if self.has_drifted { truce } else { CALM })
    }

    pub(super) fn retry_time(&self) -> Option<Instant> {
        Some(self.last_failure? + doubled(FIRST_RETRY, self.failures - 1).min(LONGEST_RETRY))
    }
}

fn doubled(first: Duration, times: u32) -> Duration {
    first * (1 << times.min(16))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired_every(pause: Duration, times: u32, start: Instant) -> (Pace, Instant) {
        let mut pace = Pace::default();
        for turn in 1..=times {
            pace.observe(true, start + pause * turn);
            pace.repaired(start + pause * turn);
        }
        (pace, start + pause * times)
    }

    #[test]
    fn occasional_repairs_are_no_fight() {
        let (pace, _) = repaired_every(CALM, 100, Instant::now());
        assert!(pace.truce_end().is_none());
        assert!(repaired_every(Duration::ZERO, FIGHT - 1, Instant::now()).0.truce_end().is_none());
    }

    #[test]
    fn a_fight_doubles_the_pause_up_to_a_limit_and_ends_with_a_calm() {
        let (mut pace, mut now) = repaired_every(Duration::ZERO, FIGHT, Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..11 {
            pace.observe(true, now);
            let end = pace.truce_end().unwrap();
            pauses.push((end - now).as_secs());
            now = end;
            pace.observe(true, now);
            pace.repaired(now);
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        pace.observe(false, now + CALM / 2);
        assert_eq!(pace.truce_end(), Some(now + CALM));
        pace.observe(false, now + CALM);
        assert_eq!(pace.truce_end(), None);
    }

    #[test]
    fn failures_are_retried_less_and_less_often() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        assert_eq!(pace.retry_time(), None);
        let pauses = [(); 8].map(|()| {
            pace.failed(now);
            (pace.retry_time().unwrap() - now).as_millis()
        });
        assert_eq!(pauses, [250, 500, 1000, 2000, 4000, 8000, 10_000, 10_000]);
    }
}
