//! The one evaluator. It knows no format, and reads what differs from a policy's dialect.
//!
//! ```text
//! for each policy:  matching -> for each binding: matching -> params
//!                            -> for each parameter: exceptions -> validation or mutation -> results
//! ```

mod activation;
mod builder;
mod cleanup;
mod exceptions;
mod exclusions;
mod existing;
mod expansion;
mod images;
mod lookup_cache;
mod matching;
mod memory_limiter;
mod mutation;
mod native;
mod params;
mod plugin_check;
mod plugin_host;
mod plugin_time;
mod questions;
mod rego;
mod roles;
mod scrub;
mod templates;
mod undetermined;
mod validation;
mod versions;

use celgate_cel::{Arena, Error, Question, Value};

use self::activation::Activation;
use self::builder::DecisionBuilder;
pub(crate) use self::lookup_cache::{AnswerStore, ClusterKind, LookupCache};
use self::matching::{Match, Matching, Mismatch, View};
pub(crate) use self::memory_limiter::MemoryLimiter;
pub(crate) use self::mutation::{MutatedRequest, is_for_webhook, mutate_request};
use self::params::ParamSource;
pub(crate) use self::roles::RBAC_VERSION;
use self::templates::Templates;
use self::validation::BindingEvaluator;
pub use self::versions::Conversion;
use crate::decision::{Decision, Outcome, Subject};
use crate::document::Manifest;
use crate::policy::{BoundPolicy, Enforcement, Params, Policy, PolicySet, Target};
use crate::request::AdmissionRequest;

/// Enough for most policies, so that the arena is allocated once for a request.
const SCRATCH_BYTES: usize = 4000;

/// How a request is to be judged, beyond what it says itself.
#[derive(Clone, Default)]
pub(crate) struct Options {
    /// The file that the object comes from.
    pub(crate) manifest: Option<Manifest>,
    pub(crate) is_payload: bool,
    pub(crate) explain: bool,
    /// Whether objects get no defaults, and so a template is shown as a Pod without a Pod's.
    pub(crate) as_written: bool,
    /// Whether the decision lists only those changes that override another policy's.
    pub(crate) only_overrides: bool,
    /// Whether Rego's messages are left as they are, for a caller that shows none of them.
    pub(crate) keeps_secrets: bool,
}

struct Evaluator<'a, 'r> {
    policies: &'a PolicySet,
    admission: &'a AdmissionRequest<'r>,
    lookups: &'a LookupCache<'r>,
    arena: &'a Arena,
    conversion: Conversion<'a>,
    /// `None` if a controller's templates stay as they are written.
    templates: Option<&'a Templates<'a, 'r>>,
    /// That of the policy being evaluated.
    enforcement: Enforcement,
}

pub(crate) fn evaluate_request<'e, 'r>(
    policies: &'e PolicySet,
    admission: &AdmissionRequest<'r>,
    lookups: LookupCache<'r>,
    conversion: Conversion<'_>,
    options: Options,
) -> Decision<'e> {
    let mut candidates = match options.explain || options.is_payload {
        true => {
            (0..policies.all().len()).filter(|it| !policies.all()[*it].policy.mutates()).collect()
        }
        false => policies.candidates(admission),
    };
    // A slow lookup or plugin uses up the request's time. So the policies that an error would turn
    // into a denial go first, and those that can deny nothing go last.
    let enforcement = |position: &usize| policies.enforcement(*position);
    let is_reordered = !candidates.is_sorted_by_key(enforcement) && lookups.deadline.is_some();
    if is_reordered {
        candidates.to_mut().sort_by_key(enforcement);
    }
    let results = Vec::with_capacity(candidates.len().min(64));
    let decision = Decision { subject: Subject::of(admission), results, ..Decision::default() };
    let mut builder = DecisionBuilder::new(decision, options);
    let mut arena = Arena::with_capacity(SCRATCH_BYTES);
    let templates =
        (!builder.options.as_written).then(|| Templates::new(policies, admission, &lookups));
    let mut position_of_results = Vec::new();
    for position in candidates.iter() {
        let enforcement = enforcement(position);
        Evaluator {
            policies,
            admission,
            lookups: &lookups,
            arena: &arena,
            conversion,
            templates: templates.as_ref(),
            enforcement,
        }
        .policy(&policies.all()[*position], &mut builder);
        match lookups.take_permit() {
            // A reset would keep the arena's largest chunk.
            Some(_permit) => arena = Arena::with_capacity(SCRATCH_BYTES),
            None => arena.reset(),
        }
        if is_reordered {
            position_of_results.resize(builder.decision.results.len(), *position);
        }
    }
    builder.settle_unverified(&lookups);
    if is_reordered {
        let results = &mut builder.decision.results;
        let mut ordered = Vec::from_iter(position_of_results.into_iter().zip(results.drain(..)));
        ordered.sort_by_key(|(position, _)| *position);
        results.extend(ordered.into_iter().map(|(_, result)| result));
    }
    if !policies.expansions().is_empty() && !builder.options.is_payload {
        expansion::evaluate(policies, admission, &lookups, &mut builder);
    }
    builder.take_plugin_log(&lookups);
    if let Some(history) = templates.as_ref().and_then(Templates::history) {
        history.scrub(&mut builder.decision);
    }
    builder.finish(lookups)
}

