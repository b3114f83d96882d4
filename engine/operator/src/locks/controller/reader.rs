//! Reads one lock's targets and sources. Each object has a watch of its own, run as the lock's
//! ServiceAccount, so that RBAC can be limited by `resourceNames`.

use std::collections::HashMap;
use std::sync::Arc;

use celgate::internal::lock::Reference;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::impersonation::ImpersonatedClient;
use crate::client::watch_cache::{WatchCache, WatchState, WatchTarget};
use crate::conditions::{Problem, Reason};
use crate::locks::location::Location;

pub(super) struct ObjectReader {
    pub(super) account: ImpersonatedClient,
    changed: Arc<Notify>,
    watches: HashMap<Location, Watch>,
}

struct Watch {
    cache: WatchCache<Arc<Value>>,
    /// Triggers a reconcile when the watch fails, since the account may have lost a permission.
    _on_failure: AbortOnDropHandle<()>,
}

/// An object as it was just read.
pub(super) struct Observed {
    pub(super) location: Location,
    /// `None` if the object does not exist.
    pub(super) object: Option<Arc<Value>>,
    /// Whether a synced watch will report the next change. If not, the caller must poll.
    pub(super) is_watched: bool,
    /// Set if the account may not watch the object at all.
    pub(super) unwatchable: Option<Problem>,
}

impl ObjectReader {
    pub(super) fn new(account: ImpersonatedClient, changed: Arc<Notify>) -> Self {
        ObjectReader { account, changed, watches: HashMap::new() }
    }

    /// Reads an object from its watch if that is synced, and otherwise from the API server.
    pub(super) async fn read(&mut self, reference: &Reference) -> Result<Observed, Problem> {
        let location = Location::resolve(&self.account.discovery, reference).await?;
        let mut is_starting = false;
        if let Some(Watch { cache, .. }) = self.watches.get(&location) {
            let contents = cache.contents.borrow();
            if let Some(objects) = contents.current() {
                let object = objects.values().next().cloned();
                return Ok(Observed { location, object, is_watched: true, unwatchable: None });
            }
            is_starting = contents.state == WatchState::Starting;
        }
        // A failed watch is kept only if the account may still list and watch. Otherwise it would
        // retry its list every second, for ever.
        let existing = self.watches.remove(&location);
        let object = self.account.get(&location).await?.map(Arc::new);
        let mut unwatchable = None;
        if is_starting || self.may_watch(&location).await? {
            let watch = existing.unwrap_or_else(|| self.watch(&location));
            self.watches.insert(location.clone(), watch);
        } else {
            let missing =
                location.missing_permissions(&self.account.user, "list and watch").message;
            let message = format!("{missing}, so it is looked at only every few seconds");
            unwatchable = Some(Problem { reason: Reason::NotWatched, message });
        }
        Ok(Observed { location, object, is_watched: false, unwatchable })
    }

    async fn may_watch(&self, location: &Location) -> Result<bool, Problem> {
        Ok(self.account.is_allowed("list", location).await?
            && self.account.is_allowed("watch", location).await?)
    }

    fn watch(&self, location: &Location) -> Watch {
        let defaults = WatchTarget::new(location.resource.clone(), &location.namespace);
        let target = WatchTarget { only_name: Some(location.name.clone()), ..defaults };
        let convert = |object| Arc::new(json!(object));
        let cache = WatchCache::start(&self.account.client, target, convert, self.changed.clone());
        let mut contents = cache.contents.clone();
        let changed = self.changed.clone();
        let on_failure = tokio::spawn(async move {
            while contents.wait_for(|contents| contents.state == WatchState::Failed).await.is_ok() {
                changed.notify_one();
                let _ = contents.wait_for(|contents| contents.state != WatchState::Failed).await;
            }
        });
        Watch { cache, _on_failure: AbortOnDropHandle::new(on_failure) }
    }
}
