//! One lock: what is remembered of it between rounds, and its status.

use std::sync::Arc;
use std::time::Duration;

use celgate::lock::Lock;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::Term;
use super::impersonation::Account;
use super::reader::View;
use super::reconciler::{Keeper, Round};
use crate::locks::location::UNAVAILABLE;
use crate::locks::status;
use crate::locks::stored::{Compiled, StoredLock, list_of, title_of};
use crate::policies::compiler::Problem;

pub(super) const READY: &str = "Ready";
pub(super) const MANAGER: &str = "celgate-locks";

/// A round with current watches and no drift makes no call.
const RESYNC: Duration = Duration::from_secs(60);
/// For what no watch tells of, such as a new permission.
pub(super) const POLL: Duration = Duration::from_secs(3);

pub(super) struct Tracked {
    changed: Arc<Notify>,
    /// The uid and the generation that the rest is for.
    version: (String, i64),
    compiled: Option<Compiled>,
    keepers: Vec<Keeper>,
    view: Option<View>,
    /// The last that was made. The watch on locks may not show it yet.
    status: Option<Value>,
}

impl Tracked {
    pub(super) fn new(changed: Arc<Notify>) -> Self {
        let version = (String::new(), 0);
        Tracked { changed, version, compiled: None, keepers: Vec::new(), view: None, status: None }
    }

    /// Gives how soon to run again if nothing changes.
    pub(super) async fn reconcile(&mut self, term: &Term, stored: &StoredLock) -> Duration {
        if stored.is_deleted || self.version != (stored.uid.clone(), stored.generation) {
            *self = Tracked::new(self.changed.clone());
        }
        if stored.is_deleted {
            return RESYNC;
        }
        self.version = (stored.uid.clone(), stored.generation);
        let compiled =
            self.compiled.get_or_insert_with(|| block_in_place(|| stored.compile())).clone();
        let mut status =
            json!({"observedGeneration": stored.generation, "resources": [], "patches": []});
        let mut again = Instant::now() + RESYNC;
        let (problem, warnings) = match compiled {
            Err(problem) => (Some(problem), String::new()),
            Ok((lock, warnings)) => {
                (self.keep(term, stored, &lock, &mut status, &mut again).await, warnings)
            }
        };
        let earlier = self.status.as_ref().unwrap_or(&stored.status);
        let ready = status::next(earlier, READY, stored.generation, problem.as_ref(), &warnings);
        let is_written = ready == *status::find(&stored.status, READY)
            && status.as_object().into_iter().flatten().all(|(key, it)| stored.status[key] == *it);
        status["conditions"] = json!([ready]);
        if !is_written
            && let Err(cause) = status::apply(&term.client, stored, MANAGER, &status).await
        {
            tracing::warn!(lock = stored.title(), cause, "cannot write a status; trying again");
            again = again.min(Instant::now() + POLL);
        }
        self.status = Some(status);
        again.saturating_duration_since(Instant::now())
    }

    /// Adds each resource and patch to `status`, and gives what is wrong with any.
    async fn keep(
        &mut self,
        term: &Term,
        stored: &StoredLock,
        lock: &Lock,
        status: &mut Value,
        again: &mut Instant,
    ) -> Option<Problem> {
        if self.keepers.is_empty() {
            self.keepers.extend(lock.holds().iter().map(|hold| Keeper::resume(term, stored, hold)));
        }
        let mut view = match self.view.take() {
            Some(view) => Ok(view),
            None => (Account::assume(&term.client, lock.user()).await)
                .map(|account| View::new(account, self.changed.clone())),
        };
        let mut problems = Vec::new();
        for (index, (hold, keeper)) in lock.holds().iter().zip(&mut self.keepers).enumerate() {
            let round = Round { term, stored, lock, hold, index, changed: &self.changed };
            let problem = match &mut view {
                Ok(view) => keeper.keep(&round, view).await,
                Err(problem) => keeper.stand_by(problem.clone(), problem.reason != UNAVAILABLE),
            };
            *again = keeper.again().map_or(*again, |soon| soon.min(*again));
            if let Some(list) = status[list_of(hold)].as_array_mut() {
                list.push(keeper.report(&round, problem.as_ref()).await);
            }
            problems.extend(problem.map(|problem| (title_of(hold), problem)));
        }
        match view {
            Ok(view) => self.view = Some(view),
            Err(problem) => return Some(problem),
        }
        status::join(problems)
    }
}
