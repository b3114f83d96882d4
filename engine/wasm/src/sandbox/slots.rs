//! Lets a bounded number of calls run at once, and interrupts them now and then while any do.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use wasmtime::Engine;

use crate::error::ThreadError;

/// At each tick a running guest compares the clock with its deadline. Ticks are never counted,
/// so late or missed ones cannot cause a false timeout.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Slots {
    count: usize,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    usage: Mutex<Usage>,
    freed: Condvar,
    ticker_needed: Condvar,
}

#[derive(Default)]
struct Usage {
    running: usize,
    waiting: usize,
    ticker_sleeps: bool,
    closed: bool,
}

/// The right to run one instance.
pub(super) struct Slot<'a>(&'a Shared);

impl Slots {
    pub(super) fn new(count: usize, engine: Engine) -> Result<Slots, ThreadError> {
        let shared = Arc::new(Shared::default());
        let watched = shared.clone();
        let tick = move || {
            while watched.wait_for_calls() {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        };
        thread::Builder::new().name("plugin-clock".to_owned()).spawn(tick)?;
        Ok(Slots { count, shared })
    }

    /// Waits for a free slot, but not past `deadline`.
    pub(super) fn acquire(&self, deadline: Instant) -> Option<Slot<'_>> {
        let mut usage = self.shared.lock();
        while usage.running == self.count {
            let remaining = deadline.checked_duration_since(Instant::now())?;
            usage.waiting += 1;
            let woken = self.shared.freed.wait_timeout(usage, remaining);
            usage = woken.unwrap_or_else(PoisonError::into_inner).0;
            usage.waiting -= 1;
        }
        usage.running += 1;
        if std::mem::take(&mut usage.ticker_sleeps) {
            self.shared.ticker_needed.notify_one();
        }
        Some(Slot(&self.shared))
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks the ticker thread while no call runs. Returns false once the sandbox is dropped.
    fn wait_for_calls(&self) -> bool {
        let mut usage = self.lock();
        while usage.running == 0 && !usage.closed {
            usage.ticker_sleeps = true;
            usage = self.ticker_needed.wait(usage).unwrap_or_else(PoisonError::into_inner);
            if !usage.ticker_sleeps {
                // The call may be over already, but sleeping for a tick anyway keeps wake-ups rare.
                break;
            }
        }
        !usage.closed
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut usage = self.0.lock();
        usage.running -= 1;
        if usage.waiting > 0 {
            self.0.freed.notify_one();
        }
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.ticker_needed.notify_one();
    }
}
