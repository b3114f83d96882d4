//! What the elected replica does for locks: it has their objects registered, and then writes each
//! `Preventing` condition.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use celgate::lock::{Hold, Lock, Reference};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::webhooks::Locked;
use super::{Guard, InForce, Standing};
use crate::client::authorization;
use crate::locks::location::{Place, UNAVAILABLE, unavailable};
use crate::locks::stored::title_of;
use crate::locks::{PLURAL, status};
use crate::lookups::cache::LiveState;
use crate::policies::compiler::Problem;
use crate::policies::documents::OWN_GROUP;
use crate::registration::Registration;

const CONDITION: &str = "Preventing";
const MANAGER: &str = "celgate-webhook";

const ROUND_PERIOD: Duration = Duration::from_secs(2);
/// How long an answer is kept. A denial never rests on one, since the engine asks afresh.
const KEEP_GOOD: Duration = Duration::from_secs(60);
const KEEP_BAD: Duration = Duration::from_secs(3);
const KEEP_SILENCE: Duration = Duration::from_secs(30);
/// One lock on an extension that hangs must not hold up the others.
const LONGEST_DISCOVERY: Duration = Duration::from_secs(5);

pub(crate) struct Overseer {
    guard: Guard,
    state: Arc<LiveState>,
    registration: Arc<Registration>,
    /// By the account and the target: where that is, unless it cannot be locked, and until when.
    answers: HashMap<(String, Reference), (Result<Place, Problem>, Instant)>,
}

impl Overseer {
    pub(crate) fn new(
        guard: Guard,
        state: Arc<LiveState>,
        registration: Arc<Registration>,
    ) -> Self {
        Overseer { guard, state, registration, answers: HashMap::new() }
    }

    /// Runs for ever, and does nothing while another replica leads.
    pub(crate) async fn run(mut self, mut leading: watch::Receiver<bool>) {
        while leading.wait_for(|leads| *leads).await.is_ok() {
            tokio::select! {
                () = self.lead() => {}
                _ = leading.wait_for(|leads| !*leads) => {}
            }
            self.registration.locks.forget();
        }
    }

    async fn lead(&mut self) {
        let mut logged = None;
        loop {
            let in_force = self.guard.0.borrow_and_update().clone();
            if let Some(in_force) = in_force {
                let cause = self.round(&in_force).await.err();
                if cause.is_some() && cause != logged {
                    tracing::error!(cause, "cannot oversee the locks; trying again");
                }
                logged = cause;
            }
            tokio::select! {
                Ok(()) = self.guard.0.changed() => {}
                () = sleep(ROUND_PERIOD) => {}
            }
        }
    }

    async fn round(&mut self, in_force: &InForce) -> Result<(), String> {
        self.answers.retain(|_, (_, until)| Instant::now() < *until);
        let (mut locked, mut problems) = (Vec::new(), Vec::new());
        for standing in &in_force.locks {
            problems.push(self.survey(standing, &mut locked).await?);
        }
        let unregistered = self.registration.locks.register(&locked).await.err().map(|cause| {
            let message = format!("the webhook configuration could not be written: {cause}");
            Problem { reason: "NotRegistered", message }
        });
        let mut outcome = Ok(());
        for (Standing { stored, .. }, problem) in in_force.locks.iter().zip(problems) {
            let problem = problem.as_ref().or(unregistered.as_ref());
            let wanted = status::next(&stored.status, CONDITION, stored.generation, problem, "");
            if wanted != *status::find(&stored.status, CONDITION) {
                let status = json!({"conditions": [wanted]});
                let written = status::apply(&self.state.client, stored, MANAGER, &status).await;
                outcome = outcome.and(written.map_err(|it| format!("{}: {it}", stored.title())));
            }
        }
        outcome
    }

    /// Adds what a lock prevents drift of, and says why that is not all. Fails if there was no
    /// telling, since to leave an object out would unlock it.
    async fn survey(
        &mut self,
        standing: &Standing,
        locked: &mut Vec<Locked>,
    ) -> Result<Option<Problem>, String> {
        let lock = match &standing.compiled {
            Ok((lock, _)) if lock.prevents() => lock,
            Ok(_) => return Ok(Some(Problem { reason: "RepairOnly", message: String::new() })),
            Err(problem) => return Ok(Some(problem.clone())),
        };
        let mut problems = Vec::new();
        for (hold, admitted) in lock.holds().iter().zip(&standing.holds) {
            match (self.place(lock, hold).await?, admitted) {
                (Ok(place), Ok(admitted)) => locked.push(Locked {
                    user: lock.user(),
                    subresources: admitted.subresources(),
                    is_kept_from_deletion: hold.id().is_none() && !place.is_namespace(),
                    place,
                }),
                (Err(problem), _) => problems.push((title_of(hold), problem)),
                (_, Err(problem)) => problems.push((title_of(hold), problem.clone())),
            }
        }
        Ok(status::join(problems))
    }

    async fn place(&mut self, lock: &Lock, hold: &Hold) -> Result<Result<Place, Problem>, String> {
        let key = (lock.user(), hold.target().clone());
        if let Some((answer, _)) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        let found = timeout(LONGEST_DISCOVERY, Place::find(&self.state.discovery, &key.1)).await;
        let answer =
            match found.unwrap_or_else(|_| Err(unavailable("its API does not answer".into()))) {
                Ok(place) if !self.is_sent(&place) => Err(Problem {
                    reason: "NotJudged",
                    message: "requests for it are never sent to the webhook".to_owned(),
                }),
                Ok(place) if !self.may_patch(&key.0, &place).await? => {
                    Err(place.lacking(&key.0, "patch"))
                }
                found => found,
            };
        let kept = match &answer {
            Ok(_) => KEEP_GOOD,
            Err(Problem { reason: UNAVAILABLE, .. }) => KEEP_SILENCE,
            Err(_) => KEEP_BAD,
        };
        self.answers.insert(key, (answer.clone(), Instant::now() + kept));
        Ok(answer)
    }

    /// Kubernetes sends no webhook its own configuration, and a lock must always be removable.
    fn is_sent(&self, place: &Place) -> bool {
        let (group, plural) = (place.resource.group.as_str(), place.resource.plural.as_str());
        group != "admissionregistration.k8s.io"
            && (group, plural) != (OWN_GROUP, PLURAL)
            && self.registration.judges(place.enclosing_namespace())
    }

    async fn may_patch(&self, user: &str, place: &Place) -> Result<bool, String> {
        let own = user.rsplit_once(':').map_or("", |(start, _)| start);
        let own = own.replace("system:serviceaccount:", "system:serviceaccounts:");
        let groups = ["system:serviceaccounts", &own, "system:authenticated"];
        let spec = json!({"user": user, "groups": groups, "resourceAttributes": place.attributes("patch")});
        Ok(authorization::review(&self.state.client, "SubjectAccessReview", spec).await?.allowed)
    }
}
