//! Reconciles one entry of a lock.
//!
//! ```text
//! read the target and the sources -> compute the desired state -> create the target if missing
//!   -> check the right to write -> yield to an older conflicting lock -> seal a proof -> repair
//! ```

mod fields;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use celgate::internal::lock::{DesiredState, Lock, LockEntry, Reference};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::Instant;

use self::fields::{SECRET_FIELDS, list_fields};
use super::backoff::Backoff;
use super::claims::{Claim, ClaimGuard, Precedence};
use super::events::{self, EventType};
use super::reader::{ObjectReader, Observed};
use super::{POLL_INTERVAL, READY, SharedState};
use crate::conditions::{Problem, Reason};
use crate::locks::location::Location;
use crate::locks::status;
use crate::locks::stored::{StoredLock, describe_entry, has_sources};

/// The largest computed patch that a proof carries. The webhook cannot enforce a larger one.
const MAX_PROOF_BYTES: usize = 128 << 10;
/// How long an entry that lost a conflict keeps yielding after the winner's claim has gone. The
/// claim also goes briefly during a restart, or an edit of the winning lock.
const CONFLICT_GRACE_PERIOD: Duration = Duration::from_secs(3);

/// The inputs of one reconcile.
pub(super) struct Context<'a> {
    pub(super) shared: &'a SharedState,
    pub(super) stored: &'a StoredLock,
    pub(super) lock: &'a Lock,
    pub(super) entry: &'a LockEntry,
    /// The position of `entry` in the lock.
    pub(super) index: usize,
    /// Notify this to have the lock reconciled again.
    pub(super) changed: &'a Arc<Notify>,
}

/// The state of one entry, kept between reconciles.
#[derive(Default)]
pub(super) struct Reconciler {
    /// The entry's item in the lock's status, as last built.
    status: Value,
    is_cluster_scoped: bool,
    /// Whether a dry run has shown that the account may write the target.
    may_write: bool,
    proof: Option<Proof>,
    desired: Option<Arc<DesiredState>>,
    claim: Option<ClaimGuard>,
    backoff: Backoff,
    /// Why the last write failed. It is reported until the retry is due.
    failure: Option<Problem>,
    /// The field manager whose change was undone last.
    other_writer: Option<String>,
    lost_conflict: bool,
    /// The end of the [`CONFLICT_GRACE_PERIOD`].
    yield_until: Option<Instant>,
    requeue_at: Option<Instant>,
}

/// A proof with its plain content. Sealing uses a random nonce, so sealing unchanged content again
/// would cause a needless write of the status.
struct Proof {
    sealed: String,
    content: Vec<u8>,
}

impl Reconciler {
    /// Restores the proof and a lost conflict from the status that an earlier leader wrote.
    pub(super) fn resume(
        shared: &SharedState,
        stored: &StoredLock,
        entry: &LockEntry,
    ) -> Reconciler {
        let status = stored.entry_status(entry).clone();
        let proof = status["proof"].as_str().and_then(|sealed| {
            let content = shared.key.open(&stored.proof_subject(entry), sealed)?;
            Some(Proof { sealed: sealed.to_owned(), content })
        });
        let ready = status::find_condition(&status, READY);
        let lost_conflict = proof.is_none()
            && ready["reason"] == Reason::Conflict.as_str()
            && ready["observedGeneration"] == stored.generation;
        Reconciler {
            status,
            may_write: proof.is_some(),
            proof,
            lost_conflict,
            ..Reconciler::default()
        }
    }

    /// Returns why the entry is not ready, if it is not.
    pub(super) async fn reconcile(
        &mut self,
        context: &Context<'_>,
        reader: &mut ObjectReader,
    ) -> Option<Problem> {
        self.requeue_at = None;
        self.try_reconcile(context, reader).await.err()
    }

    /// Stands in for [`Reconciler::reconcile`] while the account cannot be impersonated. A refusal
    /// also revokes the proof, which ends prevention. An outage of the API server does not.
    pub(super) fn suspend(&mut self, problem: Problem) -> Problem {
        self.requeue_at = Some(Instant::now() + POLL_INTERVAL);
        if problem.reason != Reason::Unavailable {
            self.revoke_proof();
        }
        problem
    }

    /// When to reconcile again even if no watch reports a change.
    pub(super) fn requeue_at(&self) -> Option<Instant> {
        self.requeue_at
    }

