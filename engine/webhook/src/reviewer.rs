//! Evaluates an AdmissionReview, and reports the decision to the log, the metrics and the journal.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Once, PoisonError};

use celgate::internal::Conversion;
use celgate::{Cluster, Decision, Engine, Outcome, RuleResult};
use celgate_journal::Journal;
use tracing::Level;

use super::Config;
use super::error::RequestError;
use super::metrics::Metrics;

/// Evaluates AdmissionReviews, and logs, counts and records each decision.
pub struct Reviewer {
    metrics: Arc<Metrics>,
    journal: Option<Journal>,
    first_assumption: Once,
    /// The pairs of a winning and a losing policy that have been logged.
    overrides: Mutex<HashSet<[String; 2]>>,
}

/// The answer to an AdmissionReview.
pub struct ReviewResponse {
    /// The verdict, for the metrics.
    pub allowed: bool,
    /// The AdmissionReview to send back.
    pub body: String,
}

impl Reviewer {
    /// Creates a reviewer that records to `config.journal`, if there is one.
    pub fn new(metrics: Arc<Metrics>, config: &Config) -> Self {
        Reviewer {
            metrics,
            journal: config.journal.clone(),
            first_assumption: Once::new(),
            overrides: Mutex::default(),
        }
    }

    /// Evaluates the AdmissionReview in `body`.
    pub fn review(
        &self,
        engine: &Engine,
        cluster: &dyn Cluster,
        body: &[u8],
        conversion: Conversion<'_>,
    ) -> Result<ReviewResponse, RequestError> {
        self.decide(engine, cluster, body, conversion)
            .map(|decision| ReviewResponse::from(&decision))
    }

    /// [`Reviewer::review`], for a caller that needs the decision itself.
    pub fn decide<'e>(
        &self,
        engine: &'e Engine,
        cluster: &dyn Cluster,
        body: &[u8],
        conversion: Conversion<'_>,
    ) -> Result<Decision<'e>, RequestError> {
        let decision = match &self.journal {
            Some(journal) => journal.review_with(engine, body, conversion, cluster)?,
            None => engine.review_with(body, &[], conversion, cluster)?,
        };
        self.report(&decision);
        Ok(decision)
    }

    /// Runs the mutating policies on the AdmissionReview in `body`.
    pub fn mutate<'e>(
        &self,
        engine: &'e Engine,
        cluster: &dyn Cluster,
        body: &[u8],
    ) -> Result<Decision<'e>, RequestError> {
        let decision = match &self.journal {
            Some(journal) => journal.review_mutating(engine, body, cluster)?,
            None if tracing::enabled!(Level::DEBUG) => engine.review_mutating(body, cluster)?,
            None => engine.review_mutating_briefly(body, cluster)?,
        };
        self.report(&decision);
        self.log_overrides(&decision);
        Ok(decision)
    }

    /// Warns once for each pair of policies. The path is left out of that key, since requests choose it.
    fn log_overrides(&self, decision: &Decision<'_>) {
        for change in decision.changes() {
            let Some(loser) = change.overrides else { continue };
            let mut logged = self.overrides.lock().unwrap_or_else(PoisonError::into_inner);
            if logged.insert([change.policy, loser].map(str::to_owned)) {
                let (winner, field) = (change.policy, &*change.path);
                tracing::warn!(
                    winner,
                    loser,
                    field,
                    "two policies set one field to different values"
                );
            }
        }
    }

    fn report(&self, decision: &Decision<'_>) {
        log_decision(decision);
        self.metrics.count_results(decision);
        // An assumption can let a request skip a policy, and allowed requests are not logged by
        // default. So warn, but only once.
        if let Some(assumed) = decision.assumptions().first() {
            self.first_assumption.call_once(|| {
                tracing::warn!(assumed, "a verdict rests on a guess; only the first is warned of");
            });
        }
    }
}

impl From<&Decision<'_>> for ReviewResponse {
    fn from(decision: &Decision<'_>) -> Self {
        ReviewResponse { allowed: decision.allowed(), body: decision.to_admission_review() }
    }
}

/// Logs the request's identity and the policies that it violated.
///
/// Rules' messages are left out, because a rule can build one from any part of an object, including
/// a Secret. Every field is passed as a string: subscribers escape strings, but not `Display`
/// values.
fn log_decision(decision: &Decision<'_>) {
    let subject = decision.subject();
    let assumed = decision.assumptions();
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
                mutated = mutating_policies(decision).filter(|_| tracing::enabled!(Level::DEBUG)),
                assumed = (!assumed.is_empty()).then(|| assumed.join("; ")),
                $verdict
            )
        };
    }
    match decision.results().iter().any(RuleResult::is_violation) {
        false => log_with!(debug, "allowed"),
        true if decision.allowed() => log_with!(info, "allowed with violations"),
        true => log_with!(info, "denied"),
    }
}

fn mutating_policies(decision: &Decision<'_>) -> Option<String> {
    let mut names = Vec::from_iter(decision.changes().iter().map(|change| change.policy));
    names.dedup();
    (!names.is_empty()).then(|| names.join(" "))
}

fn policies_with(decision: &Decision<'_>, outcome: Outcome) -> Option<String> {
    let results = decision.results().iter().filter(|result| result.outcome() == outcome);
    let mut names: Vec<&str> = results.map(|result| result.policy()).collect();
    names.dedup();
    (!names.is_empty()).then(|| names.join(" "))
}
