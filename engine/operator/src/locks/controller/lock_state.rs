//! Reconciles one lock: runs the reconciler of each entry, and writes the lock's status.

use std::sync::Arc;
use std::time::Duration;

use celgate::internal::lock::Lock;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::impersonation::ImpersonatedClient;
use super::reader::ObjectReader;
use super::reconciler::{Context, Reconciler};
use super::{FIELD_MANAGER, POLL_INTERVAL, READY, SharedState};
use crate::conditions::Problem;
use crate::locks::status;
use crate::locks::stored::{CompiledLock, StoredLock, describe_entry, list_field};

/// How often a lock is reconciled when nothing changes. With synced watches and no drift, that
/// makes no call to the API server.
const RESYNC_INTERVAL: Duration = Duration::from_secs(60);

/// What the controller remembers about one lock between reconciles.
pub(super) struct LockState {
    changed: Arc<Notify>,
    /// The UID and generation of the lock. The other fields are reset when either changes.
    version: (String, i64),
    compiled: Option<Result<CompiledLock, Problem>>,
    reconcilers: Vec<Reconciler>,
    reader: Option<ObjectReader>,
    /// The status that was built last. The watch on locks may not show it yet.
    status: Option<Value>,
}

impl LockState {
    pub(super) fn new(changed: Arc<Notify>) -> Self {
        let version = (String::new(), 0);
        LockState {
            changed,
            version,
            compiled: None,
            reconcilers: Vec::new(),
            reader: None,
            status: None,
        }
    }

    /// Returns how soon to reconcile again if nothing changes.
    pub(super) async fn reconcile(
        &mut self,
        shared: &SharedState,
        stored: &StoredLock,
    ) -> Duration {
        if stored.is_deleted || self.version != (stored.uid.clone(), stored.generation) {
            *self = LockState::new(self.changed.clone());
        }
        if stored.is_deleted {
            return RESYNC_INTERVAL;
        }
        self.version = (stored.uid.clone(), stored.generation);
        let compiled =
            self.compiled.get_or_insert_with(|| block_in_place(|| stored.compile())).clone();
        let mut new_status =
            json!({"observedGeneration": stored.generation, "resources": [], "patches": []});
        let mut requeue_at = Instant::now() + RESYNC_INTERVAL;
        let (problem, warnings) = match compiled {
            Err(problem) => (Some(problem), String::new()),
            Ok(CompiledLock { lock, warnings }) => (
                self.reconcile_entries(shared, stored, &lock, &mut new_status, &mut requeue_at)
                    .await,
                warnings,
            ),
        };
        let previous = self.status.as_ref().unwrap_or(&stored.status);
        let ready =
            status::condition(previous, READY, stored.generation, problem.as_ref(), &warnings);
        let is_written = ready == *status::find_condition(&stored.status, READY)
            && new_status
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, value)| stored.status[key] == *value);
        new_status["conditions"] = json!([ready]);
        if !is_written
            && let Err(error) =
                status::apply(&shared.client, stored, FIELD_MANAGER, &new_status).await
        {
            let cause = error.to_string();
            tracing::warn!(
                lock = stored.display_name(),
                cause,
                "cannot write a status; trying again"
            );
            requeue_at = requeue_at.min(Instant::now() + POLL_INTERVAL);
        }
        self.status = Some(new_status);
        requeue_at.saturating_duration_since(Instant::now())
    }

    /// Reconciles each entry, adds its status to `new_status`, and brings `requeue_at` forward as
    /// needed. Returns the entries' problems as one.
    async fn reconcile_entries(
        &mut self,
        shared: &SharedState,
        stored: &StoredLock,
        lock: &Lock,
        new_status: &mut Value,
        requeue_at: &mut Instant,
    ) -> Option<Problem> {
        if self.reconcilers.is_empty() {
            self.reconcilers.extend(
                lock.entries().iter().map(|entry| Reconciler::resume(shared, stored, entry)),
            );
        }
        let mut reader = match self.reader.take() {
            Some(reader) => Ok(reader),
            None => (ImpersonatedClient::new(&shared.client, lock.user()).await)
                .map(|account| ObjectReader::new(account, self.changed.clone())),
        };
        let mut problems = Vec::new();
        for (index, (entry, reconciler)) in
            lock.entries().iter().zip(&mut self.reconcilers).enumerate()
        {
            let context = Context { shared, stored, lock, entry, index, changed: &self.changed };
            let problem = match &mut reader {
                Ok(reader) => reconciler.reconcile(&context, reader).await,
                Err(problem) => Some(reconciler.suspend(problem.clone())),
            };
            *requeue_at = reconciler.requeue_at().map_or(*requeue_at, |time| time.min(*requeue_at));
            if let Some(list) = new_status[list_field(entry)].as_array_mut() {
                list.push(reconciler.update_status(&context, problem.as_ref()).await);
            }
            problems.extend(problem.map(|problem| problem.about(&describe_entry(entry))));
        }
        match reader {
            Ok(reader) => self.reader = Some(reader),
            Err(problem) => return Some(problem),
        }
        Problem::join(problems)
    }
}
