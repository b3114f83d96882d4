//! An in-memory copy of one resource's objects, kept up to date by a watch.
//!
//! Only a complete list replaces the copy. So the copy is never partial, and [`Contents`] says whether
//! it can be trusted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use kube::api::{ApiResource, DynamicObject};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::ApiError;
use super::memory::MemoryBudget;
use super::reflector::{Convert, Reflector};

/// How long what was last heard from the API server counts as current.
pub(crate) const STALE_AFTER: Duration = Duration::from_secs(15);

/// Which objects to cache.
pub(crate) struct WatchTarget {
    pub(crate) resource: ApiResource,
    /// Empty for all namespaces.
    pub(crate) namespace: String,
    /// Narrows the cache to the object of this name.
    pub(crate) only_name: Option<String>,
    /// Set for a CRD that need not be installed: the versions that celgate can read, in order of
    /// preference.
    pub(crate) optional_versions: &'static [&'static str],
    pub(crate) on_forbidden: OnForbidden,
}

/// What happens to the cache of one namespace when listing it is forbidden. Deleting a namespace
/// deletes the RoleBinding that allowed the list, and a cache that never syncs must not block the
/// other namespaces.
#[derive(Clone, Copy)]
pub(crate) enum OnForbidden {
    /// Keep the objects that were last seen, if any.
    Keep,
    /// Empty the cache if the namespace is deleted or terminating.
    ClearIfNamespaceDeleted,
    /// Empty the cache. Only for objects whose absence cannot admit a request, such as exceptions.
    Clear,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WatchState {
    /// The first list has neither finished nor failed.
    Starting,
    Synced,
    /// The list or the watch failed, and no watch has worked since.
    Failed,
    /// The objects do not fit in their budget, so the watch has ended.
    TooLarge,
}

/// Objects by namespace and name.
pub(crate) type ObjectMap<T> = BTreeMap<(String, String), T>;

pub(crate) struct Contents<T> {
    pub(crate) state: WatchState,
    /// `None` until the first complete list.
    pub(crate) objects: Option<ObjectMap<T>>,
    /// Whether the objects are being listed, for the first time or after a failure.
    pub(super) is_syncing: bool,
    /// The last sign of life: a list, an event, or a watch that ran until its timeout.
    pub(super) confirmed: Option<Instant>,
}

impl<T> Contents<T> {
    /// Whether the objects were current once, but [`STALE_AFTER`] has passed without a sign of life.
    pub(crate) fn is_stale(&self) -> bool {
        self.confirmed.is_some_and(|confirmed| confirmed.elapsed() >= STALE_AFTER)
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.state == WatchState::Starting
    }

    /// The objects, if a working watch keeps them up to date.
    pub(crate) fn current(&self) -> Option<&ObjectMap<T>> {
        self.objects.as_ref().filter(|_| self.state == WatchState::Synced && !self.is_stale())
    }
}

/// A cache of objects, each converted to a `T`. Dropping the cache stops its watch.
pub(crate) struct WatchCache<T> {
    pub(crate) contents: watch::Receiver<Contents<T>>,
    _task: AbortOnDropHandle<()>,
}

impl WatchTarget {
    pub(crate) fn new(resource: ApiResource, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        let on_forbidden = OnForbidden::Keep;
        WatchTarget { resource, namespace, only_name: None, optional_versions: &[], on_forbidden }
    }
}

impl<T: Send + Sync + 'static> WatchCache<T> {
    /// Starts the watch. `changed` is notified whenever the objects change, go stale or
    /// become current again.
    pub(crate) fn start(
        client: &Client,
        target: WatchTarget,
        convert: fn(DynamicObject) -> T,
        changed: Arc<Notify>,
    ) -> Self {
        Self::spawn(client, target, Box::new(move |object| Ok(convert(object))), None, changed)
    }

    /// Starts a watch whose objects take their memory from `budget`, through `convert`. They are dropped
    /// whenever the watch fails, so that a new list has room.
    pub(crate) fn start_within(
        client: &Client,
        target: WatchTarget,
        budget: &MemoryBudget,
        convert: fn(DynamicObject, &MemoryBudget) -> Result<T, ApiError>,
    ) -> Self {
        let for_objects = budget.clone();
        let convert = Box::new(move |object| convert(object, &for_objects));
        Self::spawn(client, target, convert, Some(budget.clone()), Arc::default())
    }

    fn spawn(
        client: &Client,
        target: WatchTarget,
        convert: Convert<T>,
        budget: Option<MemoryBudget>,
        changed: Arc<Notify>,
    ) -> Self {
        let state = WatchState::Starting;
        let (sender, contents) =
            watch::channel(Contents { state, objects: None, is_syncing: true, confirmed: None });
        let reflector = Reflector {
            client: client.clone(),
            target,
            convert,
            budget,
            contents: sender,
            changed,
        };
        WatchCache { contents, _task: AbortOnDropHandle::new(tokio::spawn(reflector.run())) }
    }

    /// Waits for the list that is under way, if there is one.
    pub(crate) async fn wait_for_sync(&self) {
        if self.contents.borrow().is_syncing {
            let _ = self.contents.clone().wait_for(|contents| !contents.is_syncing).await;
        }
    }

    /// Waits until the first list has finished or failed.
    pub(crate) async fn wait_for_first_list(&self) {
        let mut contents = self.contents.clone();
        let _ = contents.wait_for(|contents| contents.state != WatchState::Starting).await;
    }

    pub(crate) fn len(&self) -> usize {
        self.contents.borrow().objects.as_ref().map_or(0, BTreeMap::len)
    }
}
