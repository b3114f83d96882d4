//! Answers about images, with a limit on their size and age.

use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::tasks::lock;

const MAX_BYTES: u64 = 32 << 20;
/// How long a signature that was deleted still counts.
const MAX_AGE: Duration = Duration::from_secs(10 * 60);
/// Roughly what a key and an entry take, whatever the answer.
const ENTRY_BYTES: u64 = 1024;

#[derive(Clone)]
struct Entry<V> {
    value: V,
    bytes: usize,
    made: Instant,
}

#[derive(Clone)]
struct BySize;

impl<K, V> Weighter<K, Entry<V>> for BySize {
    fn weight(&self, _: &K, entry: &Entry<V>) -> u64 {
        ENTRY_BYTES + entry.bytes as u64
    }
}

pub(super) struct AnswerCache<K, V>(Mutex<Cache<K, Entry<V>, BySize>>);

impl<K: Eq + Hash, V: Clone> AnswerCache<K, V> {
    pub(super) fn new() -> Self {
        AnswerCache(Mutex::new(Cache::with_weighter(MAX_BYTES, BySize)))
    }

    pub(super) fn get(&self, key: &K, now: Instant) -> Option<V> {
        let cache = lock(&self.0);
        let entry = cache.get(key).filter(|it| now.saturating_duration_since(it.made) < MAX_AGE);
        entry.map(|it| it.value.clone())
    }

    pub(super) fn insert(&self, key: K, value: V, bytes: usize) {
        lock(&self.0).insert(key, Entry { value, bytes, made: Instant::now() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_forgotten_when_it_is_old_or_the_cache_is_full() {
        let cache = AnswerCache::new();
        let start = Instant::now();
        cache.insert(0, "signed", 0);
        assert_eq!(cache.get(&0, start + MAX_AGE - Duration::from_secs(1)), Some("signed"));
        assert_eq!(cache.get(&0, Instant::now() + MAX_AGE), None);

        (1..=100).for_each(|key| cache.insert(key, "large", 1 << 20));
        let kept = (1..=100).filter(|key| cache.get(key, start).is_some()).count();
        assert!((1..32).contains(&kept), "{kept}");
    }
}
