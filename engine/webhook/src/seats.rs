//! Bounds the number of connections to one address.
//!
//! Refusing newcomers would let idle or slow clients lock everyone else out. So when every seat is
//! taken, the connection that has been quiet for longest gives up its own.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use tokio::sync::Notify;

use super::bodies::Allowance;

pub(super) struct Seats {
    count: usize,
    opened: Instant,
    next_number: AtomicU64,
    taken: Mutex<HashMap<u64, Arc<Occupant>>>,
    shed: Counter,
}

/// What a connection shares with its requests.
pub(super) struct Occupant {
    pub(super) allowance: Allowance,
    opened: Instant,
    /// Microseconds from `opened` to the connection's start, or to its latest request or verdict.
    last_active: AtomicU64,
    reviews: AtomicUsize,
    evicted: Notify,
}

/// Given back when dropped.
pub(super) struct Seat {
    pub(super) occupant: Arc<Occupant>,
    number: u64,
    seats: Arc<Seats>,
}

/// While one is held, its connection is not evicted.
pub(super) struct Reviewing<'a>(&'a Occupant);

impl Seats {
    /// `shed` counts the connections that are evicted or turned away.
    pub(super) fn new(count: usize, shed: Counter) -> Arc<Self> {
        let (next_number, taken) = Default::default();
        Arc::new(Seats { count, opened: Instant::now(), next_number, taken, shed })
    }

    /// `None` if every seat is taken by a connection that waits for a verdict.
    pub(super) fn take(self: &Arc<Self>) -> Option<Seat> {
        let is_full = self.taken().len() >= self.count;
        if is_full && !self.evict_quietest() {
            self.shed.inc();
            return None;
        }
        let occupant = Arc::new(Occupant {
            allowance: Allowance::default(),
            opened: self.opened,
            last_active: AtomicU64::new(0),
            reviews: AtomicUsize::new(0),
            evicted: Notify::new(),
        });
        occupant.mark_active();
        let number = self.next_number.fetch_add(1, Relaxed);
        self.taken().insert(number, occupant.clone());
        Some(Seat { occupant, number, seats: self.clone() })
    }

    /// Whether there was one to evict.
    pub(super) fn evict_quietest(&self) -> bool {
        let mut taken = self.taken();
        let quiet = taken.iter().filter(|(_, occupant)| occupant.reviews.load(Relaxed) == 0);
        let quietest = quiet.map(|(number, it)| (it.last_active.load(Relaxed), *number)).min();
        let Some(occupant) = quietest.and_then(|(_, number)| taken.remove(&number)) else {
            return false;
        };
        occupant.evicted.notify_one();
        self.shed.inc();
        true
    }

    fn taken(&self) -> MutexGuard<'_, HashMap<u64, Arc<Occupant>>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Occupant {
    pub(super) fn mark_active(&self) {
        self.last_active.store(self.opened.elapsed().as_micros() as u64, Relaxed);
    }

    pub(super) fn reviewing(&self) -> Reviewing<'_> {
        self.reviews.fetch_add(1, Relaxed);
        Reviewing(self)
    }

    pub(super) async fn evicted(&self) {
        self.evicted.notified().await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.taken().remove(&self.number);
    }
}

impl Drop for Reviewing<'_> {
    fn drop(&mut self) {
        self.0.mark_active();
        self.0.reviews.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    fn is_evicted(seat: &Seat) -> bool {
        seat.occupant.evicted().now_or_never().is_some()
    }

    #[test]
    fn the_quietest_connection_makes_room_unless_it_waits_for_a_verdict() {
        let seats = Seats::new(3, Counter::default());
        let [waiting, active, quiet] = [(); 3].map(|()| seats.take().unwrap());
        let _review = waiting.occupant.reviewing();
        std::thread::sleep(Duration::from_millis(1));
        active.occupant.mark_active();

        let _newcomer = seats.take().unwrap();
        assert_eq!([&waiting, &active, &quiet].map(is_evicted), [false, false, true]);
        assert_eq!(seats.shed.get(), 1);
    }

    #[test]
    fn a_newcomer_is_turned_away_only_while_all_wait_for_verdicts() {
        let seats = Seats::new(1, Counter::default());
        let first = seats.take().unwrap();
        let review = first.occupant.reviewing();
        assert!(seats.take().is_none());
        drop(review);
        drop(first);
        assert!(seats.take().is_some());
        assert_eq!(seats.shed.get(), 1);
    }
}
