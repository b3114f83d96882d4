//! Methods of the public types that only celgate's own commands need. They are inherent methods,
//! because an extension trait would break the programs that already call them.

use std::io::Read;
use std::panic::{RefUnwindSafe, UnwindSafe};

use crate::apiserver::{Stage, State};
use crate::decision::{Decision, RuleResult};
use crate::document::{Diagnostic, Manifest, Node, Position, Severity, Source, to_yaml};
use crate::engine::{DocumentStatus, Engine, Evaluated, NeverSent};
use crate::evaluate::{Conversion, Options};
use crate::formats::celgate::plugin::NOT_LOADED;
use crate::lookup::{Cluster, Object};
use crate::policy::{ScopedInterest, Target};
use crate::request::ReviewError;

#[doc(hidden)]
impl Engine {
    /// [`Engine::review`], for a request of which some parts are
    /// [not known](crate::Request::unknown). `body` has a placeholder at each of those paths.
    pub fn review_partial(
        &self,
        body: &[u8],
        unknown: &[String],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.review_request(body, unknown, Conversion::ByCelgate, cluster)
    }

    /// [`Engine::review_partial`], with a choice of who converts between versions.
    pub fn review_with(
        &self,
        body: &[u8],
        unknown: &[String],
        conversion: Conversion<'_>,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.review_request(body, unknown, conversion, cluster)
    }

    /// [`Engine::review_mutating`], as [`Engine::review_partial`] is to [`Engine::review`].
    pub fn review_mutating_partial(
        &self,
        body: &[u8],
        unknown: &[String],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.mutate_review(body, unknown, Options::default(), cluster)
    }

    /// [`Engine::review_mutating`], but [`Decision::changes`] has only those that override another
    /// policy's. Describing the others is a large part of the work.
    pub fn review_mutating_briefly(
        &self,
        body: &[u8],
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.mutate_review(
            body,
            &[],
            Options { only_overrides: true, ..Options::default() },
            cluster,
        )
    }

    /// [`Engine::review_mutating_partial`], and then [`Engine::review_with`] on the mutated object.
    pub fn review_mutating_and_validating(
        &self,
        body: &[u8],
        unknown: &[String],
        conversion: Conversion<'_>,
        cluster: &dyn Cluster,
    ) -> Result<Decision<'_>, ReviewError> {
        self.admit_review(body, unknown, conversion, cluster)
    }

    /// Whether the rules and selectors of a mutating policy match the request.
    pub fn is_for_mutating_webhook(&self, body: &[u8], cluster: &dyn Cluster) -> bool {
        self.mutates() && self.matches_mutating(body, cluster)
    }

    /// [`Engine::interests`], for each policy and with its namespaces.
    pub fn scoped_interests(&self) -> Vec<ScopedInterest> {
        self.policies.validating().flat_map(ScopedInterest::of).collect()
    }

    /// The same for the mutating policies.
    pub fn scoped_mutating_interests(&self) -> Vec<ScopedInterest> {
        let positions = self.policies.mutating().all();
        positions.flat_map(|it| ScopedInterest::of(&self.policies.all()[it])).collect()
    }

    /// [`evaluate`](crate::evaluate), with this engine's plugins, and `state` to answer lookups.
    pub fn evaluate(
        &self,
        expression: &str,
        object: Option<&Manifest>,
        state: &State,
    ) -> Result<Evaluated, Diagnostic> {
        self.evaluate_in(expression, object, state)
    }

    /// Whether any policy mutates.
    pub fn mutates(&self) -> bool {
        self.policies.mutating().all().next().is_some()
    }

    /// Whether any policy or lock is for Kubernetes objects.
    pub fn judges_objects(&self) -> bool {
        let all = self.policies.all();
        all.is_empty() || all.iter().any(|bound| !matches!(bound.policy.target, Target::Payloads))
    }

    /// Whether any policy is in JSON mode, and so for a [`Request::payload`](crate::Request::payload).
    pub fn judges_payloads(&self) -> bool {
        self.policies.all().iter().any(|bound| matches!(bound.policy.target, Target::Payloads))
    }
}

#[doc(hidden)]
impl Decision<'_> {
    /// The plugin of each call that failed, whether of a check or of a function.
    pub fn failed_plugins(&self) -> &[String] {
        &self.failed_plugins
    }

    /// Whether [`Decision::patch`] holds a value that a policy took from a Secret.
    pub fn patch_reveals_secret(&self) -> bool {
        self.mutated.reveals_secret
    }

    /// The policies that get this request in another call. See [`Conversion::ByApiServer`].
    pub fn in_other_version(&self) -> &[&str] {
        &self.in_other_version
    }
}

#[doc(hidden)]
impl RuleResult<'_> {
    /// An annotation of the policy, or "".
    pub fn policy_annotation(&self, key: &str) -> &str {
        self.policy.manifest.node().text_at(&["metadata", "annotations", key])
    }

    /// The fixed messages of the policy's validations, which together say what it asks for.
    pub fn policy_messages(&self) -> impl Iterator<Item = &str> {
        self.policy.expressions.validations.iter().map(|validation| validation.message.as_str())
    }
}

