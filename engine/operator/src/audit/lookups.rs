//! Caches the rules' lookups for the length of one audit, so that the same call is not repeated for
//! every object.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use celgate::{
    Access, Authorization, Cluster, Collection, HttpRequest, LookupError, Object, Resource,
};

use crate::lookups::Lookups;

/// Bounds both the number of cached results, and the number of objects that stay cached from one
/// namespace to the next.
const MAX_CACHED: usize = 1000;

type LookupResult = Result<Vec<Object>, LookupError>;
type Results = Mutex<HashMap<String, LookupResult>>;

/// The results of lookups so far, keyed by the lookup's `Debug` text.
#[derive(Default)]
pub(super) struct LookupCache {
    /// Lists across all namespaces. They are kept between namespaces, since they are costly to
    /// fetch and only as many as the rules name.
    cluster_wide: Results,
    /// All other cached lookups.
    other: Results,
}

/// The cluster as the rules see it while one object is evaluated.
pub(super) struct CachedLookups<'a> {
    pub(super) lookups: Lookups<'a>,
    pub(super) cache: &'a LookupCache,
    pub(super) now: SystemTime,
    /// Whether any lookup failed, which makes the audit incomplete.
    pub(super) has_failed: AtomicBool,
}

impl LookupCache {
    /// Call this between namespaces. Drops the cached objects if there are many.
    pub(super) fn trim(&self) {
        let mut other = lock(&self.other);
        if other.values().flatten().map(Vec::len).sum::<usize>() > MAX_CACHED {
            other.clear();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CachedLookups<'_> {
    /// Returns the cached result for `key`, or fetches it. Failures are cached too, or every object
    /// would wait for the same timeout.
    fn cached(
        &self,
        cache: &Results,
        key: String,
        fetch: impl FnOnce() -> LookupResult,
    ) -> LookupResult {
        let mut results = lock(cache);
        if results.len() > MAX_CACHED {
            results.clear();
        }
        self.note_failure(results.entry(key).or_insert_with(fetch).clone())
    }

    fn note_failure<T>(&self, result: Result<T, LookupError>) -> Result<T, LookupError> {
        self.has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
        result
    }
}

impl Cluster for CachedLookups<'_> {
    fn resource(&self, api_version: &str, kind: &str) -> Result<Option<Resource>, LookupError> {
        self.note_failure(self.lookups.resource(api_version, kind))
    }

    fn get(&self, collection: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        let fetch = || self.lookups.get(collection, name).map(Vec::from_iter);
        Ok(self.cached(&self.cache.other, format!("get {collection:?} {name:?}"), fetch)?.pop())
    }

    fn list(&self, collection: &Collection<'_>) -> LookupResult {
        let fetch = || self.lookups.list(collection);
        let cache = if collection.namespace.is_empty() {
            &self.cache.cluster_wide
        } else {
            &self.cache.other
        };
        self.cached(cache, format!("list {collection:?}"), fetch)
    }

    fn create(&self, collection: &Collection<'_>, body: &Object) -> Result<Object, LookupError> {
        self.note_failure(self.lookups.create(collection, body))
    }

    fn authorize(&self, access: &Access<'_>) -> Result<Authorization, LookupError> {
        self.note_failure(self.lookups.authorize(access))
    }

    fn http(&self, request: &HttpRequest<'_>) -> Result<(u16, Object), LookupError> {
        self.note_failure(self.lookups.http(request))
    }

    fn image_metadata(&self, reference: &str) -> Result<Object, LookupError> {
        let fetch = || self.lookups.image_metadata(reference).map(|metadata| vec![metadata]);
        self.cached(&self.cache.other, format!("image {reference:?}"), fetch)?
            .pop()
            .ok_or(LookupError::Unanswered)
    }

    fn deadline(&self) -> Option<Instant> {
        self.lookups.deadline()
    }

    fn now(&self) -> SystemTime {
        self.now
    }
}
