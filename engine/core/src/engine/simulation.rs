//! Takes a manifest through admission as an API server would.
//!
//! ```text
//! manifest -> decode -> mutate -> decode again, create or update -> validate
//! ```

use celgate_cel::{Arena, Path, Value};

use super::{Engine, dropped};
use crate::apiserver::{Admission, Simulated, State};
use crate::decision::{Decision, RuleResult};
use crate::document::{Diagnostic, Entry, Manifest, Node, at};
use crate::evaluate::{
    AnswerStore, ClusterKind, Conversion, LookupCache, MutatedRequest, Options, evaluate_request,
    mutate_request,
};
use crate::lookup::Cluster;
use crate::patch::mutation::{is_equal, rebase};
use crate::request::{AdmissionRequest, Operation, Request, ResourceName};

#[derive(Clone, Copy)]
pub(super) struct Simulation<'e, 's> {
    pub(super) engine: &'e Engine,
    pub(super) request: &'s Request,
    pub(super) state: &'s State,
    pub(super) cluster: &'s dyn Cluster,
}

impl<'e, 's> Simulation<'e, 's> {
    pub(super) fn judge(self) -> Result<Decision<'e>, Diagnostic> {
        let Simulation { engine, request, .. } = self;
        let mut may_have_misplaced_fields = true;
        let mut decision = if request.is_payload {
            return self.validate_payload();
        } else if request.is_stored || engine.policies.mutating().all().next().is_none() {
            let sent = self.simulate(Admission::Validating)?;
            may_have_misplaced_fields = sent.had_misplaced_fields;
            self.validate_simulated(&sent)?
        } else {
            self.with_mutated(|mutated, admitted| self.validate_mutated(mutated, admitted))?
        };
        // The notes unpack the manifest again, which costs a twentieth of `check`.
        if may_have_misplaced_fields && !self.state.is_as_written() {
            decision.assumptions.extend(dropped::notes(&request.manifest, &decision));
        }
        Ok(decision)
    }

    pub(super) fn mutate(self) -> Result<Decision<'e>, Diagnostic> {
        if self.request.is_payload {
            return Ok(Decision::default());
        }
        self.with_mutated(|mutated, _| Ok(mutated.decision))
    }

    /// Mutates the request, and calls `then` with the outcome and, if that differs, the object that
    /// the API server goes on with.
    fn with_mutated(
        self,
        then: impl FnOnce(MutatedRequest<'e, '_>, Option<Manifest>) -> Result<Decision<'e>, Diagnostic>,
    ) -> Result<Decision<'e>, Diagnostic> {
        let (arena, store) = (Arena::new(), AnswerStore::new());
        let sent = self.simulate(Admission::Mutating)?;
        let admission = self.admission(&sent, &arena)?;
        let lookups = self.lookups(&arena, &store);
        let mut mutated = mutate_request(
            &self.engine.policies,
            &admission,
            lookups,
            self.options(&sent.manifest),
        );
        note_guess(&sent, &mut mutated.decision);
        let is_changed = mutated.decision.patch().is_some();
        let changed = |manifest: &Manifest, after| {
            is_changed.then(|| manifest.with_node(rebased(manifest, admission.object, after)))
        };
        mutated.decision.mutated.manifest = changed(&self.request.manifest, mutated.written);
        let admitted = changed(&sent.manifest, mutated.object);
        then(mutated, admitted)
    }

    fn validate_mutated(
        self,
        MutatedRequest { decision, history, .. }: MutatedRequest<'e, '_>,
        admitted: Option<Manifest>,
    ) -> Result<Decision<'e>, Diagnostic> {
        // A cluster stops at a failed mutation, and findings on the half-mutated object would mislead.
        let is_refusal = |result: &RuleResult<'_>| result.denies() && !result.is_undetermined();
        if decision.results.iter().any(is_refusal) && !self.request.is_kyverno_test {
            return Ok(decision);
        }
        let Some(manifest) = admitted else { return Ok(decision.followed_by(self.validate()?)) };
        let mut request = Request { manifest, ..self.request.clone() };
        if request.operation == Operation::Update {
            request.old.get_or_insert_with(|| self.request.manifest.clone());
        }
        let mut validated = Simulation { request: &request, ..self }.validate()?;
        let fields = validated.results.iter_mut().flat_map(|result| &mut result.fields);
        for field in fields.filter(|field| field.mutated_by.is_none()) {
            if let Ok(Path(segments)) = field.path.parse() {
                history.attribute(field, &history.origin(&segments), &self.engine.policies);
            }
        }
        history.scrub(&mut validated);
        Ok(decision.followed_by(validated))
    }

    fn validate(self) -> Result<Decision<'e>, Diagnostic> {
        self.validate_simulated(&self.simulate(Admission::Validating)?)
    }

    fn validate_simulated(self, sent: &Simulated) -> Result<Decision<'e>, Diagnostic> {
        let (arena, store) = (Arena::new(), AnswerStore::new());
        let mut decision = evaluate_request(
            &self.engine.policies,
            &self.admission(sent, &arena)?,
            self.lookups(&arena, &store),
            Conversion::ByCelgate,
            self.options(&sent.manifest),
        );
        note_guess(sent, &mut decision);
        Ok(decision)
    }

    fn validate_payload(self) -> Result<Decision<'e>, Diagnostic> {
        let manifest = &self.request.manifest;
        if !self.request.unknown.is_empty() {
            return Err(manifest.error("no part of a payload can be unknown"));
        }
        let (arena, store) = (Arena::new(), AnswerStore::new());
        Ok(evaluate_request(
            &self.engine.policies,
            &payload(manifest.node().to_value(&arena)),
            self.lookups(&arena, &store),
            Conversion::ByCelgate,
            self.options(manifest),
        ))
    }

    fn simulate(self, admission: Admission) -> Result<Simulated, Diagnostic> {
        let manifest = &self.request.manifest;
        let listed = || self.engine.policies.listed_resource(manifest.group(), manifest.kind());
        self.request.simulate(self.state, admission, listed)
    }

    fn admission<'r>(
        self,
        sent: &'r Simulated,
        arena: &'r Arena,
    ) -> Result<AdmissionRequest<'r>, Diagnostic> {
        let admission = AdmissionRequest::of(sent.request.get())
            .and_then(|admission| admission.with_unknown(&self.request.unknown, arena))
            .map_err(|cause| self.request.manifest.error(cause.to_string()))?;
        Ok(AdmissionRequest { is_partial: admission.is_partial || sent.is_partial, ..admission })
    }

    fn lookups<'r>(self, arena: &'r Arena, store: &'r AnswerStore) -> LookupCache<'r>
    where
        'e: 'r,
        's: 'r,
    {
        let kind = if self.request.is_kyverno_test {
            ClusterKind::KyvernoTest
        } else {
            ClusterKind::Files
        };
        LookupCache::new(self.cluster, kind, arena, store, &self.engine.limiter)
            .with_deadline(self.request.deadline)
    }

    fn options(self, manifest: &Manifest) -> Options {
        Options {
            manifest: Some(manifest.clone()),
            is_payload: self.request.is_payload,
            explain: self.request.explain,
            as_written: self.state.is_as_written(),
            ..Options::default()
        }
    }
}

