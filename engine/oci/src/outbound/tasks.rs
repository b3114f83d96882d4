//! The runtime of all lookups, the wait for them, and the sharing of those that are under way.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout_at;

use super::OutboundError;

/// Two, so that one can verify signatures while the other serves the sockets.
const WORKERS: usize = 2;

fn runtime() -> Result<&'static Runtime, OutboundError> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(WORKERS)
            .thread_name("outbound")
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map_err(|error| OutboundError::Other(format!("cannot start a thread: {error}")))
}

/// Runs `futures` in parallel, and blocks until each has ended or `deadline` has dropped it.
pub(super) fn wait_for_all<T: Send + 'static>(
    futures: Vec<impl Future<Output = T> + Send + 'static>,
    deadline: Instant,
) -> Result<Vec<Option<T>>, OutboundError> {
    let (sender, receiver) = mpsc::channel();
    let mut outputs = Vec::from_iter(futures.iter().map(|_| None));
    for (index, future) in futures.into_iter().enumerate() {
        let sender = sender.clone();
        runtime()?.spawn(async move {
            if let Ok(output) = timeout_at(deadline.into(), future).await {
                let _ = sender.send((index, output));
            }
        });
    }
    drop(sender);
    while let Ok((index, output)) =
        receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        outputs[index] = Some(output);
    }
    Ok(outputs)
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task that any number of requests can wait for. It goes on when they give up.
#[derive(Clone)]
pub(super) struct Task<V> {
    pub(super) started: Instant,
    pub(super) output: Shared<BoxFuture<'static, Result<V, String>>>,
}

/// The tasks that are under way, by what they fetch.
pub(super) struct InFlight<K, V>(Arc<Mutex<HashMap<K, Task<V>>>>);

impl<K, V> Default for InFlight<K, V> {
    fn default() -> Self {
        InFlight(Arc::default())
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Clone + Send + Sync + 'static> InFlight<K, V> {
    /// The task for `key`, which is `work` unless one is under way.
    pub(super) fn join(
        &self,
        key: K,
        work: impl Future<Output = Result<V, String>> + Send + 'static,
    ) -> Result<Task<V>, OutboundError> {
        let mut tasks = lock(&self.0);
        if let Some(task) = tasks.get(&key) {
            return Ok(task.clone());
        }
        let (all, own) = (self.0.clone(), key.clone());
        let work = runtime()?.spawn(work);
        // A task of its own removes the entry, so that even a panic leaves none behind.
        let ended = runtime()?.spawn(async move {
            let output = work.await;
            lock(&all).remove(&own);
            output
        });
        let output =
            ended.map(|output| output.flatten().unwrap_or_else(|error| Err(error.to_string())));
        let task = Task { started: Instant::now(), output: output.boxed().shared() };
        tasks.insert(key, task.clone());
        Ok(task)
    }
}
