//! The objects that rules look up: from a watch where one is current, or else from the API server.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use celgate::{Collection, Named, Need, Object};
use futures_util::future::join_all;
use kube::Client;
use kube::api::DynamicObject;

use crate::Settings;
use crate::client::discovery::{Discovered, Discovery};
use crate::client::dynamic::{self as api, Objects};
use crate::client::watch_cache::{Health, Mirror, Target};
use crate::settings::is_label;

/// A rule can take the resource to look up from a request. Past this, lookups go to the API server.
const MOST_WATCHES: usize = 256;
const SWEEP_PERIOD: Duration = Duration::from_secs(10 * 60);

/// An object, or why rules cannot read it.
type Parsed = Result<Object, String>;
/// The API version, the plural, and the namespace or "".
type Key = (String, String, String);

pub(crate) struct LiveState {
    pub(crate) client: Client,
    pub(crate) discovery: Discovery,
    own_namespace: String,
    watch_namespaces: Vec<String>,
    most_watches: usize,
    caches: Mutex<HashMap<Key, Arc<Cache>>>,
}

struct Cache {
    /// Such as `deployments.apps`.
    resource: String,
    mirror: Mirror<Parsed>,
    /// Since the last sweep.
    was_used: AtomicBool,
    /// Whether a document in force is known to need it.
    is_needed: AtomicBool,
}

impl LiveState {
    pub(crate) fn new(client: &Client, own_namespace: &str, settings: &Settings) -> Self {
        LiveState {
            client: client.clone(),
            discovery: Discovery::new(client.clone()),
            own_namespace: own_namespace.to_owned(),
            watch_namespaces: settings.watch_namespaces.clone(),
            most_watches: MOST_WATCHES,
            caches: Mutex::default(),
        }
    }

    /// Asks the API server each time, and holds nothing.
    pub(crate) fn without_watches(client: &Client) -> Self {
        LiveState { most_watches: 0, ..LiveState::new(client, "", &Settings::default()) }
    }

    pub(crate) async fn get(
        &self,
        collection: &Collection<'_>,
        name: &str,
    ) -> Result<Option<Object>, String> {
        let (found, namespace) = (self.resolve(collection).await?, collection.namespace);
        if found.namespaced && namespace.is_empty() {
            return Err(format!("{} are in namespaces, and none was given", collection.plural));
        } else if !can_be_namespace(namespace) || !can_be_name(name) {
            return Ok(None);
        }
        let key = (namespace.to_owned(), name.to_owned());
        let cached = self.read(&found, namespace, |objects| objects.get(&key).cloned());
        match cached.flatten() {
            Some(object) => object.map(Some),
            None => self.objects(&found, namespace).find(name).await?.map(parse).transpose(),
        }
    }

    /// An empty list counts as a miss.
    pub(crate) async fn list(&self, collection: &Collection<'_>) -> Result<Vec<Object>, String> {
        let (found, namespace) = (self.resolve(collection).await?, collection.namespace);
        if !can_be_namespace(namespace) {
            return Ok(Vec::new());
        }
        let cached = self.read(&found, namespace, |objects| {
            let from_there = objects.range((namespace.to_owned(), String::new())..);
            let within =
                from_there.take_while(|(key, _)| namespace.is_empty() || key.0 == namespace);
            Vec::from_iter(within.map(|(_, object)| object.clone()))
        });
        match cached.filter(|objects| !objects.is_empty()) {
            Some(objects) => objects.into_iter().collect(),
            None => self.objects(&found, namespace).list().await?.into_iter().map(parse).collect(),
        }
    }

    /// Always a dry run, since the webhook is registered as having no side effects.
    pub(crate) async fn create(&self, collection: &Collection<'_>, body: &Object) -> Parsed {
        let (found, namespace) = (self.resolve(collection).await?, collection.namespace);
        if !can_be_namespace(namespace) {
            return Err("the namespace is not a valid name".to_owned());
        }
        let body = serde_json::from_str(&body.to_json()).map_err(|_| "the body nests too deep")?;
        parse(self.objects(&found, namespace).create(body, true).await?)
    }

    /// Watches Namespaces and what `needs` names, and returns once each has synced or failed.
    pub(crate) async fn prepare(&self, needs: &[Need]) {
        let namespaces = Named::Plural("namespaces".to_owned());
        let reads = needs.iter().filter(|need| need.verb != "create");
        let reads = reads.map(|need| (&*need.api_version, &need.resource, need.namespace.as_ref()));
        let mut needed = Vec::new();
        for (api_version, named, namespace) in reads.chain([("v1", &namespaces, None)]) {
            // A lookup reports what goes wrong here, and so does the document's status.
            let Ok(Some(found)) = self.discovery.find(api_version, named).await else { continue };
            let scopes = self.scopes(&found, namespace);
            needed.extend(scopes.iter().filter_map(|scope| self.start(&found, scope)));
        }
        for cache in self.caches().values() {
            let is_needed = needed.iter().any(|other| Arc::ptr_eq(cache, other));
            cache.is_needed.store(is_needed, Ordering::Relaxed);
        }
        join_all(needed.iter().map(|cache| cache.mirror.started())).await;
    }

