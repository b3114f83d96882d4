//! The work queue. It reconciles a lock whenever the lock changes, an object that it names changes,
//! or its timer expires.

use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use kube::api::DynamicObject;
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, reflector};
use kube::runtime::watcher::{self, Event, watcher};
use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::SharedState;
use super::lock_state::LockState;
use crate::client::{DynamicApi, WatchError};
use crate::locks::stored::StoredLock;
use crate::logging::LastError;

const MAX_CONCURRENT_RECONCILES: u16 = 16;
const WATCH_TIMEOUT_SECONDS: u32 = 30;
const WATCH_RETRY_DELAY: Duration = Duration::from_secs(1);
const REQUEUE_AFTER_PANIC: Duration = Duration::from_secs(30);

type LockRef = ObjectRef<DynamicObject>;

/// What the queue keeps for one lock.
struct QueuedLock {
    state: Arc<tokio::sync::Mutex<LockState>>,
    /// Queues the lock whenever one of its watches or claims signals a change.
    _waker: AbortOnDropHandle<()>,
}

/// Reconciles the locks in the namespace `scope`, where "" means all. Runs for ever, and dropping
/// the future stops every watch and write.
pub(super) async fn run(shared: Arc<SharedState>, scope: &str) {
    let resource = crate::locks::resource();
    let locks = DynamicApi::new(&shared.client, resource.clone(), scope).api;
    let writer = Writer::new(resource.clone());
    let store = writer.as_reader();
    let (wake, mut woken) = mpsc::unbounded_channel();
    let queued = Mutex::new(HashMap::<LockRef, QueuedLock>::new());
    let queued = || queued.lock().unwrap_or_else(PoisonError::into_inner);
    let name_of = |lock: &DynamicObject| LockRef::from_obj_with(lock, resource.clone());

    let mut last_error = LastError::default();
    let events = watcher(locks, watcher::Config::default().timeout(WATCH_TIMEOUT_SECONDS));
    let changed = reflector(writer, events).then(|event| {
        // Every retry begins with `Init`, so that event does not show that the watch has recovered.
        if !matches!(event, Ok(Event::Init) | Err(_)) {
            last_error.clear();
        }
        let names = event.map_err(WatchError::from).map(|event| match event {
            Event::Apply(lock) => vec![name_of(&lock)],
            Event::Init | Event::InitApply(_) => Vec::new(),
            Event::Delete(lock) => {
                queued().remove(&name_of(&lock));
                Vec::new()
            }
            Event::InitDone => {
                queued().retain(|name, _| store.get(name).is_some());
                store.state().iter().map(|lock| name_of(lock)).collect()
            }
        });
        if let Err(error) = &names
            && let Some(cause) = last_error.if_new(error)
        {
            tracing::warn!(cause, "the watch on locks failed; trying again");
        }
        async {
            if names.is_err() {
                sleep(WATCH_RETRY_DELAY).await;
            }
            stream::iter(names.unwrap_or_default())
        }
    });
    let queue =
        stream::select(changed.flatten(), stream::poll_fn(|context| woken.poll_recv(context)));

    let reconcile = |lock: Arc<DynamicObject>, shared: Arc<SharedState>| {
        let name = name_of(&lock);
        let state = queued()
            .entry(name.clone())
            .or_insert_with(|| QueuedLock::new(name, wake.clone()))
            .state
            .clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let stored = StoredLock::new(Arc::unwrap_or_clone(lock));
            Action::requeue(state.lock().await.reconcile(&shared, &stored).await)
        }))
    };
    let on_panic = |_, _: &_, _| Action::requeue(REQUEUE_AFTER_PANIC);
    let config = Config::default().concurrency(MAX_CONCURRENT_RECONCILES);
    let queue = queue.map(Ok::<_, std::convert::Infallible>);
    applier(reconcile, on_panic, shared, store.clone(), queue, config)
        .for_each(|_| ready(()))
        .await;
}

impl QueuedLock {
    fn new(name: LockRef, queue: mpsc::UnboundedSender<LockRef>) -> QueuedLock {
        let changed = Arc::new(Notify::new());
        let state = Arc::new(LockState::new(changed.clone()).into());
        let waker = tokio::spawn(async move {
            loop {
                changed.notified().await;
                let _ = queue.send(name.clone());
            }
        });
        QueuedLock { state, _waker: AbortOnDropHandle::new(waker) }
    }
}