    /// Builds the entry's item for the lock's status, and records an Event if `problem` is new.
    pub(super) async fn update_status(
        &mut self,
        context: &Context<'_>,
        problem: Option<&Problem>,
    ) -> Value {
        let previous_reason = &status::find_condition(&self.status, READY)["reason"];
        if let Some(Problem { reason, message }) = problem
            && *reason != Reason::Unavailable
            && *previous_reason != reason.as_str()
        {
            context.publish_event(EventType::Warning, reason.as_str(), message).await;
        }
        let Reference { api_version, kind, namespace, name } = context.entry.target();
        let ready = status::condition(&self.status, READY, context.stored.generation, problem, "");
        self.status =
            json!({"apiVersion": api_version, "kind": kind, "name": name, "conditions": [ready]});
        for (key, value) in [
            ("id", context.entry.id()),
            ("namespace", Some(namespace.as_str()).filter(|_| !self.is_cluster_scoped)),
            ("proof", self.proof.as_ref().map(|proof| proof.sealed.as_str())),
        ] {
            if let Some(value) = value {
                self.status[key] = value.into();
            }
        }
        self.status.clone()
    }

    async fn try_reconcile(
        &mut self,
        context: &Context<'_>,
        reader: &mut ObjectReader,
    ) -> Result<(), Problem> {
        let target = self.read(reader, context.entry.target()).await.inspect_err(|problem| {
            if problem.reason == Reason::MissingPermissions {
                self.revoke_proof();
            }
        })?;
        let Observed { location, object, mut unwatchable, .. } = target;
        self.is_cluster_scoped = location.namespace.is_empty();
        let desired = self.desired_state(context, reader, &mut unwatchable).await?;
        let object = match object {
            Some(object) => object,
            // Only a resource is created. A patch, which has an id, waits for its target.
            None if context.entry.id().is_none() => {
                self.create(context, &reader.account, &location, &desired).await?
            }
            None => return Err(Problem::new(Reason::TargetMissing, "its target does not exist")),
        };
        if object["metadata"]["deletionTimestamp"].is_string() {
            return Err(Problem::new(Reason::Terminating, "it is being deleted"));
        }
        self.check_write_access(context, &reader.account, &location).await?;
        let won_conflict = self.check_conflicts(context, &location, &desired, &object)?;
        self.seal_proof(context, &desired);
        self.repair(context, &reader.account, &location, &desired, &object).await?;
        won_conflict.or_else(|| self.contested()).or(unwatchable).map_or(Ok(()), Err)
    }

    /// Reads an object, and schedules a poll unless a watch covers it.
    async fn read(
        &mut self,
        reader: &mut ObjectReader,
        object: &Reference,
    ) -> Result<Observed, Problem> {
        let observed = reader.read(object).await;
        if !observed.as_ref().is_ok_and(|observed| observed.is_watched) {
            self.requeue_by(Instant::now() + POLL_INTERVAL);
        }
        observed
    }

    /// Computes the desired state from the entry's sources. A failure leaves the last proof in
    /// place, so that deleting a source unlocks nothing.
    async fn desired_state(
        &mut self,
        context: &Context<'_>,
        reader: &mut ObjectReader,
        unwatchable: &mut Option<Problem>,
    ) -> Result<Arc<DesiredState>, Problem> {
        let mut sources = Vec::new();
        for source in context.entry.sources() {
            let observed = self.read(reader, source).await?;
            *unwatchable = unwatchable.take().or(observed.unwatchable);
            let missing = || {
                Problem::new(Reason::SourceMissing, format!("its source {source} does not exist"))
            };
            let mut object = Arc::unwrap_or_clone(observed.object.ok_or_else(missing)?);
            // A watch drops `managedFields` and a direct read does not. The patch must come out the
            // same either way.
            object["metadata"]
                .as_object_mut()
                .and_then(|metadata| metadata.remove("managedFields"));
            sources.push(object);
        }
        let desired = block_in_place(|| context.entry.desired_state(&Vec::from_iter(&sources)));
        let desired = desired.map_err(|error| Problem::new(Reason::PatchFailed, error))?;
        // A new desired state resets the backoff. Writing it undoes no other writer's change, and
        // may succeed where the last write failed.
        if self.desired.as_ref().is_none_or(|last| last.body() != desired.body()) {
            self.backoff = Backoff::default();
            self.failure = None;
            self.desired = Some(desired.clone());
        }
        Ok(self.desired.clone().unwrap_or(desired))
    }