#[doc(hidden)]
impl DocumentStatus {
    /// The resources that the policy lists in vain.
    pub fn never_sent(&self) -> &NeverSent {
        &self.never_sent
    }

    /// Whether each of its errors is about a rule that validates nothing, such as a `generate` rule.
    /// Those are left out, where any other error makes a rule fail.
    pub fn only_lacks_rules(&self) -> bool {
        !self.has_broken_policy && self.errors.iter().all(|error| error.unsupported.is_some())
    }

    /// For a Plugin or a Kubewarden policy, why its module did not load, if it did not.
    pub fn module_failure(&self) -> Option<&Diagnostic> {
        self.warnings.iter().find(|warning| warning.message.contains(NOT_LOADED))
    }

    /// Whether it is a policy of which every rule was left out.
    pub fn is_skipped(&self) -> bool {
        self.policy_count == 0 && self.warnings.iter().any(|it| it.skipped().is_some())
    }
}

#[doc(hidden)]
impl Diagnostic {
    /// Places it at the start of a line of `source`, without quoting that.
    pub fn at_line(self, source: &Source, line: usize) -> Diagnostic {
        self.at(source.point(Position { line: line as u32, column: 1 }))
    }

    /// The document or rule that was left out, if this is the warning about that.
    pub fn skipped(&self) -> Option<&str> {
        self.unsupported.as_deref().filter(|_| self.severity == Severity::Warning)
    }
}

#[doc(hidden)]
impl Source {
    /// The documents in order, with a `List` left whole.
    pub fn whole_documents(self) -> Vec<Result<Manifest, Diagnostic>> {
        self.documents_with_lists()
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        self.text()
    }

    /// [`Source::read`], from a stream.
    pub fn from_reader(name: &str, reader: impl Read) -> Result<Source, Diagnostic> {
        Source::read_stream(name.to_owned(), reader)
    }
}

#[doc(hidden)]
impl Manifest {
    /// The error for a document that is meant as an object but lacks its `apiVersion` or `kind`.
    pub fn incomplete(&self) -> Option<Diagnostic> {
        self.missing_type()
    }

    /// The document as YAML, with a Secret's data and without comments.
    pub fn to_yaml(&self) -> Result<String, Diagnostic> {
        self.known_node().map(to_yaml)
    }

    /// The same, for a serializer. Keys keep their order.
    pub fn as_serializable(&self) -> Result<impl serde::Serialize + '_, Diagnostic> {
        self.known_node()
    }

    fn known_node(&self) -> Result<&Node, Diagnostic> {
        match self.node().find_unknown() {
            None => Ok(self.node()),
            Some(_) => {
                Err(self.error("a policy writes a value that is not known outside the cluster"))
            }
        }
    }
}

#[doc(hidden)]
impl Object {
    /// Parses JSON in which the strings at the `unknown` paths are only placeholders.
    pub fn from_partial_json(text: &str, unknown: &[String]) -> Result<Object, Diagnostic> {
        Object::parse_with_unknown(text, unknown)
    }

    /// The object as rules read it.
    pub fn as_cel_value(&self) -> celgate_cel::Value<'_> {
        self.value()
    }

    /// Converts `json` into exactly as much memory as it needs. `reserve` is called with that size
    /// first, and what it returns is kept until the object's last clone is dropped. `None` if
    /// `json` nests too deep.
    pub fn from_value_reserving<R: Send + Sync + RefUnwindSafe + UnwindSafe + 'static, E>(
        json: &serde_json::Value,
        reserve: impl FnOnce(usize) -> Result<R, E>,
    ) -> Result<Option<Object>, E> {
        Object::compact(json, reserve)
    }
}

#[doc(hidden)]
impl State {
    /// Leaves objects as they are written, without the API server's defaults and clean-up.
    pub fn as_written(self) -> State {
        self.without_defaults()
    }

    /// Adds an object that is about to be applied. Each environment may have one of its name, and a
    /// rule gets the one nearest to the file of the object that it judges.
    pub fn add_input(&mut self, manifest: &Manifest) -> bool {
        self.add_pending(manifest)
    }

    /// Removes what [`State::add_input`] has added.
    pub fn clear_inputs(&mut self) {
        self.clear_pending();
    }

    /// Whether every answer so far would be the same with more objects, unless those are of the
    /// [`FUNDAMENTAL_KINDS`](super::FUNDAMENTAL_KINDS).
    pub fn has_read_only_fundamental_kinds(&self) -> bool {
        !self.has_read_others()
    }

    /// The object of the same group, kind, namespace and name as `manifest`.
    pub fn counterpart(&self, manifest: &Manifest) -> Option<&Manifest> {
        self.same_object(manifest)
    }

    /// The object as validating admission would see it when it is created.
    pub fn as_admitted(&self, manifest: &Manifest) -> Result<Manifest, Diagnostic> {
        Ok(self.prepare(manifest, Stage::Create, None)?.manifest)
    }
}
