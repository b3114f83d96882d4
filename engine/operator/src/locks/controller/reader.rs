//! The objects that one lock names, each followed by a watch of its own as the lock's account.

use std::collections::HashMap;
use std::sync::Arc;

use celgate::lock::Reference;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::impersonation::Account;
use crate::client::watch_cache::{Health, Mirror, Target};
use crate::locks::location::Place;
use crate::policies::compiler::Problem;

pub(super) struct View {
    pub(super) account: Account,
    changed: Arc<Notify>,
    watches: HashMap<Place, Watch>,
}

struct Watch {
    mirror: Mirror<Arc<Value>>,
    _alarm: AbortOnDropHandle<()>,
}

pub(super) struct Seen {
    pub(super) place: Place,
    pub(super) object: Option<Arc<Value>>,
    /// Whether a change will be told.
    pub(super) is_watched: bool,
    /// Why it never will be.
    pub(super) unwatchable: Option<Problem>,
}

impl View {
    pub(super) fn new(account: Account, changed: Arc<Notify>) -> Self {
        View { account, changed, watches: HashMap::new() }
    }

    /// From its watch if that is current, and else from the API server.
    pub(super) async fn see(&mut self, reference: &Reference) -> Result<Seen, Problem> {
        let place = Place::find(&self.account.discovery, reference).await?;
        let mut is_starting = false;
        if let Some(Watch { mirror, .. }) = self.watches.get(&place) {
            let contents = mirror.contents.borrow();
            if contents.health == Health::Current {
                let object = contents.objects.iter().flat_map(|all| all.values()).next().cloned();
                return Ok(Seen { place, object, is_watched: true, unwatchable: None });
            }
            is_starting = contents.health == Health::Starting;
        }
        // A broken one is kept only if it can recover, since it would list again every second.
        let earlier = self.watches.remove(&place);
        let object = self.account.get(&place).await?.map(Arc::new);
        let mut unwatchable = None;
        if is_starting || self.may_watch(&place).await? {
            let watch = earlier.unwrap_or_else(|| self.watch(&place));
            self.watches.insert(place.clone(), watch);
        } else {
            let lacking = place.lacking(&self.account.user, "list and watch").message;
            let message = format!("{lacking}, so it is looked at only every few seconds");
            unwatchable = Some(Problem { reason: "NotWatched", message });
        }
        Ok(Seen { place, object, is_watched: false, unwatchable })
    }

    async fn may_watch(&self, place: &Place) -> Result<bool, Problem> {
        Ok(self.account.may("list", place).await? && self.account.may("watch", place).await?)
    }

    fn watch(&self, place: &Place) -> Watch {
        let all = Target::new(place.resource.clone(), &place.namespace);
        let target = Target { only_name: Some(place.name.clone()), ..all };
        let convert = |object| Arc::new(json!(object));
        let mirror = Mirror::start(&self.account.client, target, convert, self.changed.clone());
        let (mut contents, changed) = (mirror.contents.clone(), self.changed.clone());
        let alarm = tokio::spawn(async move {
            while contents.wait_for(|it| it.health == Health::Broken).await.is_ok() {
                changed.notify_one();
                let _ = contents.wait_for(|it| it.health != Health::Broken).await;
            }
        });
        Watch { mirror, _alarm: AbortOnDropHandle::new(alarm) }
    }
}