/// A Secret's `stringData` wins over its `data`, so a key that a policy changed is taken out of it.
fn rebased(manifest: &Manifest, before: Value<'_>, after: Value<'_>) -> Node {
    let mut node = rebase(manifest.to_node(), before, after);
    let is_secret = (manifest.api_version(), manifest.kind()) == ("v1", "Secret");
    let written = is_secret.then(|| manifest.node().get("stringData")).flatten();
    for Entry { key, .. } in written.map_or(&[][..], Node::entries) {
        if !is_equal(at(before, &["data", key]), at(after, &["data", key])) {
            node.set_at(&["stringData", key], None);
        }
    }
    node
}

fn note_guess(sent: &Simulated, decision: &mut Decision<'_>) {
    if let Some(guess) =
        sent.guess.as_ref().filter(|it| it.is_listed || !decision.results.is_empty())
    {
        let note = format!(
            "no CRD is known for {} in {}, so it is taken to be the {} resource '{}', with no defaults",
            sent.manifest.kind(),
            sent.manifest.api_version(),
            if guess.resource.namespaced { "namespaced" } else { "cluster-scoped" },
            guess.resource.plural,
        );
        decision.assumptions.insert(0, note);
    }
}

pub(super) fn payload(object: Value<'_>) -> AdmissionRequest<'_> {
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
        is_generated: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `check` may hold every manifest of a repository, and an unpacked one takes ten times the memory.
    #[test]
    fn judging_leaves_the_manifest_packed() {
        let packs = Engine::builder().pack("secure-defaults").pack("pod-security/restricted");
        let pod =
            "{apiVersion: v1, kind: Pod, spec: {hostPID: true, containers: [{name: a, image: a}]}}";
        let (engine, pod) = (packs.build().unwrap(), pod.parse::<Manifest>().unwrap());
        let decision = engine.check(&pod, &State::default()).unwrap();
        assert!(decision.patch().is_some() && !decision.allowed());
        assert!(pod.is_packed());
    }
}
