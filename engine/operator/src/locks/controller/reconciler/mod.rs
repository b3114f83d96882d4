//! Keeps one resource or patch.
//!
//! ```text
//! see the target and the sources -> demand -> create if missing -> prove the right to write
//!                                -> yield to an older rival, or seal -> repair
//! ```

mod writes;

use std::sync::Arc;
use std::time::Duration;

use celgate::lock::{Demand, Hold, Lock, Reference};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::block_in_place;
use tokio::time::Instant;

use super::Term;
use super::backoff::Pace;
use super::claims::{Claim, Stake};
use super::events::{self, name_fields};
use super::lock_state::{POLL, READY};
use super::reader::{Seen, View};
use crate::locks::location::{MISSING_PERMISSIONS, Place, UNAVAILABLE};
use crate::locks::status;
use crate::locks::stored::{StoredLock, is_computed, title_of};
use crate::policies::compiler::Problem;

const CONFLICT: &str = "Conflict";
const MOST_SEALED_BYTES: usize = 128 << 10;
/// How long one that has yielded waits for its rival to be back, as after a restart or an edit.
const RIVAL_WAIT: Duration = Duration::from_secs(3);

/// What one round is about.
pub(super) struct Round<'a> {
    pub(super) term: &'a Term,
    pub(super) stored: &'a StoredLock,
    pub(super) lock: &'a Lock,
    pub(super) hold: &'a Hold,
    pub(super) index: usize,
    pub(super) changed: &'a Arc<Notify>,
}

#[derive(Default)]
pub(super) struct Keeper {
    /// Its entry in the status, as last made.
    entry: Value,
    is_cluster_scoped: bool,
    is_proven: bool,
    /// Sealed, and its content.
    proof: Option<(String, Vec<u8>)>,
    demand: Option<Arc<Demand>>,
    stake: Option<Stake>,
    pace: Pace,
    /// Why the last write failed. It stands until the next is due.
    failure: Option<Problem>,
    /// The manager whose change was undone last.
    opponent: Option<String>,
    has_yielded: bool,
    yields_until: Option<Instant>,
    again: Option<Instant>,
}

impl Keeper {
    /// Takes up where the status says that an earlier leader left off.
    pub(super) fn resume(term: &Term, stored: &StoredLock, hold: &Hold) -> Keeper {
        let entry = stored.entry(hold).clone();
        let proof = entry["proof"].as_str().and_then(|sealed| {
            Some((sealed.to_owned(), term.key.open(&stored.subject(hold), sealed)?))
        });
        let ready = status::find(&entry, READY);
        let has_yielded = proof.is_none()
            && ready["reason"] == CONFLICT
            && ready["observedGeneration"] == stored.generation;
        Keeper { entry, is_proven: proof.is_some(), proof, has_yielded, ..Keeper::default() }
    }

    pub(super) async fn keep(&mut self, round: &Round<'_>, view: &mut View) -> Option<Problem> {
        self.again = None;
        self.try_to_keep(round, view).await.err()
    }

    /// For when it cannot even look. If the account `is_refused`, it stops preventing too.
    pub(super) fn stand_by(&mut self, problem: Problem, is_refused: bool) -> Option<Problem> {
        self.again = Some(Instant::now() + POLL);
        if is_refused {
            self.disprove();
        }
        Some(problem)
    }

    /// When to run again, if no watch will say.
    pub(super) fn again(&self) -> Option<Instant> {
        self.again
    }

    /// Gives its entry in the status, and tells of a new problem with an Event.
    pub(super) async fn report(&mut self, round: &Round<'_>, problem: Option<&Problem>) -> Value {
        let earlier = &status::find(&self.entry, READY)["reason"];
        if let Some(new) = problem.filter(|it| it.reason != UNAVAILABLE && *earlier != it.reason) {
            round.tell("Warning", new.reason, &new.message).await;
        }
        let Reference { api_version, kind, namespace, name } = round.hold.target();
        let ready = status::next(&self.entry, READY, round.stored.generation, problem, "");
        self.entry =
            json!({"apiVersion": api_version, "kind": kind, "name": name, "conditions": [ready]});
        for (key, value) in [
            ("id", round.hold.id()),
            ("namespace", Some(namespace.as_str()).filter(|_| !self.is_cluster_scoped)),
            ("proof", self.proof.as_ref().map(|(sealed, _)| sealed.as_str())),
        ] {
            value.into_iter().for_each(|value| self.entry[key] = value.into());
        }
        self.entry.clone()
    }

    async fn try_to_keep(&mut self, round: &Round<'_>, view: &mut View) -> Result<(), Problem> {
        let target = self.see(view, round.hold.target()).await.inspect_err(|problem| {
            if problem.reason == MISSING_PERMISSIONS {
                self.disprove();
            }
        })?;
        let Seen { place, object, mut unwatchable, .. } = target;
        self.is_cluster_scoped = place.namespace.is_empty();
        let demand = self.demand(round, view, &mut unwatchable).await?;
        let object = match object {
            Some(object) => object,
            None if round.hold.id().is_none() => {
                self.create(round, &view.account, &place, &demand).await?
            }
            None => return Err(problem("TargetMissing", "its target does not exist".into())),
        };
        if object["metadata"]["deletionTimestamp"].is_string() {
            return Err(problem("Terminating", "it is being deleted".into()));
        }
        self.prove(round, &view.account, &place).await?;
        let conflict = self.contend(round, &place, &demand, &object)?;
        self.seal(round, &demand);
        self.repair(round, &view.account, &place, &demand, &object).await?;
        conflict.or_else(|| self.contest()).or(unwatchable).map_or(Ok(()), Err)
    }

