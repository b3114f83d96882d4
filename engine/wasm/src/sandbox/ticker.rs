//! Interrupts the running calls now and then, so that each can check its deadline.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use wasmtime::Engine;

use crate::error::ThreadError;

/// At each tick a running guest compares the clock with its deadline. Ticks are never counted,
/// so late or missed ones cannot cause a false timeout.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Ticker(Arc<Shared>);

#[derive(Default)]
struct Shared {
    usage: Mutex<Usage>,
    ticker_needed: Condvar,
}

#[derive(Default)]
struct Usage {
    running: usize,
    ticker_sleeps: bool,
    closed: bool,
}

/// Keeps the ticks going until it is dropped.
pub(super) struct TickGuard<'a>(&'a Shared);

impl Ticker {
    pub(super) fn new(engine: Engine) -> Result<Ticker, ThreadError> {
        let shared = Arc::new(Shared::default());
        let watched = shared.clone();
        let tick = move || {
            while watched.wait_for_calls() {
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        };
        thread::Builder::new().name("plugin-clock".to_owned()).spawn(tick)?;
        Ok(Ticker(shared))
    }

    pub(super) fn start(&self) -> TickGuard<'_> {
        let mut usage = self.0.lock();
        usage.running += 1;
        if std::mem::take(&mut usage.ticker_sleeps) {
            self.0.ticker_needed.notify_one();
        }
        TickGuard(&self.0)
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

impl Drop for TickGuard<'_> {
    fn drop(&mut self) {
        self.0.lock().running -= 1;
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.ticker_needed.notify_one();
    }
}
