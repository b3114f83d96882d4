//! Requests whose rules hold much memory take turns, so that a crowd of them cannot exhaust it.
//!
//! Waiting changes no verdict. It ends, since a request that has a turn never needs a second.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

const MOST_AT_ONCE: usize = 2;

/// Shared by an engine and those that replace it.
#[derive(Clone, Default)]
pub(crate) struct Turns(Arc<(Mutex<usize>, Condvar)>);

/// The right to hold much memory, until it is dropped.
pub(super) struct Turn(Turns);

impl Turns {
    pub(super) fn take(&self) -> Turn {
        let (taken, freed) = &*self.0;
        let taken = taken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = freed.wait_while(taken, |taken| *taken == MOST_AT_ONCE);
        *waited.unwrap_or_else(PoisonError::into_inner) += 1;
        Turn(self.clone())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let (taken, freed) = &*self.0.0;
        *taken.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        freed.notify_one();
    }
}
