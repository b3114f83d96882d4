//! Serves the objects that rules look up: from a watch if one is synced, and otherwise from the API
//! server.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use celgate::{Collection, Named, Need, Object};
use celgate_types::names::is_dns_label;
use futures_util::future::join_all;
use kube::Client;

use super::convert::{UnreadableObject, to_body, to_object};
use crate::Settings;
use crate::client::discovery::{DiscoveredResource, Discovery};
use crate::client::names::is_path_segment;
use crate::client::watch_cache::{ObjectMap, WatchCache, WatchState, WatchTarget};
use crate::client::{ApiError, DynamicApi, resources};

/// A rule can take the resource to look up from the request, so the number of watches needs a
/// limit. Beyond the limit, lookups go straight to the API server.
const MAX_WATCHES: usize = 256;
const EVICTION_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// Why a lookup of objects failed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CacheError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("the cluster serves no {plural} in {api_version}")]
    UnknownResource { api_version: String, plural: String },
    #[error("{plural} are in namespaces, and none was given")]
    NamespaceRequired { plural: String },
    #[error("{plural} are in no namespace, but one was given")]
    ClusterScoped { plural: String },
    #[error("the namespace is not a valid name")]
    InvalidNamespace,
    #[error("the body nests too deep")]
    BodyTooDeep,
    #[error(transparent)]
    Unreadable(#[from] UnreadableObject),
}

type CachedObject = Result<Object, UnreadableObject>;
/// The API version, the plural, and the namespace, which is empty for all namespaces.
type WatchKey = (String, String, String);

/// The watches that serve lookups, each started when it is first needed.
pub(crate) struct ClusterCache {
    pub(crate) client: Client,
    pub(crate) discovery: Discovery,
    own_namespace: String,
    watch_namespaces: Vec<String>,
    max_watches: usize,
    watches: Mutex<HashMap<WatchKey, Arc<Watch>>>,
}

struct Watch {
    /// The resource's name in metrics, such as `deployments.apps`.
    resource: String,
    cache: WatchCache<CachedObject>,
    /// Whether a lookup has read this watch since the last eviction pass.
    was_used: AtomicBool,
    /// Whether a loaded document is known to need this watch, which protects it from eviction.
    is_needed: AtomicBool,
}

impl ClusterCache {
    pub(crate) fn new(client: &Client, own_namespace: &str, settings: &Settings) -> Self {
        ClusterCache {
            client: client.clone(),
            discovery: Discovery::new(client.clone()),
            own_namespace: own_namespace.to_owned(),
            watch_namespaces: settings.watch_namespaces.clone(),
            max_watches: MAX_WATCHES,
            watches: Mutex::default(),
        }
    }

    /// A cache that stays empty, so that every lookup goes to the API server. For one-off commands.
    pub(crate) fn without_watches(client: &Client) -> Self {
        ClusterCache { max_watches: 0, ..ClusterCache::new(client, "", &Settings::default()) }
    }

    /// A cache miss goes to the API server, since the object may be newer than the watch.
    pub(crate) async fn get(
        &self,
        collection: &Collection<'_>,
        name: &str,
    ) -> Result<Option<Object>, CacheError> {
        let found = self.resolve(collection).await?;
        let namespace = collection.namespace;
        if found.namespaced && namespace.is_empty() {
            return Err(CacheError::NamespaceRequired { plural: collection.plural.to_owned() });
        } else if !is_namespace_or_empty(namespace) || !is_path_segment(name) {
            return Ok(None);
        }
        let key = (namespace.to_owned(), name.to_owned());
        let cached = self.read(&found, namespace, |objects| objects.get(&key).cloned());
        match cached.flatten() {
            Some(object) => Ok(Some(object?)),
            None => {
                Ok(self.api(&found, namespace).get_opt(name).await?.map(to_object).transpose()?)
            }
        }
    }

    /// An empty list from the watch counts as a cache miss, since an object may have just been
    /// created.
    pub(crate) async fn list(
        &self,
        collection: &Collection<'_>,
    ) -> Result<Vec<Object>, CacheError> {
        let found = self.resolve(collection).await?;
        let namespace = collection.namespace;
        if !is_namespace_or_empty(namespace) {
            return Ok(Vec::new());
        }
        let cached = self.read(&found, namespace, |objects| {
            let from_namespace = objects.range((namespace.to_owned(), String::new())..);
            let within =
                from_namespace.take_while(|(key, _)| namespace.is_empty() || key.0 == namespace);
            Vec::from_iter(within.map(|(_, object)| object.clone()))
        });
        let objects: Result<_, UnreadableObject> = match cached
            .filter(|objects| !objects.is_empty())
        {
            Some(objects) => objects.into_iter().collect(),
            None => self.api(&found, namespace).list().await?.into_iter().map(to_object).collect(),
        };
        Ok(objects?)
    }

    /// Creates `body` as a dry run, since the webhook is registered as having no side effects.
    pub(crate) async fn create(
        &self,
        collection: &Collection<'_>,
        body: &Object,
    ) -> Result<Object, CacheError> {
        let found = self.resolve(collection).await?;
        let namespace = collection.namespace;
        if !is_namespace_or_empty(namespace) {
            return Err(CacheError::InvalidNamespace);
        }
        let body = to_body(body).ok_or(CacheError::BodyTooDeep)?;
        Ok(to_object(self.api(&found, namespace).create_dry_run(body).await?)?)
    }

