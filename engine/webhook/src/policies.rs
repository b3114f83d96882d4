//! One whole set of policies and state, and what is logged of its decisions.

use std::path::PathBuf;
use std::sync::{Arc, Once};

use celgate::{Cluster, Decision, Diagnostic, Engine, Outcome};

use super::metrics::Metrics;
use super::reload::{FileReloader, Reloadable};
use super::validate::{Endpoint, RequestError};
use super::{Config, ServeError};
use celgate_journal::Journal;

/// Swapped as one, so that no request sees new policies with old state.
struct Policies {
    engine: Engine,
    cluster: Box<dyn Cluster>,
    judge: Reviewer,
}

/// Puts reviews to an engine, and logs, counts and records its decisions.
pub struct Reviewer {
    metrics: Arc<Metrics>,
    journal: Option<Journal>,
    first_assumption: Once,
}

/// The answer to an AdmissionReview.
pub struct ReviewResponse {
    /// The verdict, for the metrics.
    pub allowed: bool,
    /// The AdmissionReview to send back.
    pub body: String,
}

/// Gives `/validate`, answered by whatever has last loaded.
pub(super) fn keep_loaded<C: Cluster + 'static>(
    config: &Config,
    reloader: &mut FileReloader,
    metrics: Arc<Metrics>,
    watched: Vec<PathBuf>,
    mut load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
) -> Result<Endpoint, ServeError> {
    let config = config.clone();
    let load = move |in_force: Option<&Policies>| {
        let (engine, cluster) = load(in_force.map(|policies| &policies.engine))?;
        let judge = Reviewer::new(metrics.clone(), &config);
        Ok(Policies { engine, cluster: Box::new(cluster), judge })
    };
    let in_force = reloader.load_and_watch(watched, Box::new(load))?;
    Ok(Endpoint::non_blocking("/validate", move |body| {
        let policies = in_force.load_full();
        policies.judge.review(&policies.engine, &*policies.cluster, body)
    }))
}

impl Reviewer {
    /// Creates a reviewer that records to `config.journal`, if there is one.
    pub fn new(metrics: Arc<Metrics>, config: &Config) -> Self {
        Reviewer { metrics, journal: config.journal.clone(), first_assumption: Once::new() }
    }

    /// Evaluates the AdmissionReview in `body`.
    pub fn review(
        &self,
        engine: &Engine,
        cluster: &dyn Cluster,
        body: &[u8],
    ) -> Result<ReviewResponse, RequestError> {
        let decision = match &self.journal {
            Some(journal) => journal.review(engine, body, cluster)?,
            None => engine.review(body, cluster)?,
        };
        log(&decision);
        self.metrics.count_results(&decision);
        // A guess can let a request through unjudged, and allowed requests are not logged.
        if let Some(assumed) = decision.assumptions().first() {
            self.first_assumption.call_once(|| {
                tracing::warn!(assumed, "a verdict rests on a guess; only the first is warned of");
            });
        }
        Ok(ReviewResponse { allowed: decision.allowed(), body: decision.to_admission_review() })
    }
}

impl Reloadable for Policies {
    const SOURCE: &'static str = "policies";

    fn on_loaded(&self) {
        self.judge.metrics.set_active_policies(self.engine.policy_names());
        for warning in self.engine.warnings() {
            tracing::warn!(problem = warning.to_string(), "policy warning");
        }
        tracing::info!(count = self.engine.policy_names().count(), "policies loaded");
    }
}

/// Names the request and the policies. Messages are left out, since a rule can build one from any
/// part of an object. Every field is a string, which subscribers escape, unlike a `Display` value.
fn log(decision: &Decision<'_>) {
    let (subject, assumed) = (decision.subject(), decision.assumptions());
    macro_rules! log_with {
        ($level:ident, $verdict:literal) => {
            tracing::$level!(
                uid = subject.uid,
                operation = subject.operation.as_str(),
                kind = subject.kind,
                namespace = subject.namespace,
                name = subject.name,
                user = subject.user,
                failed = policies_with(decision, Outcome::Fail),
                erred = policies_with(decision, Outcome::Error),
                assumed = (!assumed.is_empty()).then(|| assumed.join("; ")),
                $verdict
            )
        };
    }
    if decision.allowed() { log_with!(debug, "allowed") } else { log_with!(info, "denied") }
}

fn policies_with(decision: &Decision<'_>, outcome: Outcome) -> Option<String> {
    let results = decision.results().iter().filter(|result| result.outcome() == outcome);
    let mut names: Vec<&str> = results.map(|result| result.policy()).collect();
    names.dedup();
    (!names.is_empty()).then(|| names.join(" "))
}