    /// Claims the target, and compares the claim with those of other entries.
    ///
    /// Fails if this entry loses a conflict, and so must not write. If it wins one, returns the
    /// problem to report after the repair.
    fn check_conflicts(
        &mut self,
        context: &Context<'_>,
        location: &Location,
        desired: &Arc<DesiredState>,
        object: &Value,
    ) -> Result<Option<Problem>, Problem> {
        let current = self.claim.take().filter(|guard| Arc::ptr_eq(&guard.claim.desired, desired));
        let guard = self.claim.insert(current.unwrap_or_else(|| context.claim(location, desired)));
        for other in guard.others() {
            let mut paths = desired.conflicts(&other.desired, object);
            if paths.is_empty() {
                paths = other.desired.conflicts(desired, object);
            }
            if paths.is_empty() {
                continue;
            }
            let is_secret = guard.claim.reads_secret || other.reads_secret;
            let fields = if is_secret { SECRET_FIELDS.to_owned() } else { list_fields(&paths) };
            let conflict = format!(
                "ResourceLock {} demands otherwise of {fields}",
                other.precedence.lock_name
            );
            if guard.claim.precedence < other.precedence {
                let message = format!("{conflict}; this came first, and is kept");
                return Ok(Some(Problem::new(Reason::Conflict, message)));
            }
            self.proof = None;
            self.lost_conflict = true;
            let message = format!("{conflict}, and came first; this is not kept");
            return Err(Problem::new(Reason::Conflict, message));
        }
        if std::mem::take(&mut self.lost_conflict) {
            self.yield_until = Some(Instant::now() + CONFLICT_GRACE_PERIOD);
        }
        let Some(end) = self.yield_until.filter(|end| Instant::now() < *end) else {
            return Ok(None);
        };
        self.requeue_by(end);
        let last_message = status::find_condition(&self.status, READY)["message"].as_str();
        Err(Problem::new(Reason::Conflict, last_message.unwrap_or_default()))
    }

    /// Seals a new proof if its content has changed. The content is the computed patch, or empty
    /// for an entry without sources and for a patch that is too large.
    fn seal_proof(&mut self, context: &Context<'_>, desired: &DesiredState) {
        let patch = has_sources(context.entry).then(|| desired.body().to_string().into_bytes());
        let content = patch.filter(|patch| patch.len() <= MAX_PROOF_BYTES).unwrap_or_default();
        if self.proof.as_ref().is_none_or(|proof| proof.content != content) {
            let subject = context.stored.proof_subject(context.entry);
            let sealed = context.shared.key.seal(&subject, &content);
            self.proof = sealed.map(|sealed| Proof { sealed, content });
        }
    }

    /// Ends prevention and gives up the claim, because the account has lost its access.
    fn revoke_proof(&mut self) {
        self.may_write = false;
        self.proof = None;
        self.claim = None;
    }

    /// Schedules the next reconcile for `time` at the latest.
    fn requeue_by(&mut self, time: Instant) {
        self.requeue_at = Some(self.requeue_at.map_or(time, |scheduled| scheduled.min(time)));
    }
}

impl Context<'_> {
    fn claim(&self, location: &Location, desired: &Arc<DesiredState>) -> ClaimGuard {
        let claim = Claim {
            precedence: Precedence {
                lock_created: self.stored.created,
                lock_name: self.stored.display_name(),
                entry_index: self.index,
            },
            desired: desired.clone(),
            reads_secret: self.entry.reads_secret(),
            changed: self.changed.clone(),
        };
        self.shared.claims.insert(location.key(), claim)
    }

    /// Names `paths` for a message, unless the entry's patch is computed from a Secret.
    fn describe_fields(&self, paths: &[String]) -> String {
        if self.entry.reads_secret() { SECRET_FIELDS.to_owned() } else { list_fields(paths) }
    }

    async fn publish_event(&self, event_type: EventType, reason: &str, message: &str) {
        let message = format!("{}: {message}", describe_entry(self.entry));
        events::publish(&self.shared.client, self.stored, event_type, reason, &message).await;
    }
}
