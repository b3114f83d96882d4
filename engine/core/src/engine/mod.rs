//! A set of compiled policies, and the ways to put a request to it.

mod builder;
mod dropped;
mod expression;
mod kinds;
mod link;
mod packs;
mod removed_groups;
mod settings;
mod status;

use std::collections::HashSet;
use std::fmt;

use celgate_cel::{Arena, Value};

pub use self::builder::{EngineBuilder, LoadError};
pub use self::expression::evaluate;
pub use self::kinds::KINDS;
pub(crate) use self::kinds::classify;
use self::removed_groups::REMOVED_GROUPS;
pub use self::status::{DocumentStatus, Named, Need, NeverSent};
use crate::apiserver::{SeenFrom, State};
use crate::decision::Decision;
use crate::document::{Diagnostic, Manifest};
use crate::evaluate::{
    AnswerStore, ClusterKind, Conversion, LookupCache, MemoryLimiter, Options, evaluate_request,
};
use crate::lookup::Cluster;
use crate::policy::{Interest, PolicySet};
use crate::request::{
    AdmissionRequest, Operation, Request, ResourceName, ReviewError, SkippedFields,
};

/// Compiled policies. An engine never changes, so threads can share one; to reload, build another.
pub struct Engine {
    pub(crate) policies: PolicySet,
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

    /// The requests that its policies may match, for registering a webhook. Selectors, names and
    /// exclusions narrow them further.
    pub fn interests(&self) -> Vec<Interest> {
        let in_force = self.policies.all().iter().filter(|bound| !bound.bindings.is_empty());
        let mut seen = HashSet::new();
        let interests = in_force.flat_map(|bound| Interest::of(&bound.policy));
        interests.filter(|interest| seen.insert(interest.clone())).collect()
    }

    /// The policies' names, in the order in which they were loaded, and then the locks'.
    pub fn policy_names(&self) -> impl Iterator<Item = &str> {
        let by_document = (self.policies.all())
            .chunk_by(|left, right| left.policy.manifest.is_clone_of(&right.policy.manifest));
        by_document.map(|policies| policies[0].policy.name.as_str())
    }

    /// Judges an AdmissionReview, as a webhook does. Nothing of `body` is copied.
    pub fn review(&self, body: &[u8], cluster: &dyn Cluster) -> Result<Decision<'_>, ReviewError> {
        self.review_request(body, &[], Conversion::ByCelgate, cluster)
    }

    pub(crate) fn review_request(
        &self,
        body: &[u8],
        unknown: &[String],
        conversion: Conversion<'_>,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        let arena = Arena::with_capacity((body.len() * 3).min(1 << 20));
        let store = AnswerStore::new();
        let skipped =
            if unknown.is_empty() { self.policies.unread() } else { SkippedFields::default() };
        let (admission, is_beta_review) =
            AdmissionRequest::from_review(body, skipped, &arena).map_err(ReviewError)?;
        let admission = admission.with_unknown(unknown, &arena).map_err(ReviewError)?;
        let lookups = LookupCache::new(cluster, ClusterKind::Live, &arena, &store, &self.limiter);
        let decision =
            evaluate_request(&self.policies, &admission, lookups, conversion, Options::default());
        Ok(Decision { is_beta_review, ..decision })
    }

    /// Judges the creation of an object, as a cluster that holds `state` would.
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
            false => self.judge_object(request, state, cluster),
        }
    }

    fn judge_object(
        &self,
        request: &Request,
        state: &State,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, Diagnostic> {
        let arena = Arena::new();
        let store = AnswerStore::new();
        let kind =
            if request.is_kyverno_test { ClusterKind::KyvernoTest } else { ClusterKind::Files };
        let lookups = LookupCache::new(cluster, kind, &arena, &store, &self.limiter);
        let options = |manifest| Options {
            manifest: Some(manifest),
            is_payload: request.is_payload,
            explain: request.explain,
            as_written: state.is_as_written(),
        };
        if request.is_payload {
            if !request.unknown.is_empty() {
                return Err(request.manifest.error("no part of a payload can be unknown"));
            }
            let admission = payload(request.manifest.node().to_value(&arena));
            let options = options(request.manifest.clone());
            return Ok(evaluate_request(
                &self.policies,
                &admission,
                lookups,
                Conversion::ByCelgate,
                options,
            ));
        }
        let listed =
            || self.policies.listed_resource(request.manifest.group(), request.manifest.kind());
        let sent = request.simulate(state, listed)?;
        let mut admission = AdmissionRequest::of(sent.request.get())
            .and_then(|admission| admission.with_unknown(&request.unknown, &arena))
            .map_err(|cause| request.manifest.error(cause.to_string()))?;
        admission.is_partial |= sent.is_partial;
        let options = options(sent.manifest.clone());
        let mut decision =
            evaluate_request(&self.policies, &admission, lookups, Conversion::ByCelgate, options);
        if let Some(guess) = sent.guess.filter(|it| it.is_listed || !decision.results.is_empty()) {
            let note = format!(
                "no CRD is known for {} in {}, so it is taken to be the {} resource '{}', with no defaults",
                sent.manifest.kind(),
                sent.manifest.api_version(),
                if guess.resource.namespaced { "namespaced" } else { "cluster-scoped" },
                guess.resource.plural,
            );
            decision.assumptions.insert(0, note);
        }
        if !state.is_as_written() {
            decision.assumptions.extend(dropped::notes(&request.manifest, &decision));
        }
        Ok(decision)
    }
}

fn payload(object: Value<'_>) -> AdmissionRequest<'_> {
    AdmissionRequest {
        request: Value::Null,
        operation: Operation::Create,
        resource: ResourceName::default(),
        requested: ResourceName::default(),
        subresource: "",
        name: "",
        namespace: "",
        object,
        old_object: Value::Null,
        is_from_api_server: false,
        is_partial: false,
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Engine").field(&Vec::from_iter(self.policy_names())).finish()
    }
}
