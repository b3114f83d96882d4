//! Serves `/validate` and `/mutate` from policies that are loaded from files, and reloaded when the files change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use celgate::internal::{Answer, Conversion, Query, Resolver};
use celgate::{Cluster, Diagnostic, DocumentStatus, Engine, LookupError};

use super::endpoint::Endpoint;
use super::metrics::Metrics;
use super::reload::{FileReloader, Reloadable};
use super::reviewer::{ReviewResponse, Reviewer};
use super::{Config, ServeError};

/// Policies and the state that they see. A reload replaces both at once, so that no request sees
/// new policies with old state.
struct PolicySet {
    engine: Engine,
    cluster: Box<dyn Cluster>,
    reviewer: Reviewer,
    metrics: Arc<Metrics>,
}

/// Loads the policies, and returns the endpoints, which always use the latest set.
pub(super) fn load_and_watch<C: Cluster + 'static>(
    config: &Config,
    reloader: &mut FileReloader,
    metrics: Arc<Metrics>,
    watched: Vec<PathBuf>,
    mut load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
) -> Result<Vec<Endpoint>, ServeError> {
    let config = config.clone();
    let load = move |current: Option<&PolicySet>| {
        let (engine, cluster) = load(current.map(|policies| &policies.engine))?;
        current.map_or(Ok(()), |current| require_modules(&current.engine, &engine))?;
        let reviewer = Reviewer::new(metrics.clone(), &config);
        Ok(PolicySet { engine, cluster: Box::new(cluster), reviewer, metrics: metrics.clone() })
    };
    let current = reloader.load_and_watch(watched, Box::new(load))?;
    let for_mutation = current.clone();
    let mutate = Endpoint::non_blocking("/mutate", move |body, deadline| {
        let policies = for_mutation.load_full();
        let cluster = WithDeadline { cluster: &*policies.cluster, deadline };
        let decision = policies.reviewer.mutate(&policies.engine, &cluster, body)?;
        Ok(ReviewResponse::from(&decision))
    });
    let validate = Endpoint::non_blocking("/validate", move |body, deadline| {
        let policies = current.load_full();
        let cluster = WithDeadline { cluster: &*policies.cluster, deadline };
        policies.reviewer.review(&policies.engine, &cluster, body, Conversion::ByCelgate)
    });
    Ok(vec![validate, mutate])
}

/// Fails if `new` lacks a module that `current` runs, so that a mistyped digest does not turn a working
/// rule into an error.
fn require_modules(current: &Engine, new: &Engine) -> Result<(), Vec<Diagnostic>> {
    let is_running = |document: &DocumentStatus| {
        let is_same =
            |it: &&DocumentStatus| (&it.kind, &it.name) == (&document.kind, &document.name);
        current.documents().iter().find(is_same).is_some_and(|it| it.module_failure().is_none())
    };
    let lost =
        new.documents().iter().filter_map(|it| it.module_failure().filter(|_| is_running(it)));
    let lost = Vec::from_iter(lost.cloned());
    if lost.is_empty() { Ok(()) } else { Err(lost) }
}

/// Gives a cluster the request's deadline, so that rules end before the API server gives up.
pub struct WithDeadline<'c> {
    /// Answers the lookups.
    pub cluster: &'c dyn Cluster,
    /// It counts if it is earlier than the cluster's own.
    pub deadline: Instant,
}

impl Resolver for WithDeadline<'_> {
    fn resolve(&self, query: Query<'_>) -> Result<Answer, LookupError> {
        query.ask(self.cluster)
    }

    fn request_deadline(&self) -> Option<Instant> {
        Some(self.cluster.deadline().map_or(self.deadline, |own| own.min(self.deadline)))
    }

    fn current_time(&self) -> SystemTime {
        self.cluster.now()
    }
}

impl Reloadable for PolicySet {
    const SOURCE: &'static str = "policies";

    fn on_loaded(&self) {
        self.metrics.set_active_policies(self.engine.policy_names());
        for warning in self.engine.warnings() {
            tracing::warn!(problem = warning.to_string(), "policy warning");
        }
        tracing::info!(count = self.engine.policy_names().count(), "policies loaded");
    }
}
