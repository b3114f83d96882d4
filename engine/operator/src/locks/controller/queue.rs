//! Runs each lock of a namespace, or of all, whenever something that it depends on changes.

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

use super::Term;
use super::lock_state::Tracked;
use crate::client::dynamic::Objects;
use crate::client::watch_cache::Fault;
use crate::locks::stored::StoredLock;

const LOCKS_AT_ONCE: u16 = 16;
const WATCH_SECONDS: u32 = 30;
const WATCH_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_BUG: Duration = Duration::from_secs(30);

type Name = ObjectRef<DynamicObject>;

struct Slot {
    tracked: Arc<tokio::sync::Mutex<Tracked>>,
    _waker: AbortOnDropHandle<()>,
}

/// Runs for ever. Dropping it stops every watch and write.
pub(super) async fn run(term: Arc<Term>, scope: &str) {
    let resource = crate::locks::resource();
    let locks = Objects::new(&term.client, resource.clone(), scope).api;
    let (writer, (wake, mut woken)) = (Writer::new(resource.clone()), mpsc::unbounded_channel());
    let (store, slots) = (writer.as_reader(), Mutex::new(HashMap::<Name, Slot>::new()));
    let slots = || slots.lock().unwrap_or_else(PoisonError::into_inner);
    let name_of = |lock: &DynamicObject| Name::from_obj_with(lock, resource.clone());

    let mut logged = None;
    let events = watcher(locks, watcher::Config::default().timeout(WATCH_SECONDS));
    let changed = reflector(writer, events).then(|event| {
        // Each new try starts with `Init`, which says nothing of how it will end.
        if !matches!(event, Ok(Event::Init) | Err(_)) {
            logged = None;
        }
        let names = event.map_err(|error| Fault::from(error).cause).map(|event| match event {
            Event::Apply(lock) => vec![name_of(&lock)],
            Event::Init | Event::InitApply(_) => Vec::new(),
            Event::Delete(lock) => {
                slots().remove(&name_of(&lock));
                Vec::new()
            }
            Event::InitDone => {
                slots().retain(|name, _| store.get(name).is_some());
                store.state().iter().map(|lock| name_of(lock)).collect()
            }
        });
        if let Err(cause) = &names
            && logged.replace(cause.clone()).as_ref() != Some(cause)
        {
            tracing::warn!(cause, "the watch on locks failed; trying again");
        }
        async {
            if names.is_err() {
                sleep(WATCH_PAUSE).await;
            }
            stream::iter(names.unwrap_or_default())
        }
    });
    let queue =
        stream::select(changed.flatten(), stream::poll_fn(|context| woken.poll_recv(context)));

    let reconcile = |lock: Arc<DynamicObject>, term: Arc<Term>| {
        let name = name_of(&lock);
        let tracked = slots()
            .entry(name.clone())
            .or_insert_with(|| Slot::new(name, wake.clone()))
            .tracked
            .clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let stored = StoredLock::new(Arc::unwrap_or_clone(lock));
            Action::requeue(tracked.lock().await.reconcile(&term, &stored).await)
        }))
    };
    let after_bug = |_, _: &_, _| Action::requeue(PAUSE_AFTER_BUG);
    let config = Config::default().concurrency(LOCKS_AT_ONCE);
    let queue = queue.map(Ok::<_, std::convert::Infallible>);
    applier(reconcile, after_bug, term, store.clone(), queue, config).for_each(|_| ready(())).await;
}

impl Slot {
    fn new(name: Name, queue: mpsc::UnboundedSender<Name>) -> Slot {
        let changed = Arc::new(Notify::new());
        let tracked = Arc::new(Tracked::new(changed.clone()).into());
        let waker = tokio::spawn(async move {
            loop {
                changed.notified().await;
                let _ = queue.send(name.clone());
            }
        });
        Slot { tracked, _waker: AbortOnDropHandle::new(waker) }
    }
}
