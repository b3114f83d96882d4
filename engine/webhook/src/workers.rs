//! Decides which thread runs a review.
//!
//! Most reviews take microseconds, about as long as a hand-off to another thread, but one can take
//! seconds and there is no telling in advance. So a review runs on the async worker that read it,
//! and two measures keep a slow one from holding up the rest:
//!
//! - One worker is always left free. Reviews that would take the last one are handed off.
//! - Only one worker watches the sockets while the others sleep, and it may be the busy one. So a
//!   watchdog wakes another for as long as a review is running.
//!
//! A parsed body can take many times its size, so large ones also wait for each other.

use std::io;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use celgate::MAX_REVIEW_BYTES;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::validate::RequestError;

const MOST_CORES: usize = 16;
const MOST_HANDED_OFF: usize = 64;
const LARGE_BODY_BYTES: usize = 256 << 10;
const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(1);
const WATCHDOG_PERIOD: Duration = Duration::from_millis(5);

/// An async runtime that does not wait for its running tasks when it is dropped.
pub struct BackgroundRuntime {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl BackgroundRuntime {
    /// Starts `count` worker threads called `name`.
    pub fn start(name: &str, count: usize) -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_name(name).worker_threads(count).enable_all().build()?;
        Ok(BackgroundRuntime { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// The handle for spawning tasks on this runtime.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for BackgroundRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The right to run a review on this thread.
pub(super) struct Place<'a> {
    _taken: SemaphorePermit<'a>,
}

impl Place<'_> {
    pub(super) fn run<T>(
        self,
        work: impl FnOnce() -> Result<T, RequestError>,
    ) -> Result<T, RequestError> {
        catch_unwind(AssertUnwindSafe(work)).map_err(|_| RequestError::Panicked)?
    }
}

/// Runs reviews on behalf of the tasks on the [`BackgroundRuntime`] that it was started with.
pub(super) struct Workers {
    in_place: Arc<Semaphore>,
    handed_off: Arc<Semaphore>,
    /// A permit for each byte of the large bodies that are being judged.
    large: Arc<Semaphore>,
    watchdog: Thread,
}

impl Workers {
    pub(super) fn start() -> io::Result<(BackgroundRuntime, Workers)> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_CORES);
        // One more than the cores, so that a review that was merely preempted causes no hand-off.
        let places = cores + 1;
        let threads = BackgroundRuntime::start("review", places + 1)?;
        let in_place = Arc::new(Semaphore::new(places));
        let (watched, runtime) = (in_place.clone(), threads.handle().clone());
        let watchdog = thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || keep_sockets_watched(&watched, places, &runtime))?;
        let handed_off = Arc::new(Semaphore::new(MOST_HANDED_OFF));
        let large = Arc::new(Semaphore::new(MAX_REVIEW_BYTES));
        Ok((threads, Workers { in_place, handed_off, large, watchdog: watchdog.thread().clone() }))
    }

    /// `None` if the review of a body of this length must be handed off.
    pub(super) fn place_for(&self, length: usize) -> Option<Place<'_>> {
        let taken = self.in_place.try_acquire().ok().filter(|_| length < LARGE_BODY_BYTES)?;
        self.watchdog.unpark();
        Some(Place { _taken: taken })
    }

    pub(super) async fn hand_off<T: Send + 'static>(
        &self,
        length: usize,
        work: impl FnOnce() -> Result<T, RequestError> + Send + 'static,
    ) -> Result<T, RequestError> {
        // Waiting here, unlike in the pool's queue, ends if the client gives up.
        let waiting = async {
            let weight = if length < LARGE_BODY_BYTES { 0 } else { length as u32 };
            let bytes = self.large.clone().acquire_many_owned(weight).await;
            (bytes, self.handed_off.clone().acquire_owned().await)
        };
        let turn = timeout(LONGEST_WAIT_FOR_A_TURN, waiting).await;
        let turn =
            turn.map_err(|_| RequestError::Overloaded("too many slow reviews are running"))?;
        let handed_off = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        handed_off.await.map_err(|_| RequestError::Panicked)?
    }
}

impl Drop for Workers {
    /// Lets the watchdog see that there is nothing left to watch.
    fn drop(&mut self) {
        self.in_place.close();
        self.watchdog.unpark();
    }
}

fn keep_sockets_watched(in_place: &Semaphore, places: usize, runtime: &Handle) {
    while !in_place.is_closed() {
        if in_place.available_permits() < places {
            // The worker that wakes for this empty task then takes over the sockets.
            runtime.spawn(async {});
        } else {
            thread::park();
        }
        thread::sleep(WATCHDOG_PERIOD);
    }
}
