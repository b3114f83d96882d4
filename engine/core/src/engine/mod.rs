//! A set of compiled policies, and the ways to put a request to it.

mod builder;
mod dropped;
mod expression;
mod kinds;
mod link;
mod packs;
mod removed_groups;
mod settings;
mod simulation;
mod status;

use std::collections::HashSet;
use std::fmt;

use celgate_cel::Arena;

pub use self::builder::{EngineBuilder, LoadError};
pub use self::expression::{Evaluated, evaluate};
pub use self::kinds::KINDS;
pub(crate) use self::kinds::classify;
use self::removed_groups::REMOVED_GROUPS;
use self::simulation::Simulation;
pub use self::status::{DocumentStatus, Named, Need, NeverSent};
use crate::apiserver::{SeenFrom, State};
use crate::decision::Decision;
use crate::document::{Diagnostic, Manifest};
use crate::evaluate::{
    AnswerStore, ClusterKind, Conversion, LookupCache, MemoryLimiter, MutatedRequest, Options,
    evaluate_request, is_for_webhook, mutate_request,
};
use crate::lookup::{Cluster, Plugins};
use crate::policy::{BoundPolicy, Interest, PolicySet};
use crate::request::{AdmissionRequest, Request, ReviewError, SkippedFields};

/// Compiled policies. An engine never changes, so threads can share one; to reload, build another.
pub struct Engine {
    pub(crate) policies: PolicySet,
    plugins: Plugins,
    limiter: MemoryLimiter,
    warnings: Vec<Diagnostic>,
    documents: Vec<DocumentStatus>,
}

impl Engine {
    /// Starts gathering policies.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    /// An engine for policies that were compiled elsewhere. It lists no documents.
    pub(crate) fn of(policies: PolicySet) -> Engine {
        Engine {
            policies,
            plugins: Plugins::default(),
            limiter: MemoryLimiter::default(),
            warnings: Vec::new(),
            documents: Vec::new(),
        }
    }

    /// The warnings from loading, such as for a policy with no binding.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The documents and rules that [`EngineBuilder::skip_unsupported`] left out, such as
    /// `rule 'add-quota' of ClusterPolicy 'defaults'`.
    pub fn skipped(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().filter_map(Diagnostic::skipped)
    }

    /// The outcome of loading each policy, binding, exception, plugin and lock.
    pub fn documents(&self) -> &[DocumentStatus] {
        &self.documents
    }

    /// The requests that its validating policies may match, for registering a webhook. Selectors,
    /// names and exclusions narrow them further.
    pub fn interests(&self) -> Vec<Interest> {
        distinct_interests(self.policies.validating())
    }

    /// [`Engine::interests`], for a mutating webhook.
    pub fn mutating_interests(&self) -> Vec<Interest> {
        distinct_interests(self.policies.mutating().all().map(|it| &self.policies.all()[it]))
    }

    /// The policies' names, in the order in which they were loaded, and then the locks'.
    pub fn policy_names(&self) -> impl Iterator<Item = &str> {
        let by_document = (self.policies.all())
            .chunk_by(|left, right| left.policy.manifest.is_clone_of(&right.policy.manifest));
        by_document.map(|policies| policies[0].policy.name.as_str())
    }

