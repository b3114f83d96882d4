//! A resource that the calls of all plugins share: slots to run in, or memory.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// A holder is one check or function of one plugin. It gets more only while it holds less than is free,
/// so one that hangs leaves about half of the pool to the others.
pub(super) struct Pool {
    capacity: usize,
    usage: Mutex<Usage>,
    freed: Condvar,
}

#[derive(Default)]
struct Usage {
    total: usize,
    by_holder: HashMap<Arc<str>, usize>,
    waiting: usize,
}

/// A part of a [`Pool`], which is given back on drop.
pub(super) struct Permit {
    pool: Arc<Pool>,
    holder: Arc<str>,
    amount: usize,
}

impl Pool {
    pub(super) fn new(capacity: usize) -> Arc<Pool> {
        Arc::new(Pool { capacity, usage: Mutex::default(), freed: Condvar::new() })
    }

    /// Waits for `amount`, but not past `deadline`.
    pub(super) fn acquire(
        self: &Arc<Self>,
        holder: &Arc<str>,
        amount: usize,
        deadline: Instant,
    ) -> Option<Permit> {
        let mut usage = self.lock();
        loop {
            let free = self.capacity - usage.total;
            if amount <= free && usage.by_holder.get(holder).is_none_or(|held| *held < free) {
                break;
            }
            let remaining = deadline.checked_duration_since(Instant::now())?;
            usage.waiting += 1;
            usage =
                self.freed.wait_timeout(usage, remaining).unwrap_or_else(PoisonError::into_inner).0;
            usage.waiting -= 1;
        }
        usage.total += amount;
        *usage.by_holder.entry(holder.clone()).or_default() += amount;
        Some(Permit { pool: self.clone(), holder: holder.clone(), amount })
    }

    fn lock(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut usage = self.pool.lock();
        usage.total -= self.amount;
        usage.by_holder.retain(|holder, held| {
            *held -= if *holder == self.holder { self.amount } else { 0 };
            *held > 0
        });
        if usage.waiting > 0 {
            // Which waiter may go on depends on what it holds.
            self.pool.freed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(pool: &Arc<Pool>, holder: &str, amount: usize) -> Vec<Permit> {
        Vec::from_iter(std::iter::from_fn(|| pool.acquire(&holder.into(), amount, Instant::now())))
    }

    #[test]
    fn each_holder_leaves_room_for_the_next() {
        let pool = Pool::new(16);
        let held = ["a", "b", "c"].map(|holder| take_all(&pool, holder, 1));
        assert_eq!(held.each_ref().map(Vec::len), [8, 4, 2]);
        drop(held);
        assert_eq!(take_all(&pool, "c", 1).len(), 8);
    }
}
