//! One whole set of policies and state, and what is logged of its decisions.

use std::path::PathBuf;
use std::sync::{Arc, Once};

use arc_swap::ArcSwap;
use celgate::{Cluster, Decision, Diagnostic, Engine, Outcome, ReviewError};

use super::ServeError;
use super::reload::{Reloadable, Reloaders};

/// Swapped as one, so that no request sees new policies with old state.
pub(super) struct Policies {
    engine: Engine,
    cluster: Box<dyn Cluster>,
    first_assumption: Once,
}

pub(super) struct Answer {
    pub(super) allowed: bool,
    /// The AdmissionReview to send back.
    pub(super) review: String,
}

pub(super) fn keep_loaded<C: Cluster + 'static>(
    reloaders: &mut Reloaders,
    watched: Vec<PathBuf>,
    mut load: impl FnMut(Option<&Engine>) -> Result<(Engine, C), Vec<Diagnostic>> + Send + 'static,
) -> Result<Arc<ArcSwap<Policies>>, ServeError> {
    let load = move |in_force: Option<&Policies>| {
        let (engine, cluster) = load(in_force.map(|policies| &policies.engine))?;
        Ok(Policies { engine, cluster: Box::new(cluster), first_assumption: Once::new() })
    };
    reloaders.keep_loaded(watched, Box::new(load))
}

impl Policies {
    pub(super) fn answer(&self, body: &[u8]) -> Result<Answer, ReviewError> {
        let decision = self.engine.review(body, &*self.cluster)?;
        log(&decision);
        // A guess can let a request through unjudged, and allowed requests are not logged.
        if let Some(assumed) = decision.assumptions().first() {
            self.first_assumption.call_once(|| {
                tracing::warn!(assumed, "a verdict rests on a guess; only the first is warned of");
            });
        }
        Ok(Answer { allowed: decision.allowed(), review: decision.to_admission_review() })
    }
}

impl Reloadable for Policies {
    const SOURCE: &'static str = "policies";

    fn announce(&self) {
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