    /// Judges an AdmissionReview, as a validating webhook does. Nothing of `body` is copied.
    pub fn review(&self, body: &[u8], cluster: &dyn Cluster) -> Result<Decision<'_>, ReviewError> {
        self.review_request(body, &[], Conversion::ByCelgate, cluster)
    }

    /// Mutates the object of an AdmissionReview, as a mutating webhook does. It validates nothing,
    /// and denies only where a mutation fails.
    pub fn review_mutating(
        &self,
        body: &[u8],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.mutate_review(body, &[], Options::default(), cluster)
    }

    pub(crate) fn mutate_review(
        &self,
        body: &[u8],
        unknown: &[String],
        options: Options,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.with_review(body, unknown, cluster, |admission, lookups| {
            mutate_request(&self.policies, &admission, lookups(), options).decision
        })
    }

    pub(crate) fn admit_review(
        &self,
        body: &[u8],
        unknown: &[String],
        conversion: Conversion<'_>,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.with_review(body, unknown, cluster, |admission, lookups| {
            let (policies, options) = (&self.policies, Options::default);
            let MutatedRequest { decision, object, history, .. } =
                mutate_request(policies, &admission, lookups(), options());
            let admission = AdmissionRequest { object, ..admission };
            let mut validated =
                evaluate_request(policies, &admission, lookups(), conversion, options());
            history.scrub(&mut validated);
            decision.followed_by(validated)
        })
    }

    pub(crate) fn matches_mutating(&self, body: &[u8], cluster: &dyn Cluster) -> bool {
        let mut is_matched = false;
        let _ = self.with_review(body, &[], cluster, |admission, lookups| {
            is_matched = is_for_webhook(&self.policies, admission, &lookups());
            Decision::default()
        });
        is_matched
    }

    pub(crate) fn review_request(
        &self,
        body: &[u8],
        unknown: &[String],
        conversion: Conversion<'_>,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.with_review(body, unknown, cluster, |admission, lookups| {
            evaluate_request(&self.policies, &admission, lookups(), conversion, Options::default())
        })
    }

    fn with_review<'e>(
        &self,
        body: &[u8],
        unknown: &[String],
        cluster: &dyn Cluster,
        decide: impl for<'r> FnOnce(AdmissionRequest<'r>, &dyn Fn() -> LookupCache<'r>) -> Decision<'e>,
    ) -> Result<Decision<'e>, ReviewError> {
        let arena =
            Arena::with_capacity((body.len() * if self.mutates() { 5 } else { 3 }).min(1 << 20));
        let store = AnswerStore::new();
        let skipped =
            if unknown.is_empty() { self.policies.unread() } else { SkippedFields::default() };
        let (admission, is_beta_review) =
            AdmissionRequest::from_review(body, skipped, &arena).map_err(ReviewError)?;
        let admission = admission.with_unknown(unknown, &arena).map_err(ReviewError)?;
        let lookups =
            || LookupCache::new(cluster, ClusterKind::Live, &arena, &store, &self.limiter);
        Ok(Decision { is_beta_review, ..decide(admission, &lookups) })
    }

    /// Judges the creation of an object, as a cluster that holds `state` would: it is mutated, and
    /// then validated.
    ///
    /// It fails if the API server could not have decoded the object.
    pub fn check(&self, manifest: &Manifest, state: &State) -> Result<Decision<'_>, Diagnostic> {
        self.judge(&Request::new(manifest), state)
    }

    /// [`Engine::check`], for any operation and user.
    pub fn judge(&self, request: &Request, state: &State) -> Result<Decision<'_>, Diagnostic> {
        let mut choice = 0;
        loop {
            let cluster = SeenFrom::new(state, &request.manifest, choice);
            let mut decision = self.judge_with(request, state, &cluster)?;
            let ties = cluster.into_ties();
            choice += 1;
            if !decision.allowed() || choice >= ties.choices {
                decision.assumptions.extend(ties.notes);
                return Ok(decision);
            }
        }
    }

    /// [`Engine::judge`], with `cluster` answering the rules' questions. `state` still decides
    /// how the manifest becomes a request, by its CRDs and its default namespace.
    pub fn judge_with(
        &self,
        request: &Request,
        state: &State,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, Diagnostic> {
        let is_removed = REMOVED_GROUPS.contains(&request.manifest.group());
        match is_removed && !request.is_payload && !state.is_as_written() {
            true => self.judge_removed(request, state, cluster),
            false => Simulation { engine: self, request, state, cluster }.judge(),
        }
    }

    /// Runs the mutating policies alone, as a cluster that holds `state` would.
    /// [`Decision::mutated`] is the result.
    pub fn mutate(&self, request: &Request, state: &State) -> Result<Decision<'_>, Diagnostic> {
        let cluster = SeenFrom::new(state, &request.manifest, 0);
        Simulation { engine: self, request, state, cluster: &cluster }.mutate()
    }
}

fn distinct_interests<'p>(policies: impl Iterator<Item = &'p BoundPolicy>) -> Vec<Interest> {
    let in_force = policies.filter(|bound| !bound.bindings.is_empty());
    let mut seen = HashSet::new();
    let interests = in_force.flat_map(Interest::of);
    interests.filter(|interest| seen.insert(interest.clone())).collect()
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Engine").field(&Vec::from_iter(self.policy_names())).finish()
    }
}