    async fn see(&mut self, view: &mut View, object: &Reference) -> Result<Seen, Problem> {
        let seen = view.see(object).await;
        if !seen.as_ref().is_ok_and(|seen| seen.is_watched) {
            self.run_again(Instant::now() + POLL);
        }
        seen
    }

    /// While it fails, the last proof stands, so that deleting a source unlocks nothing.
    async fn demand(
        &mut self,
        round: &Round<'_>,
        view: &mut View,
        unwatchable: &mut Option<Problem>,
    ) -> Result<Arc<Demand>, Problem> {
        let mut sources = Vec::new();
        for source in round.hold.sources() {
            let seen = self.see(view, source).await?;
            *unwatchable = unwatchable.take().or(seen.unwatchable);
            let missing =
                || problem("SourceMissing", format!("its source {source} does not exist"));
            let mut object = Arc::unwrap_or_clone(seen.object.ok_or_else(missing)?);
            // A watch leaves them out, and a patch must not depend on which way its source came.
            object["metadata"].as_object_mut().and_then(|it| it.remove("managedFields"));
            sources.push(object);
        }
        let demand = block_in_place(|| round.hold.demand(&Vec::from_iter(&sources)));
        let demand = demand.map_err(|cause| problem("PatchFailed", cause))?;
        // A write that follows a source is no part of a fight, and may succeed where one failed.
        if self.demand.as_ref().is_none_or(|last| last.body() != demand.body()) {
            (self.pace, self.failure, self.demand) = (Pace::default(), None, Some(demand.clone()));
        }
        Ok(self.demand.clone().unwrap_or(demand))
    }

    /// Fails if an older claim disagrees, and gives the problem if only a newer one does.
    fn contend(
        &mut self,
        round: &Round<'_>,
        place: &Place,
        demand: &Arc<Demand>,
        object: &Value,
    ) -> Result<Option<Problem>, Problem> {
        let stake = self.stake.take().filter(|stake| Arc::ptr_eq(&stake.claim.demand, demand));
        let stake = self.stake.insert(stake.unwrap_or_else(|| round.stake(place, demand)));
        for rival in stake.rivals() {
            let mut fields = demand.conflicts(&rival.demand, object);
            if fields.is_empty() {
                fields = rival.demand.conflicts(demand, object);
            }
            if fields.is_empty() {
                continue;
            }
            let fields = name_fields(&fields, stake.claim.is_secret || rival.is_secret);
            let what = format!("ResourceLock {} demands otherwise of {fields}", rival.rank.1);
            if stake.claim.rank < rival.rank {
                return Ok(Some(problem(
                    CONFLICT,
                    format!("{what}; this came first, and is kept"),
                )));
            }
            (self.proof, self.has_yielded) = (None, true);
            return Err(problem(CONFLICT, format!("{what}, and came first; this is not kept")));
        }
        if std::mem::take(&mut self.has_yielded) {
            self.yields_until = Some(Instant::now() + RIVAL_WAIT);
        }
        let Some(end) = self.yields_until.filter(|end| Instant::now() < *end) else {
            return Ok(None);
        };
        self.run_again(end);
        let earlier = status::find(&self.entry, READY)["message"].as_str().unwrap_or_default();
        Err(problem(CONFLICT, earlier.to_owned()))
    }

    fn seal(&mut self, round: &Round<'_>, demand: &Demand) {
        let patch = is_computed(round.hold).then(|| demand.body().to_string().into_bytes());
        let content = patch.filter(|it| it.len() <= MOST_SEALED_BYTES).unwrap_or_default();
        if self.proof.as_ref().is_none_or(|(_, sealed)| *sealed != content) {
            let sealed = round.term.key.seal(&round.stored.subject(round.hold), &content);
            self.proof = sealed.map(|sealed| (sealed, content));
        }
    }

    fn disprove(&mut self) {
        (self.is_proven, self.proof, self.stake) = (false, None, None);
    }

    fn run_again(&mut self, time: Instant) {
        self.again = Some(self.again.map_or(time, |earlier| earlier.min(time)));
    }
}

impl Round<'_> {
    fn stake(&self, place: &Place, demand: &Arc<Demand>) -> Stake {
        let claim = Claim {
            rank: (self.stored.created, self.stored.title(), self.index),
            demand: demand.clone(),
            is_secret: self.hold.reads_secret(),
            changed: self.changed.clone(),
        };
        self.term.claims.stake(place.key(), claim)
    }

    async fn tell(&self, of_type: &str, reason: &str, message: &str) {
        let message = format!("{}: {message}", title_of(self.hold));
        events::publish(&self.term.client, self.stored, of_type, reason, &message).await;
    }
}

fn problem(reason: &'static str, message: String) -> Problem {
    Problem { reason, message }
}
