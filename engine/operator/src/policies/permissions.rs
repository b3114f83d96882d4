//! Checks whether RBAC lets celgate make the lookups that a document needs, for its status.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use celgate::{Named, Need};

use crate::client::{ApiError, authorization, resources};
use crate::conditions::{Problem, Reason};
use crate::lookups::cache::ClusterCache;

const AGGREGATION_LABEL: &str = "celgate.dev/aggregate-to-lookups";
/// How long a granted permission is cached.
const ALLOWED_TTL: Duration = Duration::from_secs(30);
/// A missing permission is cached only briefly, since whoever grants it is waiting for `Ready`.
const DENIED_TTL: Duration = Duration::from_secs(1);

pub(crate) struct PermissionChecker {
    cache: Arc<ClusterCache>,
    /// Each need's problem, if any, and when that result expires. The key is the need's `Debug`
    /// text.
    results: HashMap<String, (Option<Problem>, Instant)>,
}

impl PermissionChecker {
    pub(crate) fn new(cache: Arc<ClusterCache>) -> Self {
        PermissionChecker { cache, results: HashMap::new() }
    }

    /// Returns what keeps celgate from making the lookups in `needs`, if anything does. Fails if
    /// the API server cannot say.
    pub(crate) async fn check(&mut self, needs: &[Need]) -> Result<Option<Problem>, ApiError> {
        self.results.retain(|_, (_, expiry)| Instant::now() < *expiry);
        let mut problems: Vec<Problem> = Vec::new();
        for need in needs {
            let key = format!("{need:?}");
            if !self.results.contains_key(&key) {
                let problem = self.check_one(need).await?;
                let expiry =
                    Instant::now() + if problem.is_some() { DENIED_TTL } else { ALLOWED_TTL };
                self.results.insert(key.clone(), (problem, expiry));
            }
            let problem = self.results.get(&key).and_then(|(problem, _)| problem.clone());
            problems.extend(problem.filter(|problem| !problems.contains(problem)));
        }
        Ok(Problem::join(problems))
    }

    /// Only the lookup's own verb is required, since celgate can ask the API server each time. If
    /// that verb is missing, the message also names the missing verbs for a watch, so that one RBAC
    /// change grants them all.
    async fn check_one(&self, need: &Need) -> Result<Option<Problem>, ApiError> {
        let Some(found) = self.cache.discovery.find(&need.api_version, &need.resource).await?
        else {
            let (Named::Plural(name) | Named::Kind(name)) = &need.resource;
            let message = format!("the cluster serves no {name} in {}", need.api_version);
            return Ok(Some(Problem { reason: Reason::UnknownResource, message }));
        };
        let verbs = if need.verb == "create" { &["create"][..] } else { &["get", "list", "watch"] };
        for scope in self.cache.scopes(&found, need.namespace.as_ref()) {
            let is_allowed = |verb| {
                authorization::is_self_allowed(&self.cache.client, verb, &found.resource, &scope)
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
            let in_namespace =
                if scope.is_empty() { String::new() } else { format!(" in {scope}") };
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
}
