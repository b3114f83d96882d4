//! Runs one mutating policy for one binding and parameter.

use celgate_cel::{Arena, Error, REDACTED, Value};
use elsa::FrozenVec;

use super::Mutator;
use super::history::Snapshot;
use super::patching::PatchError;
use crate::apiserver::keep_immutable;
use crate::decision::Outcome;
use crate::document::text;
use crate::evaluate::Evaluator;
use crate::evaluate::activation::{Activation, Phase, PhaseScope};
use crate::evaluate::builder::DecisionBuilder;
use crate::evaluate::lookup_cache::ClusterKind;
use crate::evaluate::matching::View;
use crate::evaluate::validation::BindingEvaluator;
use crate::patch::mutation::{MissingPaths, is_equal};
use crate::policy::{Actions, Binding, Mutation, MutationDialect, PatchKind};
use crate::request::{AdmissionRequest, Operation};

const LEFT_OUT: &str = "a change that an update cannot make was left out";

pub(super) struct Invocation<'a, 'e> {
    /// That of the policy.
    pub(super) position: usize,
    pub(super) binding: &'e Binding,
    pub(super) view: View<'a>,
    pub(super) params: Value<'a>,
}

/// The object, as one invocation's mutations so far have left it.
struct Progress<'r> {
    object: Value<'r>,
    /// Whether a mutation has written what it took from a Secret.
    reveals_secret: bool,
}

