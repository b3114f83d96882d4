//! Copies of one compiled module, so that calls on different cores need not share one.
//!
//! Each instance changes its module's reference counts many times, and inherits the memory of that
//! module's last instance. Both would travel between the cores' caches.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    static LAST_USED: Cell<usize> = const { Cell::new(0) };
}

/// The copies of one module. There is always at least one.
pub(crate) struct Copies<T>(Vec<Entry<T>>);

/// Aligned so that two entries never share a cache line.
#[repr(align(128))]
struct Entry<T> {
    copy: T,
    /// Only a hint: any number of calls may use one copy.
    is_busy: AtomicBool,
}

impl<T> Copies<T> {
    pub(crate) fn new(first: T, others: impl IntoIterator<Item = T>) -> Self {
        let entry = |copy| Entry { copy, is_busy: AtomicBool::new(false) };
        Copies([first].into_iter().chain(others).map(entry).collect())
    }

    pub(crate) fn first(&self) -> &T {
        &self.0[0].copy
    }

    /// Runs `work` on an idle copy if there is one. A thread reuses its last copy when it can.
    pub(crate) fn with_idle<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        let from_last = (LAST_USED.get()..).take(self.0.len()).map(|index| index % self.0.len());
        for index in from_last {
            let Entry { copy, is_busy } = &self.0[index];
            if !is_busy.swap(true, Relaxed) {
                LAST_USED.set(index);
                let result = work(copy);
                is_busy.store(false, Relaxed);
                return result;
            }
        }
        work(self.first())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_share_a_copy_only_when_all_are_busy() {
        let copies = Copies::new('a', ['b']);
        let three = copies.with_idle(|first| {
            copies.with_idle(|second| copies.with_idle(|third| [*first, *second, *third]))
        });
        assert_eq!(three, ['a', 'b', 'a']);
        assert_eq!(copies.with_idle(|copy| *copy), 'b');
    }
}
