//! The leader's loop for locks. It gets the locked objects into the webhook configuration, and then
//! writes each lock's `Preventing` condition.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use celgate::internal::lock::{Lock, LockEntry, Reference};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::webhooks::LockedObject;
use super::{LoadedLock, LockSet, LockWatcher};
use crate::client::{ApiError, authorization};
use crate::conditions::{Problem, Reason};
use crate::locks::location::Location;
use crate::locks::stored::describe_entry;
use crate::locks::{PLURAL, status};
use crate::logging::LastError;
use crate::lookups::cache::ClusterCache;
use crate::policies::kinds::CELGATE_GROUP;
use crate::registration::Registration;

const PREVENTING: &str = "Preventing";
const FIELD_MANAGER: &str = "celgate-webhook";

const RESYNC_INTERVAL: Duration = Duration::from_secs(2);
/// How long a target counts as lockable. No denial rests on this cached result, since the engine
/// checks the permission again.
const LOCKABLE_TTL: Duration = Duration::from_secs(60);
/// A refusal is cached only briefly, since whoever grants the permission is waiting for the result.
const UNLOCKABLE_TTL: Duration = Duration::from_secs(3);
/// An unavailable API is checked rarely, since each check can cost a [`DISCOVERY_TIMEOUT`].
const UNAVAILABLE_TTL: Duration = Duration::from_secs(30);
/// A lock on an aggregated API that hangs must not delay the other locks.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a pass over the locks did not complete.
#[derive(Debug, thiserror::Error)]
enum SyncError {
    #[error(transparent)]
    AccessReview(ApiError),
    #[error("{lock}: {source}")]
    WriteStatus { lock: String, source: ApiError },
}

/// Whether the webhook can prevent drift of one target.
#[derive(Clone)]
enum TargetCheck {
    Lockable(Location),
    Unlockable(Problem),
}

pub(crate) struct RegistrationSync {
    locks: LockWatcher,
    cache: Arc<ClusterCache>,
    registration: Arc<Registration>,
    /// Recent checks and when each expires, by the account's user name and the target.
    checks: HashMap<(String, Reference), (TargetCheck, Instant)>,
}

impl RegistrationSync {
    pub(crate) fn new(
        locks: LockWatcher,
        cache: Arc<ClusterCache>,
        registration: Arc<Registration>,
    ) -> Self {
        RegistrationSync { locks, cache, registration, checks: HashMap::new() }
    }

    /// Runs for ever, and does nothing while another replica leads.
    pub(crate) async fn run(mut self, mut leading: watch::Receiver<bool>) {
        while leading.wait_for(|is_leader| *is_leader).await.is_ok() {
            tokio::select! {
                () = self.lead() => {}
                _ = leading.wait_for(|is_leader| !*is_leader) => {}
            }
            self.registration.locks.reset();
        }
    }

    async fn lead(&mut self) {
        let mut last_error = LastError::default();
        loop {
            let locks = self.locks.current.borrow_and_update().clone();
            if let Some(locks) = locks
                && let Some(cause) = last_error.track(&self.sync(&locks).await)
            {
                tracing::error!(cause, "cannot oversee the locks; trying again");
            }
            tokio::select! {
                Ok(()) = self.locks.current.changed() => {}
                () = sleep(RESYNC_INTERVAL) => {}
            }
        }
    }

    async fn sync(&mut self, set: &LockSet) -> Result<(), SyncError> {
        self.checks.retain(|_, (_, expiry)| Instant::now() < *expiry);
        let mut locked = Vec::new();
        let mut problems = Vec::new();
        for lock in &set.locks {
            problems.push(self.collect_targets(lock, &mut locked).await?);
        }
        let registered = self.registration.locks.register(&locked).await;
        let unregistered = registered.err().map(Problem::not_registered);
        let mut outcome = Ok(());
        for (LoadedLock { stored, .. }, problem) in set.locks.iter().zip(problems) {
            let problem = problem.as_ref().or(unregistered.as_ref());
            let desired =
                status::condition(&stored.status, PREVENTING, stored.generation, problem, "");
            if desired != *status::find_condition(&stored.status, PREVENTING) {
                let fields = json!({"conditions": [desired]});
                let written =
                    status::apply(&self.cache.client, stored, FIELD_MANAGER, &fields).await;
                let failed =
                    |source| SyncError::WriteStatus { lock: stored.display_name(), source };
                outcome = outcome.and(written.map_err(failed));
            }
        }
        outcome
    }

