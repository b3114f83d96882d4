//! The reconciler's writes. Each write respects the backoff, and follows a fresh read because a
//! watch can lag.

use std::sync::Arc;

use celgate::internal::lock::DesiredState;
use serde_json::Value;
use tokio::time::Instant;

use super::fields::last_writer;
use super::{Context, Reconciler};
use crate::conditions::{Problem, Reason};
use crate::locks::controller::FIELD_MANAGER;
use crate::locks::controller::events::EventType;
use crate::locks::controller::impersonation::ImpersonatedClient;
use crate::locks::location::Location;

/// How often a repair is tried when another writer comes between the read and the write.
const MAX_CONFLICT_ATTEMPTS: usize = 5;
/// Kubernetes' limit for the name of a field manager.
const MAX_FIELD_MANAGER_LENGTH: usize = 128;

impl Reconciler {
    /// Creates the missing target. Returns the object that then exists, which another writer may
    /// have created first.
    pub(super) async fn create(
        &mut self,
        context: &Context<'_>,
        account: &ImpersonatedClient,
        location: &Location,
        desired: &DesiredState,
    ) -> Result<Arc<Value>, Problem> {
        self.check_retry_due()?;
        if let Some(object) = self.track_failure(context, account.get(location).await)? {
            return Ok(Arc::new(object));
        }
        self.check_repair_due()?;
        let created = match account.create(location, desired.body()).await {
            Err(overtaken) if overtaken.reason == Reason::Overtaken => {
                let found = account.get(location).await.and_then(|object| object.ok_or(overtaken));
                return self.track_failure(context, found).map(Arc::new);
            }
            created => self.track_failure(context, created)?,
        };
        self.record_repair(context, "Created", "it was missing").await;
        Ok(Arc::new(created))
    }

    /// Checks with a dry run that the account may write the target, unless that is already known.
    pub(super) async fn check_write_access(
        &mut self,
        context: &Context<'_>,
        account: &ImpersonatedClient,
        location: &Location,
    ) -> Result<(), Problem> {
        if !self.may_write {
            self.check_retry_due()?;
            self.track_failure(context, account.dry_run_patch(location).await)?;
            self.may_write = true;
        }
        Ok(())
    }

    /// Undoes any drift that `observed` shows, or only reports the drift if the lock does not
    /// repair.
    pub(super) async fn repair(
        &mut self,
        context: &Context<'_>,
        account: &ImpersonatedClient,
        location: &Location,
        desired: &DesiredState,
        observed: &Value,
    ) -> Result<(), Problem> {
        let drifted = desired.drifted(observed);
        if drifted.is_empty() {
            self.backoff.record_no_drift(Instant::now());
            return Ok(());
        } else if !context.lock.repairs() {
            let fields = context.describe_fields(&drifted);
            return Err(Problem::new(
                Reason::Drifted,
                format!("it differs at {fields}, and is not repaired"),
            ));
        }
        self.check_retry_due()?;
        let mut outcome = Ok(());
        for _ in 0..MAX_CONFLICT_ATTEMPTS {
            let Some(object) = self.track_failure(context, account.get(location).await)? else {
                return Ok(());
            };
            let drifted = desired.drifted(&object);
            if drifted.is_empty() {
                return Ok(());
            }
            self.other_writer = last_writer(&object).or(self.other_writer.take());
            self.check_repair_due()?;
            outcome = write(context, account, location, desired, &object).await;
            match &outcome {
                Ok(()) => {
                    let fields = context.describe_fields(&drifted);
                    self.record_repair(context, "Repaired", &format!("set {fields}")).await;
                    return Ok(());
                }
                Err(Problem { reason: Reason::Overtaken, .. }) => {}
                Err(Problem { reason: Reason::MissingPermissions, .. }) => {
                    self.revoke_proof();
                    break;
                }
                Err(_) => break,
            }
        }
        self.track_failure(context, outcome)
    }

    /// The problem to report while another writer keeps undoing the repairs.
    pub(super) fn contested(&mut self) -> Option<Problem> {
        self.requeue_by(self.backoff.contested_until()?);
        let who = self
            .other_writer
            .as_ref()
            .map_or(String::new(), |manager| format!(", last '{manager}',"));
        let message = format!("another writer{who} keeps undoing it, so repairs are slowed");
        Some(Problem::new(Reason::Contested, message))
    }

    /// Records drift, and fails if the object is contested and its next repair is not due yet.
    fn check_repair_due(&mut self) -> Result<(), Problem> {
        self.backoff.record_drift(Instant::now());
        let must_wait = self.backoff.contested_until().is_some_and(|end| Instant::now() < end);
        must_wait.then(|| self.contested()).flatten().map_or(Ok(()), Err)
    }

    /// Fails with the last write's problem until its retry is due.
    fn check_retry_due(&mut self) -> Result<(), Problem> {
        let due = self.backoff.retry_at().filter(|due| Instant::now() < *due);
        let Some((due, failure)) = due.zip(self.failure.clone()) else { return Ok(()) };
        self.requeue_by(due);
        Err(failure)
    }

    /// Passes `outcome` through, and schedules a retry if it is a failure. The API server's message
    /// for a rejected write can quote the object, so it is replaced if a Secret is involved.
    fn track_failure<T>(
        &mut self,
        context: &Context<'_>,
        outcome: Result<T, Problem>,
    ) -> Result<T, Problem> {
        outcome.map_err(|mut failure| {
            if failure.reason == Reason::Rejected
                && (context.entry.reads_secret() || context.entry.target().is_secret())
            {
                failure.message =
                    "the API server refuses it, in words that could show a Secret".into();
            }
            self.backoff.record_failure(Instant::now());
            self.requeue_by(self.backoff.retry_at().unwrap_or_else(Instant::now));
            self.failure.insert(failure).clone()
        })
    }

    async fn record_repair(&mut self, context: &Context<'_>, reason: &str, message: &str) {
        self.backoff.record_repair(Instant::now());
        self.failure = None;
        context.shared.repairs.inc();
        context.publish_event(EventType::Normal, reason, message).await;
    }
}

/// Tries each patch that can repair `object`, until the API server accepts one. If it rejects them
/// all, fails with the first rejection.
async fn write(
    context: &Context<'_>,
    account: &ImpersonatedClient,
    location: &Location,
    desired: &DesiredState,
    object: &Value,
) -> Result<(), Problem> {
    // A server-side apply removes the fields that the same manager applied before, so each patch of
    // each lock has its own manager.
    let apply_manager = format!(
        "{FIELD_MANAGER}/{}/{}",
        context.stored.uid,
        context.entry.id().unwrap_or_default()
    );
    let apply_manager = String::from_iter(
        apply_manager.chars().filter(char::is_ascii_graphic).take(MAX_FIELD_MANAGER_LENGTH),
    );
    let mut rejection = None;
    for repair in
        desired.repair_patches(object).map_err(|cause| Problem::new(Reason::PatchFailed, cause))?
    {
        let still_drifted = match account.repair(location, object, repair, &apply_manager).await {
            Ok(repaired) => desired.drifted(&repaired),
            Err(failure) if failure.reason == Reason::Rejected => {
                rejection.get_or_insert(failure);
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let not_kept = || {
            let fields = context.describe_fields(&still_drifted);
            Problem::new(
                Reason::NotKept,
                format!("the API server takes the repair, but changes {fields}"),
            )
        };
        return if still_drifted.is_empty() { Ok(()) } else { Err(not_kept()) };
    }
    rejection.map_or(Ok(()), Err)
}