/// Answers a question as it would be answered for one of `policy`'s expressions.
pub(crate) fn answer_for<'a, 'r>(
    policy: &'a Policy,
    admission: &'a AdmissionRequest<'r>,
    lookups: &'a LookupCache<'r>,
    question: &Question<'_>,
) -> Result<Value<'a>, Error> {
    Activation::new(policy, admission, lookups, lookups.arena).ask(question)
}

impl<'a, 'r> Evaluator<'a, 'r> {
    fn policy<'e: 'a>(&self, bound: &'e BoundPolicy, builder: &mut DecisionBuilder<'e>) {
        let Some(view) = self.matches(bound, builder) else { return };
        let start = builder.decision.results.len();
        self.bindings(bound, view, builder, |evaluator, params| {
            if let Some(activation) = self.unless_excepted(bound, evaluator, view, params) {
                evaluator.evaluate(activation);
            }
        });
        if let (View::Template(controller), Some(templates)) = (view, self.templates) {
            templates.trace_fields(controller, builder, start);
        }
    }

    /// How the policy sees the request, if it is for it. Any other outcome is recorded.
    #[inline]
    fn matches<'e: 'a>(
        &self,
        bound: &'e BoundPolicy,
        builder: &mut DecisionBuilder<'e>,
    ) -> Option<View<'a>> {
        let policy: &'e Policy = &bound.policy;
        let is_spared = self.admission.is_from_api_server && !policy.dialect.judges_api_server;
        let matched = match &policy.target {
            _ if bound.bindings.is_empty() => Ok(Match::No(Mismatch::Unbound)),
            Target::Payloads if builder.options.is_payload => Ok(Match::Yes(View::AsSent)),
            _ if builder.options.is_payload => Ok(Match::No(Mismatch::Mode)),
            Target::Payloads => Ok(Match::No(Mismatch::Mode)),
            _ if (policy.dialect.is_exempt)(self.admission.resource) => {
                Ok(Match::No(Mismatch::Exempt))
            }
            _ if builder.has_applied_alternative(policy) => Ok(Match::No(Mismatch::EarlierRule)),
            Target::Native(_) if is_spared => return None,
            Target::Native(check) => {
                self.native(policy, &**check, builder);
                return None;
            }
            Target::Requests { namespace: Some(own), .. } if !self.is_in_namespace(own) => {
                Ok(Match::No(Mismatch::OtherNamespace))
            }
            Target::Requests { matcher, controllers, .. }
                if self.conversion.is_by_api_server(&policy.name)
                    && self.matching(policy).is_for_another_call(matcher, controllers) =>
            {
                builder.decision.in_other_version.push(&policy.name);
                Ok(Match::No(Mismatch::OtherVersion))
            }
            Target::Requests { matcher, controllers, .. } => {
                self.matching(policy).apply(matcher, controllers)
            }
        };
        match matched {
            Ok(Match::Yes(_)) | Err(_) if is_spared => {
                for binding in &bound.bindings {
                    BindingEvaluator { builder, policy, binding, view: View::AsSent }
                        .record(Outcome::Skip, "the API server is exempt, so that it can start");
                }
            }
            Ok(matched) => {
                builder.note(policy, || matched.describe(self.admission), Vec::new);
                if let Match::Yes(view) = matched {
                    return Some(view);
                }
            }
            Err(error) => builder.matching_failed(bound, None, &error),
        }
        None
    }

    /// A namespaced policy whose file names no namespace applies in all of them.
    fn is_in_namespace(&self, own: &str) -> bool {
        self.admission.is_namespaced() && (own.is_empty() || own == self.admission.namespace)
    }

    fn matching(&self, policy: &Policy) -> Matching<'a, 'r> {
        Matching {
            admission: self.admission,
            lookups: self.lookups,
            arena: self.arena,
            dialect: policy.dialect,
            templates: self.templates.filter(|_| self.policies.mutating().lists_pods),
        }
    }

    /// Calls `visit` for each binding of a matched policy, with each of the binding's parameters.
    fn bindings<'e: 'a>(
        &self,
        bound: &'e BoundPolicy,
        view: View<'a>,
        builder: &mut DecisionBuilder<'e>,
        mut visit: impl FnMut(&mut BindingEvaluator<'_, 'e>, Value<'a>),
    ) {
        let policy: &'e Policy = &bound.policy;
        if !policy.expressions.filters.is_empty() {
            let mut evaluator =
                BindingEvaluator { builder, policy, binding: &bound.bindings[0], view };
            if !evaluator.passes_filters(self.activation(policy, View::AsSent, Value::Null)) {
                return;
            }
        }
        if let Some(error) = &policy.compile_error {
            return builder.misconfigured(policy, None, error);
        }
        let source = match &policy.params {
            Params::OfKind { api_version, kind } => {
                match ParamSource::of(api_version, kind, self.lookups, self.policies.parameters()) {
                    Ok(source) => Some(source),
                    Err(error) => return builder.matching_failed(bound, None, &error),
                }
            }
            Params::None | Params::Inline(_) => None,
        };
        for binding in &bound.bindings {
            let mut evaluator = BindingEvaluator { builder, policy, binding, view };
            if let Err(error) = self.binding(source.as_ref(), &mut evaluator, &mut visit) {
                builder.matching_failed(bound, Some(binding), &error);
            }
        }
    }

    fn binding<'e: 'a>(
        &self,
        source: Option<&ParamSource<'a, 'r>>,
        evaluator: &mut BindingEvaluator<'_, 'e>,
        visit: &mut impl FnMut(&mut BindingEvaluator<'_, 'e>, Value<'a>),
    ) -> Result<(), Error> {
        let BindingEvaluator { policy, binding, .. } = *evaluator;
        if let (Some(matcher), Some(name)) = (&binding.matcher, &binding.name) {
            let matched = self.matching(policy).apply(matcher, &[])?;
            evaluator.note(|| format!("its binding '{name}' {}", matched.describe(self.admission)));
            if let Match::No(_) = matched {
                return Ok(());
            }
        }
        let selected = source
            .zip(binding.param_ref.as_ref())
            .map(|(source, reference)| source.select(reference, self.admission))
            .transpose()?;
        let own = [if let Params::Inline(params) = &policy.params {
            params.value()
        } else {
            Value::Null
        }];
        let all_params = selected.as_deref().unwrap_or(&own);
        if all_params.is_empty() {
            evaluator.record(Outcome::Skip, "its binding found no parameter");
        }
        all_params.iter().for_each(|params| visit(evaluator, *params));
        Ok(())
    }

    /// The inputs of the policy's expressions, or `None` once an exception has given a result.
    #[inline]
    fn unless_excepted<'e: 'a>(
        &self,
        bound: &'e BoundPolicy,
        evaluator: &mut BindingEvaluator<'_, 'e>,
        view: View<'a>,
        params: Value<'a>,
    ) -> Option<Activation<'a, 'r>> {
        let activation = self.activation(&bound.policy, view, params);
        match bound.exceptions.is_empty() {
            true => Some(activation),
            false => evaluator.apply_exceptions(activation, &bound.exceptions),
        }
    }

    #[inline]
    fn activation(
        &self,
        policy: &'a Policy,
        view: View<'a>,
        params: Value<'a>,
    ) -> Activation<'a, 'r> {
        let sent = [self.admission.object, self.admission.old_object];
        let [object, old_object] = match (view, self.templates) {
            (View::Template(controller), Some(templates)) => templates.pods(controller),
            _ => sent.map(|object| view.show(object, self.arena)),
        };
        Activation {
            object,
            old_object,
            params,
            enforcement: self.enforcement,
            controller: view.controller(),
            ..Activation::new(policy, self.admission, self.lookups, self.arena)
        }
    }
}
