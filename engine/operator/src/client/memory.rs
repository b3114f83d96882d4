//! Limits the memory that objects from the API server take.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::ApiError;

/// A number of bytes to share. Clones share the same ones.
#[derive(Clone)]
pub(crate) struct MemoryBudget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// Bytes of a [`MemoryBudget`], which are given back on drop.
pub(crate) struct Reservation {
    budget: MemoryBudget,
    bytes: usize,
}

impl MemoryBudget {
    pub(crate) fn new(limit: usize) -> Self {
        MemoryBudget { used: Arc::default(), limit }
    }

    pub(crate) fn unlimited() -> Self {
        MemoryBudget::new(usize::MAX)
    }

    /// Another budget of the same size.
    pub(crate) fn separate(&self) -> Self {
        MemoryBudget::new(self.limit)
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Result<Reservation, ApiError> {
        let mut reservation = Reservation { budget: self.clone(), bytes: 0 };
        reservation.grow(bytes).map(|()| reservation)
    }
}

impl Reservation {
    pub(crate) fn grow(&mut self, bytes: usize) -> Result<(), ApiError> {
        let MemoryBudget { used, limit } = &self.budget;
        let add = |used: usize| used.checked_add(bytes).filter(|total| total <= limit);
        used.fetch_update(Relaxed, Relaxed, add).map_err(|_| ApiError::OverBudget)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}
