//! Checks whether RBAC lets celgate make the lookups that a document needs, for its status.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use celgate::{Named, Need};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::client::{ApiError, authorization, promptly, resources};
use crate::conditions::{Problem, Reason};
use crate::lookups::cache::ClusterCache;

const AGGREGATION_LABEL: &str = "celgate.dev/aggregate-to-lookups";
/// How long a granted permission is cached.
const ALLOWED_TTL: Duration = Duration::from_secs(30);
/// A missing permission is cached only briefly, since whoever grants it is waiting for `Ready`.
const DENIED_TTL: Duration = Duration::from_secs(1);
/// How long a pass over the statuses waits for new checks. The documents that need a slower one are
/// left for a later pass.
const MAX_WAIT: Duration = Duration::from_millis(500);
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// What keeps celgate from making a lookup, if anything does. An error if the API server cannot say.
type Outcome = Result<Option<Problem>, ApiError>;

/// Runs each check as a task of its own, so that a broken APIService delays only the documents that
/// look into it.
pub(crate) struct PermissionChecker {
    cache: Arc<ClusterCache>,
    /// By the need's `Debug` text.
    checks: HashMap<String, Check>,
}

#[derive(Default)]
struct Check {
    /// The last outcome, and when it is due to be checked again.
    last: Option<(Outcome, Instant)>,
    running: Option<AbortOnDropHandle<Outcome>>,
}

impl PermissionChecker {
    pub(crate) fn new(cache: Arc<ClusterCache>) -> Self {
        PermissionChecker { cache, checks: HashMap::new() }
    }

    /// Brings the checks of `needs` up to date as far as that is quick, and forgets all others.
    pub(crate) async fn refresh(&mut self, needs: &[&Need]) {
        let needs =
            HashMap::<_, _>::from_iter(needs.iter().map(|need| (format!("{need:?}"), *need)));
        self.checks.retain(|key, _| needs.contains_key(key));
        let started = Instant::now();
        let mut deadline = started;
        for (key, need) in needs {
            let check = self.checks.entry(key).or_default();
            if check.running.is_none() && check.last.as_ref().is_none_or(|(_, due)| *due <= started)
            {
                let task = tokio::spawn(check_one(self.cache.clone(), need.clone()));
                check.running = Some(AbortOnDropHandle::new(task));
                deadline = started + MAX_WAIT;
            }
        }
        for check in self.checks.values_mut() {
            let Some(task) = &mut check.running else { continue };
            let Ok(ended) = timeout_at(deadline, task).await else { continue };
            check.running = None;
            check.last = ended.ok().map(|outcome| {
                let ttl = if outcome == Ok(None) { ALLOWED_TTL } else { DENIED_TTL };
                (outcome, Instant::now() + ttl)
            });
        }
    }

    /// The outcome for all of `needs`, or `None` while one of them has none yet.
    pub(crate) fn outcome(&self, needs: &[Need]) -> Option<Outcome> {
        let mut problems: Vec<Problem> = Vec::new();
        for need in needs {
            match &self.checks.get(&format!("{need:?}"))?.last.as_ref()?.0 {
                Ok(problem) => problems.extend(problem.clone().filter(|it| !problems.contains(it))),
                Err(error) => return Some(Err(error.clone())),
            }
        }
        Some(Ok(Problem::join(problems)))
    }
}

/// Only the lookup's own verb is required, since celgate can ask the API server each time. If
/// that verb is missing, the message also names the missing verbs for a watch, so that one RBAC
/// change grants them all.
pub(crate) async fn check_one(cache: Arc<ClusterCache>, need: Need) -> Outcome {
    let (Named::Plural(name) | Named::Kind(name)) = &need.resource;
    let found =
        timeout(DISCOVERY_TIMEOUT, cache.discovery.find(&need.api_version, &need.resource)).await;
    let found = match found.unwrap_or(Err(ApiError::Timeout(DISCOVERY_TIMEOUT))) {
        Ok(Some(found)) => found,
        Ok(None) => {
            let message = format!("the cluster serves no {name} in {}", need.api_version);
            return Ok(Some(Problem { reason: Reason::UnknownResource, message }));
        }
        Err(error) => return Ok(Some(Problem::unavailable(error).about(&need.api_version))),
    };
    let verbs = if need.verb == "create" { &["create"][..] } else { &["get", "list", "watch"] };
    for scope in cache.scopes(&found, need.namespace.as_ref()) {
        let is_allowed = |verb| {
            promptly(authorization::is_self_allowed(&cache.client, verb, &found.resource, &scope))
        };
        if is_allowed(need.verb).await? {
            continue;
        }
        let mut missing = Vec::new();
        for &verb in verbs {
            if verb == need.verb || !is_allowed(verb).await? {
                missing.push(verb);
            }
        }
        let in_namespace = if scope.is_empty() { String::new() } else { format!(" in {scope}") };
        let message = format!(
            "celgate may not {} {}{in_namespace}: grant that in a ClusterRole with the label \
                 {AGGREGATION_LABEL}: \"true\"",
            missing.join(", "),
            resources::qualified_name(&found.resource),
        );
        return Ok(Some(Problem { reason: Reason::MissingPermissions, message }));
    }
    Ok(None)
}
