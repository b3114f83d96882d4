//! The lists that a [`State`](super::State) has given. Finding a list again would visit every
//! object of its kind, for each request.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use crate::lookup::Object;

/// The group, the kind, and the namespace, which is empty for all.
pub(super) type ListKey = [String; 3];

#[derive(Default)]
pub(super) struct ListCache(RwLock<BTreeMap<ListKey, Vec<Object>>>);

impl ListCache {
    pub(super) fn get(&self, key: &ListKey) -> Option<Vec<Object>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    /// Leaves out empty lists, since requests can name any number of namespaces.
    pub(super) fn insert(&self, key: ListKey, objects: &[Object]) {
        if !objects.is_empty() {
            self.0.write().unwrap_or_else(PoisonError::into_inner).insert(key, objects.to_vec());
        }
    }
}
