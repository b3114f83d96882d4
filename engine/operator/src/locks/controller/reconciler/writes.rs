//! A keeper's writes. Each is paced, and rests on a fresh read, since a watch may be behind.

use std::sync::Arc;

use celgate::lock::Demand;
use serde_json::Value;
use tokio::time::Instant;

use super::{Keeper, Round, problem};
use crate::locks::controller::events::{last_writer, name_fields};
use crate::locks::controller::impersonation::{Account, OVERTAKEN, REJECTED};
use crate::locks::controller::lock_state::MANAGER;
use crate::locks::location::{MISSING_PERMISSIONS, Place};
use crate::policies::compiler::Problem;

/// For when another writer comes between the read and the write.
const TRIES: usize = 5;
const LONGEST_MANAGER: usize = 128;

impl Keeper {
    /// Gives the object that then exists.
    pub(super) async fn create(
        &mut self,
        round: &Round<'_>,
        account: &Account,
        place: &Place,
        demand: &Demand,
    ) -> Result<Arc<Value>, Problem> {
        self.await_retry()?;
        if let Some(object) = self.settle(round, account.get(place).await)? {
            return Ok(Arc::new(object));
        }
        self.await_truce()?;
        let made = match account.create(place, demand.body()).await {
            Err(overtaken) if overtaken.reason == OVERTAKEN => {
                let found = account.get(place).await.and_then(|it| it.ok_or(overtaken));
                return self.settle(round, found).map(Arc::new);
            }
            made => self.settle(round, made)?,
        };
        self.done(round, "Created", "it was missing").await;
        Ok(Arc::new(made))
    }

    pub(super) async fn prove(
        &mut self,
        round: &Round<'_>,
        account: &Account,
        place: &Place,
    ) -> Result<(), Problem> {
        if !self.is_proven {
            self.await_retry()?;
            self.settle(round, account.show_may_write(place).await)?;
            self.is_proven = true;
        }
        Ok(())
    }

    pub(super) async fn repair(
        &mut self,
        round: &Round<'_>,
        account: &Account,
        place: &Place,
        demand: &Demand,
        seen: &Value,
    ) -> Result<(), Problem> {
        let drifted = demand.drifted(seen);
        if drifted.is_empty() {
            self.pace.observe(false, Instant::now());
            return Ok(());
        } else if !round.lock.repairs() {
            let fields = name_fields(&drifted, round.hold.reads_secret());
            return Err(problem("Drifted", format!("it differs at {fields}, and is not repaired")));
        }
        self.await_retry()?;
        let mut outcome = Ok(());
        for _ in 0..TRIES {
            let Some(object) = self.settle(round, account.get(place).await)? else { return Ok(()) };
            let drifted = demand.drifted(&object);
            if drifted.is_empty() {
                return Ok(());
            }
            self.opponent = last_writer(&object).or(self.opponent.take());
            self.await_truce()?;
            outcome = write(round, account, place, demand, &object).await;
            match &outcome {
                Ok(()) => {
                    let fields = name_fields(&drifted, round.hold.reads_secret());
                    self.done(round, "Repaired", &format!("set {fields}")).await;
                    return Ok(());
                }
                Err(Problem { reason: OVERTAKEN, .. }) => {}
                Err(Problem { reason: MISSING_PERMISSIONS, .. }) => {
                    self.disprove();
                    break;
                }
                Err(_) => break,
            }
        }
        self.settle(round, outcome)
    }

    /// The problem of a fight, while there is one.
    pub(super) fn contest(&mut self) -> Option<Problem> {
        self.run_again(self.pace.truce_end()?);
        let who = self.opponent.as_ref().map_or(String::new(), |it| format!(", last '{it}',"));
        let message = format!("another writer{who} keeps undoing it, so repairs are slowed");
        Some(problem("Contested", message))
    }

    fn await_truce(&mut self) -> Result<(), Problem> {
        self.pace.observe(true, Instant::now());
        let must_wait = self.pace.truce_end().is_some_and(|end| Instant::now() < end);
        must_wait.then(|| self.contest()).flatten().map_or(Ok(()), Err)
    }

    fn await_retry(&mut self) -> Result<(), Problem> {
        let due = self.pace.retry_time().filter(|due| Instant::now() < *due);
        let Some((due, failure)) = due.zip(self.failure.clone()) else { return Ok(()) };
        self.run_again(due);
        Err(failure)
    }

    /// Remembers a failure, without the words that could show a Secret.
    fn settle<T>(&mut self, round: &Round<'_>, outcome: Result<T, Problem>) -> Result<T, Problem> {
        outcome.map_err(|mut failure| {
            if failure.reason == REJECTED
                && (round.hold.reads_secret() || round.hold.target().is_secret())
            {
                failure.message =
                    "the API server refuses it, in words that could show a Secret".into();
            }
            self.pace.failed(Instant::now());
            self.run_again(self.pace.retry_time().unwrap_or_else(Instant::now));
            self.failure.insert(failure).clone()
        })
    }

    async fn done(&mut self, round: &Round<'_>, reason: &str, message: &str) {
        self.pace.repaired(Instant::now());
        self.failure = None;
        round.term.repairs.inc();
        round.tell("Normal", reason, message).await;
    }
}

/// Tries each way to repair `object`, until one is not rejected. Fails with the first rejection.
async fn write(
    round: &Round<'_>,
    account: &Account,
    place: &Place,
    demand: &Demand,
    object: &Value,
) -> Result<(), Problem> {
    // One manager's apply removes what it applied before, so each patch has its own.
    let applier = format!("{MANAGER}/{}/{}", round.stored.uid, round.hold.id().unwrap_or_default());
    let applier =
        String::from_iter(applier.chars().filter(char::is_ascii_graphic).take(LONGEST_MANAGER));
    let mut rejection = None;
    for repair in demand.repairs(object).map_err(|cause| problem("PatchFailed", cause))? {
        let left = match account.repair(place, object, repair, &applier).await {
            Ok(repaired) => demand.drifted(&repaired),
            Err(failure) if failure.reason == REJECTED => {
                rejection.get_or_insert(failure);
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let not_kept = || {
            let fields = name_fields(&left, round.hold.reads_secret());
            problem("NotKept", format!("the API server takes the repair, but changes {fields}"))
        };
        return if left.is_empty() { Ok(()) } else { Err(not_kept()) };
    }
    rejection.map_or(Ok(()), Err)
}
