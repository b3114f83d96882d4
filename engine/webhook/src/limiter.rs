//! Limits the number of connections to one listening address.
//!
//! Refusing new connections at the limit would let idle or slow clients lock the API server out. So
//! the connection that has been idle for longest is closed to make room.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use tokio::sync::Notify;

use super::body::ConnectionBudget;

/// Tracks the open connections of one listener.
pub(super) struct ConnectionLimiter {
    max_connections: usize,
    epoch: Instant,
    next_id: AtomicU64,
    connections: Mutex<HashMap<u64, Arc<ConnectionState>>>,
    shed: Counter,
}

/// The state that a connection shares with its requests.
pub(super) struct ConnectionState {
    pub(super) budget: ConnectionBudget,
    epoch: Instant,
    /// When the connection opened, or last received a request or finished a review, in microseconds
    /// since `epoch`.
    last_active: AtomicU64,
    running_reviews: AtomicUsize,
    evicted: Notify,
}

/// Counts one connection against the limit until it is dropped.
pub(super) struct ConnectionPermit {
    pub(super) state: Arc<ConnectionState>,
    id: u64,
    limiter: Arc<ConnectionLimiter>,
}

/// Protects a connection from eviction while one of its reviews runs.
pub(super) struct ReviewGuard<'a>(&'a ConnectionState);

impl ConnectionLimiter {
    /// `shed` counts the connections that are evicted or refused.
    pub(super) fn new(max_connections: usize, shed: Counter) -> Arc<Self> {
        Arc::new(ConnectionLimiter {
            max_connections,
            epoch: Instant::now(),
            next_id: AtomicU64::new(0),
            connections: Mutex::default(),
            shed,
        })
    }

    /// Admits a connection, evicting another at the limit. Returns `None` if none can be evicted,
    /// because every connection has a running review.
    pub(super) fn acquire(self: &Arc<Self>) -> Option<ConnectionPermit> {
        let is_full = self.connections().len() >= self.max_connections;
        if is_full && !self.evict_longest_idle() {
            self.shed.inc();
            return None;
        }
        let state = Arc::new(ConnectionState::new(self.epoch));
        state.mark_active();
        let id = self.next_id.fetch_add(1, Relaxed);
        self.connections().insert(id, state.clone());
        Some(ConnectionPermit { state, id, limiter: self.clone() })
    }

    /// Closes the longest idle connection. Returns `false` if no connection is idle.
    pub(super) fn evict_longest_idle(&self) -> bool {
        let mut connections = self.connections();
        let idle = connections.iter().filter(|(_, state)| state.running_reviews.load(Relaxed) == 0);
        let longest_idle = idle.map(|(id, state)| (state.last_active.load(Relaxed), *id)).min();
        let Some(state) = longest_idle.and_then(|(_, id)| connections.remove(&id)) else {
            return false;
        };
        state.evicted.notify_one();
        self.shed.inc();
        true
    }

    fn connections(&self) -> MutexGuard<'_, HashMap<u64, Arc<ConnectionState>>> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConnectionState {
    pub(super) fn new(epoch: Instant) -> Self {
        ConnectionState {
            budget: ConnectionBudget::default(),
            epoch,
            last_active: AtomicU64::new(0),
            running_reviews: AtomicUsize::new(0),
            evicted: Notify::new(),
        }
    }

    pub(super) fn mark_active(&self) {
        self.last_active.store(self.epoch.elapsed().as_micros() as u64, Relaxed);
    }

    pub(super) fn begin_review(&self) -> ReviewGuard<'_> {
        self.running_reviews.fetch_add(1, Relaxed);
        ReviewGuard(self)
    }

    pub(super) async fn evicted(&self) {
        self.evicted.notified().await;
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.limiter.connections().remove(&self.id);
    }
}

impl Drop for ReviewGuard<'_> {
    fn drop(&mut self) {
        self.0.mark_active();
        self.0.running_reviews.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    fn is_evicted(permit: &ConnectionPermit) -> bool {
        permit.state.evicted().now_or_never().is_some()
    }

    #[test]
    fn the_longest_idle_connection_is_evicted_unless_it_has_a_running_review() {
        let limiter = ConnectionLimiter::new(3, Counter::default());
        let [waiting, active, idle] = [(); 3].map(|()| limiter.acquire().unwrap());
        let _review = waiting.state.begin_review();
        std::thread::sleep(Duration::from_millis(1));
        active.state.mark_active();

        let _new = limiter.acquire().unwrap();
        assert_eq!([&waiting, &active, &idle].map(is_evicted), [false, false, true]);
        assert_eq!(limiter.shed.get(), 1);
    }

    #[test]
    fn a_new_connection_is_refused_only_while_all_others_have_running_reviews() {
        let limiter = ConnectionLimiter::new(1, Counter::default());
        let first = limiter.acquire().unwrap();
        let review = first.state.begin_review();
        assert!(limiter.acquire().is_none());
        drop(review);
        drop(first);
        assert!(limiter.acquire().is_some());
        assert_eq!(limiter.shed.get(), 1);
    }
}
