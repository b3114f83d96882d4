//! Lists that go straight to the API server. Requests that need the same list at once share one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Instant;

use super::convert::{Converted, to_object};
use super::watches::CollectionKey;
use crate::client::memory::MemoryBudget;
use crate::client::{ApiError, DynamicApi};

type ListResult = Result<Vec<Converted>, ApiError>;
/// The last list of one collection, and when it started. Locked while the next one is read.
type LastList = tokio::sync::Mutex<Option<(Instant, ListResult)>>;

pub(super) struct DirectReads {
    /// For the objects that requests hold, and that no watch does.
    pub(super) budget: MemoryBudget,
    /// A result lives only while some request waits for that collection.
    lists: Mutex<HashMap<CollectionKey, Weak<LastList>>>,
}

impl DirectReads {
    pub(super) fn new(budget: MemoryBudget) -> Self {
        DirectReads { budget, lists: Mutex::default() }
    }

    /// Lists the collection, or takes the result of a list that started after this call did. One
    /// that started earlier could lack an object that was made a moment ago.
    pub(super) async fn list(&self, key: CollectionKey, api: &DynamicApi) -> ListResult {
        let asked = Instant::now();
        let shared = self.last_list(key);
        let mut last = shared.lock().await;
        if let Some((_, result)) = last.as_ref().filter(|(started, _)| *started > asked) {
            return result.clone();
        }
        *last = None;
        let started = Instant::now();
        let mut objects = Vec::new();
        let push = |object| to_object(object, &self.budget).map(|object| objects.push(object));
        let result = api.list_each(None, &self.budget, push).await.map(|_| objects);
        last.insert((started, result)).1.clone()
    }

    fn last_list(&self, key: CollectionKey) -> Arc<LastList> {
        let mut lists = self.lists.lock().unwrap_or_else(PoisonError::into_inner);
        lists.retain(|_, list| list.strong_count() > 0);
        let shared = lists.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        lists.insert(key, Arc::downgrade(&shared));
        shared
    }
}
