//! Serves the objects that rules look up: from a watch if one is current, and otherwise from the API
//! server.

use std::sync::Arc;
use std::time::Duration;

use celgate::{Collection, Named, Need, Object};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use kube::Client;
use kube::api::DynamicObject;
use tokio::time::sleep;

use super::convert::{Converted, UnreadableObject, to_body, to_object};
use super::direct::DirectReads;
use super::watches::{Watch, Watches, is_namespace_or_empty, key};
use crate::Settings;
use crate::client::discovery::{DiscoveredResource, Discovery};
use crate::client::memory::MemoryBudget;
use crate::client::names::is_path_segment;
use crate::client::{ApiError, DynamicApi};

/// A rule can take the resource to look up from the request, so the number of watches needs a
/// limit. Beyond the limit, lookups go straight to the API server.
const MAX_WATCHES: usize = 256;
const EVICTION_INTERVAL: Duration = Duration::from_secs(10 * 60);
/// How long watches wait to be started, since discovery may hang on a broken APIService.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CONCURRENT_DISCOVERIES: usize = 16;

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

pub(crate) struct ClusterCache {
    pub(crate) client: Client,
    pub(crate) discovery: Arc<Discovery>,
    pub(crate) watches: Arc<Watches>,
    direct: DirectReads,
    own_namespace: String,
    watch_namespaces: Vec<String>,
}

impl ClusterCache {
    pub(crate) fn new(client: &Client, own_namespace: &str, settings: &Settings) -> Self {
        let fifth = usize::try_from(settings.lookup_memory_bytes).unwrap_or(usize::MAX) / 5;
        ClusterCache {
            client: client.clone(),
            discovery: Arc::new(Discovery::new(client.clone())),
            watches: Arc::new(Watches::new(client, MemoryBudget::new(4 * fifth), MAX_WATCHES)),
            direct: DirectReads::new(MemoryBudget::new(fifth)),
            own_namespace: own_namespace.to_owned(),
            watch_namespaces: settings.watch_namespaces.clone(),
        }
    }

    /// A cache that stays empty, so that every lookup goes to the API server. For one-off commands.
    pub(crate) fn without_watches(client: &Client) -> Self {
        ClusterCache {
            watches: Arc::new(Watches::new(client, MemoryBudget::new(0), 0)),
            direct: DirectReads::new(MemoryBudget::unlimited()),
            ..ClusterCache::new(client, "", &Settings::default())
        }
    }

    /// The same watches, with other memory for direct reads. An audit keeps what it reads for long,
    /// and must not take that memory from requests.
    pub(crate) fn for_audit(&self) -> Self {
        ClusterCache {
            client: self.client.clone(),
            discovery: self.discovery.clone(),
            watches: self.watches.clone(),
            direct: DirectReads::new(self.direct.budget.separate()),
            own_namespace: self.own_namespace.clone(),
            watch_namespaces: self.watch_namespaces.clone(),
        }
    }

    /// A cache miss goes to the API server, since the object may be newer than the watch.
    pub(crate) async fn get(
        &self,
        collection: &Collection<'_>,
        name: &str,
    ) -> Result<Option<Object>, CacheError> {
        self.get_through(collection, name, |found| self.watch(found, collection.namespace)).await
    }

    /// Reads one object and starts no watch, for a Secret to which RBAC gives access by its name.
    pub(crate) async fn read(
        &self,
        collection: &Collection<'_>,
        name: &str,
    ) -> Result<Option<Object>, CacheError> {
        self.get_through(collection, name, |_| None).await
    }

    async fn get_through(
        &self,
        collection: &Collection<'_>,
        name: &str,
        watch: impl FnOnce(&DiscoveredResource) -> Option<Arc<Watch>>,
    ) -> Result<Option<Object>, CacheError> {
        let found = self.resolve(collection).await?;
        let namespace = collection.namespace;
        if found.namespaced && namespace.is_empty() {
            return Err(CacheError::NamespaceRequired { plural: collection.plural.to_owned() });
        } else if !is_namespace_or_empty(namespace) || !is_path_segment(name) {
            return Ok(None);
        }
        if let Some(cached) = watch(&found).and_then(|it| it.get(namespace, name)) {
            return Ok(Some(cached?));
        }
        let read = self.api(&found, namespace).get_opt(name).await?;
        read.map(|object| self.convert(object)).transpose()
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
        let objects = self.list_converted(&found, namespace).await?;
        Ok(objects.into_iter().collect::<Result<_, _>>()?)
    }

    /// While a watch syncs, a lookup of all its objects waits for that list. A lookup in one of its
    /// namespaces also asks the API server, and takes the first answer.
    async fn list_converted(
        &self,
        found: &DiscoveredResource,
        namespace: &str,
    ) -> Result<Vec<Converted>, ApiError> {
        let watch = self.watch(found, namespace);
        let cached = async || watch.as_ref()?.list(namespace).await;
        let direct = async {
            if let Some(watch) = watch.as_ref().filter(|watch| watch.namespace == namespace) {
                watch.cache.wait_for_sync().await;
            }
            self.direct.list(key(found, namespace), &self.api(found, namespace)).await
        };
        tokio::select! {
            biased;
            Some(objects) = cached() => Ok(objects),
            listed = direct => match listed {
                Err(error @ ApiError::OverBudget) => cached().await.ok_or(error),
                listed => listed,
            },
        }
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
        self.convert(self.api(&found, namespace).create_dry_run(body).await?)
    }

    /// Starts watches on Namespaces and on the resources in `needs`. Returns once each watch has
    /// synced or failed.
    pub(crate) async fn start_watches(&self, needs: &[Need]) {
        let namespaces = Named::Plural("namespaces".to_owned());
        let reads = needs.iter().filter(|need| need.verb != "create");
        let reads = reads.map(|need| (&*need.api_version, &need.resource, need.namespace.as_ref()));
        // A discovery failure can be ignored here: the lookup itself and the document's status both
        // report it.
        let starts = [("v1", &namespaces, None)].into_iter().chain(reads).map(
            |(api_version, named, namespace)| async move {
                let Ok(Some(found)) = self.discovery.find(api_version, named).await else {
                    return Vec::new();
                };
                let scopes = self.scopes(&found, namespace);
                Vec::from_iter(scopes.iter().filter_map(|scope| self.watches.ensure(&found, scope)))
            },
        );
        let starts =
            stream::iter(Vec::from_iter(starts)).buffer_unordered(MAX_CONCURRENT_DISCOVERIES);
        let needed = starts.take_until(sleep(DISCOVERY_TIMEOUT)).concat().await;
        self.watches.set_needed(&needed);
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
            sleep(EVICTION_INTERVAL).await;
            self.discovery.invalidate();
            self.watches.evict();
        }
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

    /// The watch that covers `namespace`, which is started if there is none.
    fn watch(&self, found: &DiscoveredResource, namespace: &str) -> Option<Arc<Watch>> {
        // RBAC may allow only single namespaces: celgate's own, or those of `--watch-namespace`.
        let is_per_namespace = namespace == self.own_namespace || !self.watch_namespaces.is_empty();
        let scope = if is_per_namespace { namespace } else { "" };
        self.watches.find(found, namespace).or_else(|| self.watches.ensure(found, scope))
    }

    fn convert(&self, read: DynamicObject) -> Result<Object, CacheError> {
        Ok(to_object(read, &self.direct.budget)??)
    }

    fn api(&self, found: &DiscoveredResource, namespace: &str) -> DynamicApi {
        DynamicApi::new(&self.client, found.resource.clone(), namespace)
    }
}
