//! A set of compiled policies, and the ways to put a request to it.

use std::fmt;

use celgate_cel::{Arena, Value};

use crate::apiserver::State;
use crate::decision::Decision;
use crate::document::{Diagnostic, Manifest};
use crate::evaluate::{Held, Index, Options, Outside, Turns, judge};
use crate::load::{DocumentStatus, EngineBuilder, Interest};
use crate::lock::{self, Lock};
use crate::lookup::Cluster;
use crate::model::{Actions, Binding, Enforced, Target, unread_fields};
use crate::request::{Admission, Operation, Request, ResourceName, ReviewError, SkippedFields};
use crate::schema::plausible_plurals;

/// Compiled policies. An engine never changes, so threads can share one; to reload, build another.
pub struct Engine {
    pub(crate) policies: Vec<Enforced>,
    /// Parameter objects that were found among the policies.
    pub(crate) parameters: State,
    locks: Vec<Lock>,
    warnings: Vec<Diagnostic>,
    documents: Vec<DocumentStatus>,
    pub(crate) index: Index,
    pub(crate) unread: SkippedFields,
    pub(crate) turns: Turns,
}

impl Engine {
    /// Starts gathering policies.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    pub(crate) fn new(
        policies: Vec<Enforced>,
        parameters: State,
        warnings: Vec<Diagnostic>,
        documents: Vec<DocumentStatus>,
    ) -> Engine {
        let (index, unread) = (Index::of(&policies), unread_fields(&policies));
        let (locks, turns) = (Vec::new(), Turns::default());
        Engine { index, unread, policies, parameters, locks, warnings, documents, turns }
    }

    pub(crate) fn with_locks(self, locks: Vec<Lock>) -> Engine {
        // A lock compares whole objects.
        let unread = if locks.is_empty() { self.unread } else { SkippedFields::default() };
        Engine { locks, unread, ..self }
    }

    /// Puts in force the policies that have no binding, as Kyverno's tests do.
    pub(crate) fn bind_the_unbound(&mut self) {
        for unbound in self.policies.iter_mut().filter(|enforced| enforced.bindings.is_empty()) {
            unbound.bindings.push(Binding::implied(Actions::DENY));
        }
        self.index = Index::of(&self.policies);
    }

    /// What loading found odd, such as a policy with no binding.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// What came of each policy, binding, exception, plugin and lock.
    pub fn documents(&self) -> &[DocumentStatus] {
        &self.documents
    }

    /// The requests that its policies may match, for registering a webhook. Selectors, names and
    /// exclusions narrow them further.
    pub fn interests(&self) -> Vec<Interest> {
        let bound = self.policies.iter().filter(|enforced| !enforced.bindings.is_empty());
        let mut interests = Vec::new();
        let of_policies = bound.flat_map(|enforced| Interest::of(&enforced.policy));
        for interest in of_policies.chain(self.locks.iter().flat_map(lock::interests)) {
            if !interests.contains(&interest) {
                interests.push(interest);
            }
        }
        interests
    }

    /// The policies' names, in the order in which they were loaded, and then the locks'.
    pub fn policy_names(&self) -> impl Iterator<Item = &str> {
        let policies = self.policies.iter().map(|enforced| &enforced.policy);
        policies.chain(self.locks.iter().map(|lock| &lock.policy)).map(|it| it.name.as_str())
    }

    /// Judges an AdmissionReview, as a webhook does. Nothing of `body` is copied.
    pub fn review(&self, body: &[u8], cluster: &dyn Cluster) -> Result<Decision<'_>, ReviewError> {
        self.review_partial(body, &[], cluster)
    }

    /// [`Engine::review`], for a request of which some parts are [not known](Request::unknown).
    /// `body` has a placeholder at each of those paths.
    #[doc(hidden)]
    pub fn review_partial(
        &self,
        body: &[u8],
        unknown: &[String],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        let (arena, held) = (Arena::with_capacity((body.len() * 3).min(1 << 20)), Held::new());
        let unread = if unknown.is_empty() { self.unread } else { SkippedFields::default() };
        let (admission, is_beta_review) =
            Admission::from_review(body, unread, &arena).map_err(ReviewError)?;
        let admission = admission.with_unknown(unknown, &arena).map_err(ReviewError)?;
        let mut decision = judge(
            self,
            &admission,
            Outside::new(cluster, false, &arena, &held, &self.turns),
            Options::default(),
        );
        lock::prevent(&self.locks, &admission, cluster, None, &mut decision);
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
        self.judge_with(request, state, state)
    }

    /// [`Engine::judge`], with `cluster` answering the rules' questions. `state` still decides
    /// how the manifest becomes a request, by its CRDs and its default namespace.
    pub fn judge_with(
        &self,
        request: &Request,
        state: &State,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, Diagnostic> {
        let (arena, held) = (Arena::new(), Held::new());
        let options = |manifest| Options {
            manifest: Some(manifest),
            is_payload: request.is_payload,
            explain: request.explain,
        };
        if request.is_payload {
            if !request.unknown.is_empty() {
                return Err(request.manifest.error("no part of a payload can be unknown"));
            }
            let admission = payload(request.manifest.node().to_value(&arena));
            return Ok(judge(
                self,
                &admission,
                Outside::new(cluster, true, &arena, &held, &self.turns),
                options(request.manifest.clone()),
            ));
        }
        let sent = request.send(state)?;
        let mut admission = Admission::of(sent.request.get())
            .and_then(|admission| admission.with_unknown(&request.unknown, &arena))
            .map_err(|cause| request.manifest.error(cause.to_string()))?;
        let outside = Outside::new(cluster, true, &arena, &held, &self.turns);
        if sent.is_guess {
            let listed = plausible_plurals(sent.manifest.kind())
                .into_iter()
                .find_map(|plural| self.index.listed(&plural));
            admission.resource.plural = listed.unwrap_or(admission.resource.plural);
            admission.requested = admission.resource;
            outside.assume(format!(
                "no CRD is known for {} in {}, so it is taken to be the {} resource '{}', with no defaults",
                sent.manifest.kind(),
                sent.manifest.api_version(),
                if admission.is_namespaced() { "namespaced" } else { "cluster-scoped" },
                admission.resource.plural,
            ));
        }
        let mut decision = judge(self, &admission, outside, options(sent.manifest.clone()));
        lock::prevent(&self.locks, &admission, cluster, Some(&sent.manifest), &mut decision);
        Ok(decision)
    }

    /// Whether any policy or lock is for Kubernetes objects.
    #[doc(hidden)]
    pub fn judges_objects(&self) -> bool {
        !self.locks.is_empty()
            || self
                .policies
                .iter()
                .any(|enforced| matches!(enforced.policy.target, Target::Requests { .. }))
    }

    /// Whether any policy is in JSON mode, and so for a [`Request::payload`].
    #[doc(hidden)]
    pub fn judges_payloads(&self) -> bool {
        self.policies.iter().any(|enforced| matches!(enforced.policy.target, Target::Payloads))
    }
}

fn payload(object: Value<'_>) -> Admission<'_> {
    Admission {
        request: Value::Null,
        operation: Operation::Create,
        resource: ResourceName::default(),
        requested: ResourceName::default(),
        subresource: "",
        name: "",
        namespace: "",
        object,
        old_object: Value::Null,
        is_partial: false,
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Engine").field(&Vec::from_iter(self.policy_names())).finish()
    }
}
