//! Decides which thread runs a review.
//!
//! Most reviews take microseconds, which is about the cost of moving one to another thread. A
//! review can also take seconds, and that cannot be known in advance. So a review runs inline, on
//! the async worker that read it, and two measures keep a slow one from delaying the others:
//!
//! - One worker is always left free. A review that would occupy the last one is offloaded to
//!   tokio's blocking pool.
//! - In tokio, one worker polls the sockets while the idle ones sleep, and it may be the worker
//!   that is busy with a review. So a watchdog wakes another worker while any review runs inline.
//!
//! A parsed body can take many times its size in memory, so the total size of the large bodies
//! under review is limited too.

use std::io;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use celgate::MAX_REVIEW_BYTES;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use super::error::RequestError;
use super::runtime::BackgroundRuntime;

const MAX_CORES: usize = 16;
const MAX_OFFLOADED: usize = 64;
const LARGE_BODY_BYTES: usize = 64 << 10;
const OFFLOAD_TIMEOUT: Duration = Duration::from_secs(1);
const INLINE_ATTEMPTS: usize = 4;
const WATCHDOG_PERIOD: Duration = Duration::from_millis(5);

/// Permission to run one review on the current async worker.
pub(super) struct InlinePermit<'a> {
    _permit: SemaphorePermit<'a>,
}

impl InlinePermit<'_> {
    pub(super) fn run<T>(
        self,
        work: impl FnOnce() -> Result<T, RequestError>,
    ) -> Result<T, RequestError> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|_| RequestError::Panicked)?
    }
}

/// Runs the reviews of the runtime that [`ReviewExecutor::start`] returns with it.
pub(super) struct ReviewExecutor {
    inline: Arc<Semaphore>,
    offloaded: Arc<Semaphore>,
    /// Holds one permit for each byte of the large bodies that may be under review at once.
    large_body_bytes: Arc<Semaphore>,
    watchdog: Option<Thread>,
}

impl ReviewExecutor {
    pub(super) fn start() -> io::Result<(BackgroundRuntime, ReviewExecutor)> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_CORES);
        // One more than the cores, so that a review whose thread was merely preempted does not
        // cause the next one to be offloaded.
        let inline_permits = cores + 1;
        let runtime = BackgroundRuntime::start("review", inline_permits + 1)?;
        let inline = Arc::new(Semaphore::new(inline_permits));
        let watched_permits = inline.clone();
        let handle = runtime.handle().clone();
        let watchdog = thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || keep_sockets_watched(&watched_permits, inline_permits, &handle))?;
        Ok((runtime, ReviewExecutor::new(inline, Some(watchdog.thread().clone()))))
    }

    /// For a runtime that is not celgate's own, whose workers no review may occupy.
    pub(super) fn always_offloading() -> ReviewExecutor {
        ReviewExecutor::new(Arc::new(Semaphore::new(0)), None)
    }

    fn new(inline: Arc<Semaphore>, watchdog: Option<Thread>) -> ReviewExecutor {
        let offloaded = Arc::new(Semaphore::new(MAX_OFFLOADED));
        let large_body_bytes = Arc::new(Semaphore::new(MAX_REVIEW_BYTES));
        ReviewExecutor { inline, offloaded, large_body_bytes, watchdog }
    }

    /// Returns `None` if the review must be offloaded: its body is large, or no worker is spare.
    ///
    /// On a busy machine the workers may only have been preempted. Offloading at once would then start
    /// a thread for each connection, each with a heap of its own.
    pub(super) async fn try_inline(&self, length: usize) -> Option<InlinePermit<'_>> {
        let watchdog = self.watchdog.as_ref().filter(|_| length < LARGE_BODY_BYTES)?;
        for _ in 0..INLINE_ATTEMPTS {
            // Waiting on the semaphore could queue this task behind a slow review, where no other
            // worker can take it.
            if let Ok(permit) = self.inline.try_acquire() {
                watchdog.unpark();
                return Some(InlinePermit { _permit: permit });
            }
            sleep(Duration::from_millis(1)).await;
        }
        None
    }

    /// Runs `work`, the review of a body of `length` bytes, on the blocking pool.
    pub(super) async fn offload<T: Send + 'static>(
        &self,
        length: usize,
        work: impl FnOnce() -> Result<T, RequestError> + Send + 'static,
    ) -> Result<T, RequestError> {
        // Wait on semaphores, not in the pool's queue, so that the wait ends if the client
        // disconnects.
        let acquire = async {
            let weight = if length < LARGE_BODY_BYTES { 0 } else { length as u32 };
            let bytes = self.large_body_bytes.clone().acquire_many_owned(weight).await;
            (bytes, self.offloaded.clone().acquire_owned().await)
        };
        let permits = timeout(OFFLOAD_TIMEOUT, acquire).await;
        let permits = permits.map_err(|_| RequestError::TooManySlowReviews)?;
        let offloaded = tokio::task::spawn_blocking(move || {
            let _permits = permits;
            work()
        });
        offloaded.await.map_err(|_| RequestError::Panicked)?
    }
}

impl Drop for ReviewExecutor {
    /// Stops the watchdog thread.
    fn drop(&mut self) {
        self.inline.close();
        self.watchdog.iter().for_each(Thread::unpark);
    }
}

fn keep_sockets_watched(inline: &Semaphore, inline_permits: usize, handle: &Handle) {
    while !inline.is_closed() {
        if inline.available_permits() < inline_permits {
            // An empty task wakes an idle worker, which then takes over polling the sockets.
            handle.spawn(async {});
        } else {
            thread::park();
        }
        thread::sleep(WATCHDOG_PERIOD);
    }
}
