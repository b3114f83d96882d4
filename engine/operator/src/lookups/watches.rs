//! The watches that serve lookups. Each starts when it is first needed, and stops when it is idle.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use celgate_types::names::is_dns_label;
use kube::Client;

use super::convert::{Converted, to_object};
use crate::client::discovery::DiscoveredResource;
use crate::client::memory::MemoryBudget;
use crate::client::resources;
use crate::client::watch_cache::{WatchCache, WatchState, WatchTarget};

/// The API version, the plural, and the namespace, which is empty for all namespaces.
pub(super) type CollectionKey = (String, String, String);

pub(crate) struct Watches {
    client: Client,
    budget: MemoryBudget,
    max_watches: usize,
    running: Mutex<HashMap<CollectionKey, Arc<Watch>>>,
}

pub(super) struct Watch {
    /// The resource's name in metrics, such as `deployments.apps`.
    resource: String,
    /// Empty for all namespaces.
    pub(super) namespace: String,
    pub(super) cache: WatchCache<Converted>,
    /// Whether a lookup has read this watch since the last eviction pass.
    was_used: AtomicBool,
    /// Whether a loaded document is known to need this watch, which protects it from eviction.
    is_needed: AtomicBool,
}

/// What the watches of one resource hold.
#[derive(Default)]
pub(crate) struct ResourceUsage {
    pub(crate) objects: usize,
    /// Whether one of them did not fit in the budget.
    pub(crate) is_bypassed: bool,
}

impl Watches {
    pub(super) fn new(client: &Client, budget: MemoryBudget, max_watches: usize) -> Self {
        Watches { client: client.clone(), budget, max_watches, running: Mutex::default() }
    }

    pub(super) fn find(&self, found: &DiscoveredResource, namespace: &str) -> Option<Arc<Watch>> {
        self.running().get(&key(found, namespace)).cloned()
    }

    /// Returns the watch, starting it if needed. `None` if it cannot be watched, or the limit is
    /// reached.
    pub(super) fn ensure(&self, found: &DiscoveredResource, namespace: &str) -> Option<Arc<Watch>> {
        let mut running = self.running();
        if let Some(watch) = running.get(&key(found, namespace)) {
            return Some(watch.clone());
        } else if !found.is_watchable
            || !is_namespace_or_empty(namespace)
            || running.len() >= self.max_watches
        {
            return None;
        }
        let target = WatchTarget::new(found.resource.clone(), namespace);
        let watch = Arc::new(Watch {
            resource: resources::qualified_name(&found.resource),
            namespace: namespace.to_owned(),
            cache: WatchCache::start_within(&self.client, target, &self.budget, to_object),
            was_used: AtomicBool::new(true),
            is_needed: AtomicBool::new(false),
        });
        running.insert(key(found, namespace), watch.clone());
        Some(watch)
    }

    /// Protects `needed`, and no other watch, from eviction.
    pub(super) fn set_needed(&self, needed: &[Arc<Watch>]) {
        let running = self.running();
        running.values().for_each(|watch| watch.is_needed.store(false, Ordering::Relaxed));
        needed.iter().for_each(|watch| watch.is_needed.store(true, Ordering::Relaxed));
    }

    /// Stops the idle watches. Those that did not fit go too, so that the next lookup tries again.
    pub(super) fn evict(&self) {
        self.running().retain(|_, watch| {
            let was_used = watch.was_used.swap(false, Ordering::Relaxed);
            (was_used || watch.is_needed.load(Ordering::Relaxed)) && !watch.is_too_large()
        });
    }

    pub(crate) fn usage(&self) -> BTreeMap<String, ResourceUsage> {
        let mut by_resource: BTreeMap<_, ResourceUsage> = BTreeMap::new();
        for watch in self.running().values() {
            let usage = by_resource.entry(watch.resource.clone()).or_default();
            usage.objects += watch.cache.len();
            usage.is_bypassed |= watch.is_too_large();
        }
        by_resource
    }

    pub(crate) fn bytes(&self) -> usize {
        self.budget.used()
    }

    pub(crate) fn any_stale(&self) -> bool {
        self.running().values().any(|watch| watch.cache.contents.borrow().is_stale())
    }

    fn running(&self) -> MutexGuard<'_, HashMap<CollectionKey, Arc<Watch>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watch {
    /// `None` if the watch is not current, or lacks the object.
    pub(super) fn get(&self, namespace: &str, name: &str) -> Option<Converted> {
        self.was_used.store(true, Ordering::Relaxed);
        self.cache.contents.borrow().current()?.get(&(namespace.into(), name.into())).cloned()
    }

    /// Waits for a list that is under way. `None` if the watch is then not current, or has no object
    /// in `namespace`.
    pub(super) async fn list(&self, namespace: &str) -> Option<Vec<Converted>> {
        self.was_used.store(true, Ordering::Relaxed);
        self.cache.wait_for_sync().await;
        let contents = self.cache.contents.borrow();
        let from_namespace = contents.current()?.range((namespace.to_owned(), String::new())..);
        let within =
            from_namespace.take_while(|(key, _)| namespace.is_empty() || key.0 == namespace);
        Some(Vec::from_iter(within.map(|(_, object)| object.clone()))).filter(|it| !it.is_empty())
    }

    fn is_too_large(&self) -> bool {
        self.cache.contents.borrow().state == WatchState::TooLarge
    }
}

pub(super) fn key(found: &DiscoveredResource, namespace: &str) -> CollectionKey {
    (found.resource.api_version.clone(), found.resource.plural.clone(), namespace.to_owned())
}

pub(super) fn is_namespace_or_empty(namespace: &str) -> bool {
    namespace.is_empty() || is_dns_label(namespace)
}
