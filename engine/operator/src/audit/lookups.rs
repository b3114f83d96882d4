//! Caches the rules' lookups for the length of one audit, so that the same call is not repeated for
//! every object.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use celgate::LookupError;
use celgate::internal::{Answer, Query, Resolver};

use crate::lookups::Lookups;

/// Bounds both the number of cached results, and the number of objects that stay cached from one
/// namespace to the next.
const MAX_CACHED: usize = 1000;

type LookupResult = Result<Answer, LookupError>;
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
        if other.values().flatten().map(object_count).sum::<usize>() > MAX_CACHED {
            other.clear();
        }
    }
}

fn object_count(answer: &Answer) -> usize {
    match answer {
        Answer::List(objects) => objects.len(),
        Answer::Images(answers) => answers.len(),
        Answer::Get(Some(_)) | Answer::Object(_) | Answer::Http(..) => 1,
        Answer::Get(None) | Answer::Resource(_) | Answer::Authorization(_) => 0,
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CachedLookups<'_> {
    /// Returns the cached result for `key`, or fetches it. Failures are cached too, or every object
    /// would wait for the same timeout.
    fn cached(&self, cache: &Results, key: String, query: Query<'_>) -> LookupResult {
        let mut results = lock(cache);
        if results.len() > MAX_CACHED {
            results.clear();
        }
        results.entry(key).or_insert_with(|| self.lookups.resolve(query)).clone()
    }
}

impl Resolver for CachedLookups<'_> {
    fn resolve(&self, query: Query<'_>) -> LookupResult {
        let LookupCache { cluster_wide, other } = self.cache;
        let result = match query {
            Query::Get { collection, name } => {
                self.cached(other, format!("get {collection:?} {name:?}"), query)
            }
            Query::List(collection) => {
                let cache = if collection.namespace.is_empty() { cluster_wide } else { other };
                self.cached(cache, format!("list {collection:?}"), query)
            }
            // An audit's `Outbound` remembers the answers about images itself.
            Query::Images(_)
            | Query::Resource { .. }
            | Query::Create { .. }
            | Query::Authorize(_)
            | Query::Http(_) => self.lookups.resolve(query),
            // This lookup fails in the webhook too, so its failure is no gap in the audit.
            Query::GlobalContext { .. } => return self.lookups.resolve(query),
        };
        let has_failed = match &result {
            Ok(Answer::Images(answers)) => answers.iter().any(Result::is_err),
            result => result.is_err(),
        };
        self.has_failed.fetch_or(has_failed, Ordering::Relaxed);
        result
    }

    fn request_deadline(&self) -> Option<Instant> {
        self.lookups.request_deadline()
    }

    fn current_time(&self) -> SystemTime {
        self.now
    }
}
