//! Limits how many requests hold much memory at once, so that many of them cannot exhaust it.
//!
//! Waiting changes no verdict. It cannot deadlock, since a request needs only one permit.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

const MAX_PERMITS: usize = 2;

/// A semaphore, shared by an engine and the engines that replace it.
#[derive(Clone, Default)]
pub(crate) struct MemoryLimiter(Arc<(Mutex<usize>, Condvar)>);

/// The right to hold much memory, until it is dropped.
pub(super) struct Permit(MemoryLimiter);

impl MemoryLimiter {
    pub(super) fn acquire(&self) -> Permit {
        let (taken, freed) = &*self.0;
        let taken = taken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = freed.wait_while(taken, |taken| *taken == MAX_PERMITS);
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        Permit(self.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let (taken, freed) = &*self.0.0;
        *taken.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        freed.notify_one();
    }
}