    /// Adds the lock's protected targets to `locked`, and returns why any other target is not
    /// protected.
    ///
    /// Fails if a permission could not be checked, since leaving that target out would unlock it.
    async fn collect_targets(
        &mut self,
        loaded: &LoadedLock,
        locked: &mut Vec<LockedObject>,
    ) -> Result<Option<Problem>, SyncError> {
        let lock = match &loaded.compiled {
            Ok(compiled) if compiled.lock.prevents() => &compiled.lock,
            Ok(_) => return Ok(Some(Problem::new(Reason::RepairOnly, ""))),
            Err(problem) => return Ok(Some(problem.clone())),
        };
        let mut problems = Vec::new();
        for (entry, enforced) in lock.entries().iter().zip(&loaded.entries) {
            let check = self.check_cached(lock, entry).await.map_err(SyncError::AccessReview)?;
            match (check, enforced) {
                (TargetCheck::Lockable(location), Ok(enforced)) => locked.push(LockedObject {
                    user: lock.user(),
                    subresources: enforced.subresources(),
                    prevents_deletion: entry.id().is_none() && !location.is_namespace(),
                    location,
                }),
                (TargetCheck::Unlockable(problem), _) => {
                    problems.push(problem.about(&describe_entry(entry)))
                }
                (_, Err(problem)) => problems.push(problem.clone().about(&describe_entry(entry))),
            }
        }
        Ok(Problem::join(problems))
    }

    async fn check_cached(
        &mut self,
        lock: &Lock,
        entry: &LockEntry,
    ) -> Result<TargetCheck, ApiError> {
        let key = (lock.user(), entry.target().clone());
        if let Some((check, _)) = self.checks.get(&key) {
            return Ok(check.clone());
        }
        let check = self.check(&key.0, &key.1).await?;
        let ttl = match &check {
            TargetCheck::Lockable(_) => LOCKABLE_TTL,
            TargetCheck::Unlockable(Problem { reason: Reason::Unavailable, .. }) => UNAVAILABLE_TTL,
            TargetCheck::Unlockable(_) => UNLOCKABLE_TTL,
        };
        self.checks.insert(key, (check.clone(), Instant::now() + ttl));
        Ok(check)
    }

    async fn check(&self, user: &str, target: &Reference) -> Result<TargetCheck, ApiError> {
        let resolved =
            timeout(DISCOVERY_TIMEOUT, Location::resolve(&self.cache.discovery, target)).await;
        let resolved =
            resolved.unwrap_or_else(|_| Err(Problem::unavailable("its API does not answer")));
        Ok(match resolved {
            Ok(location) if !self.reaches_webhook(&location) => {
                let message = "requests for it are never sent to the webhook";
                TargetCheck::Unlockable(Problem::new(Reason::NotJudged, message))
            }
            Ok(location) if !self.may_patch(user, &location).await? => {
                TargetCheck::Unlockable(location.missing_permissions(user, "patch"))
            }
            Ok(location) => TargetCheck::Lockable(location),
            Err(problem) => TargetCheck::Unlockable(problem),
        })
    }

    /// Whether requests for the object can be sent to the webhook. Kubernetes exempts its admission
    /// configuration from webhooks. celgate exempts ResourceLocks, so that a lock can always be
    /// removed.
    fn reaches_webhook(&self, location: &Location) -> bool {
        let resource = &location.resource;
        let is_lock = resource.group == CELGATE_GROUP && resource.plural == PLURAL;
        resource.group != "admissionregistration.k8s.io"
            && !is_lock
            && self.registration.covers_namespace(location.enclosing_namespace())
    }

    /// `user` is a ServiceAccount's user name. An access review does not infer groups, so the
    /// account's groups are spelled out.
    async fn may_patch(&self, user: &str, location: &Location) -> Result<bool, ApiError> {
        let prefix = user.rsplit_once(':').map_or("", |(prefix, _)| prefix);
        let namespace_group = prefix.replace("system:serviceaccount:", "system:serviceaccounts:");
        let groups = ["system:serviceaccounts", &namespace_group, "system:authenticated"];
        let attributes = location.resource_attributes("patch");
        let spec = json!({"user": user, "groups": groups, "resourceAttributes": attributes});
        Ok(authorization::subject_access_review(&self.cache.client, spec).await?.allowed)
    }
}