    /// Where a document that names this `namespace`, or no fixed one, will look; "" is everywhere.
    pub(crate) fn scopes(&self, found: &Discovered, namespace: Option<&String>) -> Vec<String> {
        match namespace {
            Some(namespace) if found.namespaced => vec![namespace.clone()],
            None if found.namespaced && !self.watch_namespaces.is_empty() => {
                self.watch_namespaces.clone()
            }
            _ => vec![String::new()],
        }
    }

    /// Ends the watches that nothing has needed for a while. Runs for ever.
    pub(crate) async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_PERIOD).await;
            self.discovery.forget();
            self.caches().retain(|_, cache| {
                cache.was_used.swap(false, Ordering::Relaxed)
                    || cache.is_needed.load(Ordering::Relaxed)
            });
        }
    }

    /// How many objects are held of each resource.
    pub(crate) fn sizes(&self) -> BTreeMap<String, usize> {
        let mut sizes = BTreeMap::new();
        for cache in self.caches().values() {
            *sizes.entry(cache.resource.clone()).or_default() += cache.mirror.len();
        }
        sizes
    }

    /// A namespace given for a cluster-scoped resource is refused, which keeps a namespaced
    /// policy's lookups within its namespace.
    async fn resolve(&self, collection: &Collection<'_>) -> Result<Arc<Discovered>, String> {
        let Collection { api_version, plural, namespace, .. } = *collection;
        match self.discovery.find(api_version, &Named::Plural(plural.to_owned())).await? {
            None => Err(format!("the cluster serves no {plural} in {api_version}")),
            Some(found) if !found.namespaced && !namespace.is_empty() => {
                Err(format!("{plural} are in no namespace, but one was given"))
            }
            Some(found) => Ok(found),
        }
    }

    /// Reads the watch that covers `namespace`, if it is current. Starts one if there is none.
    fn read<T>(
        &self,
        found: &Discovered,
        namespace: &str,
        read: impl FnOnce(&BTreeMap<(String, String), Parsed>) -> T,
    ) -> Option<T> {
        let narrow = self.caches().get(&key(found, namespace)).cloned();
        let is_apart = namespace == self.own_namespace || !self.watch_namespaces.is_empty();
        let cache = narrow.or_else(|| self.start(found, if is_apart { namespace } else { "" }))?;
        cache.was_used.store(true, Ordering::Relaxed);
        let contents = cache.mirror.contents.borrow();
        contents.objects.as_ref().filter(|_| contents.health == Health::Current).map(read)
    }

    fn start(&self, found: &Discovered, namespace: &str) -> Option<Arc<Cache>> {
        let mut caches = self.caches();
        if let Some(running) = caches.get(&key(found, namespace)) {
            return Some(running.clone());
        } else if !found.can_be_watched
            || !can_be_namespace(namespace)
            || caches.len() >= self.most_watches
        {
            return None;
        }
        let target = Target::new(found.resource.clone(), namespace);
        let cache = Arc::new(Cache {
            resource: api::qualified_name(&found.resource),
            mirror: Mirror::start(&self.client, target, parse, Arc::default()),
            was_used: AtomicBool::new(true),
            is_needed: AtomicBool::new(false),
        });
        caches.insert(key(found, namespace), cache.clone());
        Some(cache)
    }

    fn objects(&self, found: &Discovered, namespace: &str) -> Objects {
        Objects::new(&self.client, found.resource.clone(), namespace)
    }

    fn caches(&self) -> MutexGuard<'_, HashMap<Key, Arc<Cache>>> {
        self.caches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(found: &Discovered, namespace: &str) -> Key {
    (found.resource.api_version.clone(), found.resource.plural.clone(), namespace.to_owned())
}

fn parse(object: DynamicObject) -> Parsed {
    let text = serde_json::to_string(&object).ok();
    let parsed = text.and_then(|text| Object::from_json(&text).ok());
    parsed.ok_or_else(|| "an object from the API server could not be read".to_owned())
}

fn can_be_namespace(namespace: &str) -> bool {
    namespace.is_empty() || is_label(namespace)
}

/// No object of any kind has one of the other names, which would change the meaning of a URL.
pub(crate) fn can_be_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}