impl<'m, 'e, 'r> Mutator<'m, 'e, 'r> {
    /// Says whether the mutations ran, rather than being set aside by an exception or a condition.
    pub(super) fn invoke<'a>(
        &mut self,
        &Invocation { position, binding, view, params }: &Invocation<'a, 'e>,
        arena: &'a Arena,
        builder: &mut DecisionBuilder<'e>,
    ) -> bool
    where
        'm: 'a,
        'e: 'a,
    {
        let bound = &self.policies.all()[position];
        let policy = &*bound.policy;
        let Some(dialect) = &policy.dialect.mutation else { return false };
        let enforcement = policy.enforcement(binding.actions);
        let evaluator =
            Evaluator { enforcement, ..self.evaluator(arena.alloc(self.admission), arena) };
        let mut results = BindingEvaluator { builder, policy, binding, view };
        let Some(activation) = evaluator.unless_excepted(bound, &mut results, view, params) else {
            return false;
        };
        let scopes = FrozenVec::new();
        let mut scope = scopes.push_get(Box::new(PhaseScope::new(activation, Phase::Conditions)));
        if !results.meets_conditions(scope) {
            return false;
        }
        let start = results.builder.decision.results.len();
        let mut progress =
            Progress { object: self.object(), reveals_secret: self.history.reveals_secret() };
        for (index, mutation) in policy.expressions.mutations.steps.iter().enumerate() {
            let admission =
                arena.alloc(AdmissionRequest { object: progress.object, ..self.admission });
            let current =
                Activation { admission, object: view.show(progress.object, arena), ..activation };
            scope = scopes.push_get(Box::new(match dialect.keeps_variables {
                true => scope.continued(current),
                false => PhaseScope::new(current, Phase::Validations),
            }));
            let outcome = self.step(mutation, dialect, scope, &mut results, &mut progress);
            let summary = || {
                format!(
                    "mutation {index} {}",
                    if outcome.is_ok() { "is applied" } else { "ends in an error" }
                )
            };
            let program = mutation.program().filter(|_| !scope.budget.is_exhausted());
            results.builder.note(policy, summary, || {
                program.map_or(Vec::new(), |it| scope.explain(it, true).steps)
            });
            if let Err(error) = outcome {
                record(&mut results, error);
                if dialect.error_discards_policy {
                    return true;
                }
            }
        }
        if let Err(out_of_budget) = results.annotate(activation) {
            results.record_error(out_of_budget.to_string());
        }
        let object =
            match self.without_immutable(progress.object, policy.dialect.runs_in_api_server) {
                Ok(object) => object,
                Err(error) => {
                    record(&mut results, error.into());
                    return true;
                }
            };
        let is_changed = !is_equal(self.object(), object);
        if results.builder.decision.results.len() == start {
            match (is_equal(object, progress.object), is_changed || !dialect.unchanged_is_skip) {
                (true, true) => results.record(Outcome::Pass, ""),
                (true, false) => results.record(Outcome::Skip, "no patches applied"),
                (false, true) => results.record(Outcome::Pass, LEFT_OUT),
                (false, false) => results.record(Outcome::Skip, LEFT_OUT),
            }
        }
        if is_changed {
            self.history.push(Snapshot {
                position,
                controller: view.controller(),
                before: self.object(),
                after: object,
                reveals_secret: progress.reveals_secret,
            });
        }
        self.admission.object = object;
        true
    }

    fn step<'a>(
        &self,
        mutation: &'e Mutation,
        dialect: &MutationDialect,
        scope: &'a PhaseScope<'a, 'r>,
        results: &mut BindingEvaluator<'_, 'e>,
        progress: &mut Progress<'r>,
    ) -> Result<(), PatchError>
    where
        'e: 'a,
    {
        let from_plugin;
        let (patch, kind) = match mutation {
            Mutation::Expression(program, kind) => match scope.run(program) {
                Ok(patch) => (patch, *kind),
                Err(error) if error.is_unknown() => return Err(error.into()),
                Err(error) => {
                    return Err(Error::new(results.describe(scope, program, &error).0).into());
                }
            },
            Mutation::Plugin(check) => {
                from_plugin = results.plugin_patch(scope.activation, check)?;
                let Some(patch) = &from_plugin else { return Ok(()) };
                (patch.value(), PatchKind::JsonPatch(MissingPaths::Allow))
            }
            Mutation::PinTags => (scope.pin_tags()?, PatchKind::JsonPatch(MissingPaths::Deny)),
        };
        let is_secret = text(progress.object, "kind") == "Secret";
        let reveals_secret = progress.reveals_secret
            || is_secret && copies_fields(patch)
            || (is_secret || self.lookups.has_found_secret())
                && !matches!(mutation, Mutation::PinTags)
                && mutation.program().is_none_or(|it| scope.explain(it, false).reveals_secret);
        let as_written = results.builder.options.as_written;
        let patching =
            self.patching(dialect, results.policy, results.view, &scope.budget, as_written);
        progress.object = patching.run(progress.object, patch, kind).map_err(|mut error| {
            if reveals_secret && !error.cause.is_unknown() {
                error.cause = Error::new(format!(
                    "its patch fails: {REDACTED}, since it could show a Secret's data"
                ));
            }
            error
        })?;
        progress.reveals_secret = reveals_secret;
        Ok(())
    }

    /// The API server does not spare its own policies, nor does `kyverno test`.
    fn without_immutable(
        &self,
        mutated: Value<'r>,
        runs_in_api_server: bool,
    ) -> Result<Value<'r>, Error> {
        let is_spared = self.admission.operation == Operation::Update
            && !runs_in_api_server
            && self.lookups.kind != ClusterKind::KyvernoTest
            && !is_equal(mutated, self.object());
        if is_spared { keep_immutable(&self.admission, mutated, &self.editor) } else { Ok(mutated) }
    }
}

/// Whether it has a `copy` or `move`, which reads the object without any expression doing so.
fn copies_fields(patch: Value<'_>) -> bool {
    patch.field("from").is_some()
        || patch.as_list().unwrap_or_default().iter().any(|it| copies_fields(*it))
}

fn record(results: &mut BindingEvaluator<'_, '_>, error: PatchError) {
    let PatchError { cause, always_denies, fields } = error;
    if cause.is_unknown() {
        results.record_undetermined(&cause);
    } else if always_denies {
        let result = results.result(Outcome::Error, cause.to_string(), Actions::DENY);
        results.builder.decision.results.push(result);
    } else {
        results.record_error(cause.to_string());
    }
    let fields = results.builder.fields(fields, results.view);
    if let Some(recorded) = results.builder.decision.results.last_mut() {
        recorded.fields = fields;
    }
}