    /// Starts watches on Namespaces and on the resources in `needs`. Returns once each watch has
    /// synced or failed.
    pub(crate) async fn start_watches(&self, needs: &[Need]) {
        let namespaces = Named::Plural("namespaces".to_owned());
        let reads = needs.iter().filter(|need| need.verb != "create");
        let reads = reads.map(|need| (&*need.api_version, &need.resource, need.namespace.as_ref()));
        let mut needed = Vec::new();
        for (api_version, named, namespace) in reads.chain([("v1", &namespaces, None)]) {
            // A discovery failure can be ignored here: the lookup itself and the document's status
            // both report it.
            let Ok(Some(found)) = self.discovery.find(api_version, named).await else { continue };
            let scopes = self.scopes(&found, namespace);
            needed.extend(scopes.iter().filter_map(|scope| self.ensure_watch(&found, scope)));
        }
        for watch in self.watches().values() {
            let is_needed = needed.iter().any(|other| Arc::ptr_eq(watch, other));
            watch.is_needed.store(is_needed, Ordering::Relaxed);
        }
        join_all(needed.iter().map(|watch| watch.cache.wait_for_first_list())).await;
    }

    /// The namespaces that a lookup can reach, where "" means all. `namespace` is set if the rule
    /// names a fixed one.
    pub(crate) fn scopes(
        &self,
        found: &DiscoveredResource,
        namespace: Option<&String>,
    ) -> Vec<String> {
        match namespace {
            Some(namespace) if found.namespaced => vec![namespace.clone()],
            None if found.namespaced && !self.watch_namespaces.is_empty() => {
                self.watch_namespaces.clone()
            }
            _ => vec![String::new()],
        }
    }

    /// Runs for ever, stopping idle watches and refreshing discovery.
    pub(crate) async fn evict_idle_watches(self: Arc<Self>) {
        loop {
            tokio::time::sleep(EVICTION_INTERVAL).await;
            self.discovery.invalidate();
            self.watches().retain(|_, watch| {
                watch.was_used.swap(false, Ordering::Relaxed)
                    || watch.is_needed.load(Ordering::Relaxed)
            });
        }
    }

    /// The number of cached objects of each resource.
    pub(crate) fn sizes(&self) -> BTreeMap<String, usize> {
        let mut sizes = BTreeMap::new();
        for watch in self.watches().values() {
            *sizes.entry(watch.resource.clone()).or_default() += watch.cache.len();
        }
        sizes
    }

    /// Finds the collection's resource. A cluster-scoped resource with a namespace is an error,
    /// which confines a namespaced policy's lookups to its namespace.
    async fn resolve(
        &self,
        collection: &Collection<'_>,
    ) -> Result<Arc<DiscoveredResource>, CacheError> {
        let Collection { api_version, plural, namespace, .. } = *collection;
        match self.discovery.find(api_version, &Named::Plural(plural.to_owned())).await? {
            None => Err(CacheError::UnknownResource {
                api_version: api_version.to_owned(),
                plural: plural.to_owned(),
            }),
            Some(found) if !found.namespaced && !namespace.is_empty() => {
                Err(CacheError::ClusterScoped { plural: plural.to_owned() })
            }
            Some(found) => Ok(found),
        }
    }

    /// Reads from the watch that covers `namespace`, or returns `None` if that watch is not synced.
    /// Starts the watch if there is none.
    fn read<T>(
        &self,
        found: &DiscoveredResource,
        namespace: &str,
        read: impl FnOnce(&ObjectMap<CachedObject>) -> T,
    ) -> Option<T> {
        let namespaced = self.watches().get(&key(found, namespace)).cloned();
        // RBAC may allow only single namespaces: celgate's own, or those of `--watch-namespace`.
        let is_per_namespace = namespace == self.own_namespace || !self.watch_namespaces.is_empty();
        let watch = namespaced
            .or_else(|| self.ensure_watch(found, if is_per_namespace { namespace } else { "" }))?;
        watch.was_used.store(true, Ordering::Relaxed);
        let contents = watch.cache.contents.borrow();
        contents.objects.as_ref().filter(|_| contents.state == WatchState::Synced).map(read)
    }

    /// Returns the watch, starting it if needed. `None` if it cannot be watched, or the limit is
    /// reached.
    fn ensure_watch(&self, found: &DiscoveredResource, namespace: &str) -> Option<Arc<Watch>> {
        let mut watches = self.watches();
        if let Some(running) = watches.get(&key(found, namespace)) {
            return Some(running.clone());
        } else if !found.is_watchable
            || !is_namespace_or_empty(namespace)
            || watches.len() >= self.max_watches
        {
            return None;
        }
        let target = WatchTarget::new(found.resource.clone(), namespace);
        let watch = Arc::new(Watch {
            resource: resources::qualified_name(&found.resource),
            cache: WatchCache::start(&self.client, target, to_object, Arc::default()),
            was_used: AtomicBool::new(true),
            is_needed: AtomicBool::new(false),
        });
        watches.insert(key(found, namespace), watch.clone());
        Some(watch)
    }

    fn api(&self, found: &DiscoveredResource, namespace: &str) -> DynamicApi {
        DynamicApi::new(&self.client, found.resource.clone(), namespace)
    }

    fn watches(&self) -> MutexGuard<'_, HashMap<WatchKey, Arc<Watch>>> {
        self.watches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(found: &DiscoveredResource, namespace: &str) -> WatchKey {
    (found.resource.api_version.clone(), found.resource.plural.clone(), namespace.to_owned())
}

fn is_namespace_or_empty(namespace: &str) -> bool {
    namespace.is_empty() || is_dns_label(namespace)
}
