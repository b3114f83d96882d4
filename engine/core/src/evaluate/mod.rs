//! The one evaluator.
//!
//! ```text
//! for each policy:  matching -> for each binding: matching -> params
//!                            -> for each parameter: exceptions -> rules -> results
//! ```

mod activation;
mod exceptions;
mod existing;
mod index;
mod matching;
mod outside;
mod params;
mod plugin_check;
mod plugin_host;
mod questions;
mod rules;
mod turns;
mod undetermined;
mod versions;

use celgate_cel::{Arena, Error, Value};

use self::activation::Trial;
pub(crate) use self::index::Index;
use self::matching::{Matching, Mismatch, View, is_exempt};
pub(crate) use self::outside::{Held, Outside};
use self::params::ParamSource;
use self::rules::Run;
pub(crate) use self::turns::Turns;
use crate::decision::{self, Decision, Outcome, RuleResult, Step, Subject};
use crate::document::{Field, Manifest};
use crate::engine::Engine;
use crate::model::{Actions, Binding, Enforced, Format, Params, Policy, Target};
use crate::request::Admission;

/// Enough for most policies, so that the arena is allocated once for a request.
const SCRATCH_BYTES: usize = 4000;

/// How a request is to be judged, beyond what it says itself.
#[derive(Default)]
pub(crate) struct Options {
    /// The file that the object comes from.
    pub(crate) manifest: Option<Manifest>,
    pub(crate) is_payload: bool,
    pub(crate) explain: bool,
}

/// The decision in the making.
struct Report<'e> {
    decision: Decision<'e>,
    options: Options,
}

struct Judgment<'a, 'r> {
    engine: &'a Engine,
    admission: &'a Admission<'r>,
    outside: &'a Outside<'r>,
    arena: &'a Arena,
}

pub(crate) fn judge<'e, 'r>(
    engine: &'e Engine,
    admission: &Admission<'r>,
    outside: Outside<'r>,
    options: Options,
) -> Decision<'e> {
    let candidates = match options.explain || options.is_payload {
        true => engine.index.all().into(),
        false => engine.index.candidates(admission),
    };
    let results = Vec::with_capacity(candidates.len().min(64));
    let mut report = Report {
        decision: Decision { subject: Subject::of(admission), results, ..Decision::default() },
        options,
    };
    let mut arena = Arena::with_capacity(SCRATCH_BYTES);
    for index in candidates.iter() {
        Judgment { engine, admission, outside: &outside, arena: &arena }
            .policy(&engine.policies[*index], &mut report);
        arena.reset();
    }
    Decision {
        assumptions: outside.assumptions.into_inner(),
        failed_plugins: outside.failed_plugins.into_inner(),
        ..report.decision
    }
}

impl<'a, 'r> Judgment<'a, 'r> {
    fn policy<'e: 'a>(&self, enforced: &'e Enforced, report: &mut Report<'e>) {
        let policy: &'e Policy = &enforced.policy;
        if enforced.bindings.is_empty() {
            return report.note(
                policy,
                || "does not match: no binding names it".to_owned(),
                Vec::new,
            );
        }
        let view = match self.view(policy, report.options.is_payload) {
            Ok(Ok(view)) => view,
            Ok(Err(mismatch)) => {
                return report.note(policy, || mismatch.describe(self.admission), Vec::new);
            }
            Err(error) => return report.stopped(enforced, None, &error),
        };
        report.note(policy, || view.describe(), Vec::new);
        if let Some(fault) = &policy.fault {
            return report.misconfigured(policy, None, fault);
        }
        let source = match &policy.params {
            Params::OfKind { api_version, kind } => {
                match ParamSource::of(api_version, kind, self.outside, &self.engine.parameters) {
                    Ok(source) => Some(source),
                    Err(error) => return report.stopped(enforced, None, &error),
                }
            }
            Params::None | Params::Inline(_) => None,
        };
        for binding in &enforced.bindings {
            if let Err(error) =
                self.binding(enforced, source.as_ref(), &mut Run { report, policy, binding, view })
            {
                report.stopped(enforced, Some(binding), &error);
            }
        }
    }

    fn view(
        &self,
        policy: &'a Policy,
        is_payload: bool,
    ) -> Result<Result<View<'a>, Mismatch>, Error> {
        let admission = self.admission;
        Ok(match &policy.target {
            Target::Payloads if is_payload => Ok(View::AsSent),
            Target::Requests { matcher, controllers, namespace } if !is_payload => {
                match namespace {
                    _ if is_exempt(policy.format, admission.resource) => Err(Mismatch::Exempt),
                    Some(own)
                        if !admission.is_namespaced()
                            || !own.is_empty() && own != admission.namespace =>
                    {
                        Err(Mismatch::OtherNamespace)
                    }
                    _ => self.matching(policy).apply(matcher, controllers)?,
                }
            }
            _ => Err(Mismatch::Mode),
        })
    }

    fn matching(&self, policy: &Policy) -> Matching<'a, 'r> {
        Matching {
            admission: self.admission,
            outside: self.outside,
            arena: self.arena,
            format: policy.format,
        }
    }

    fn binding<'e: 'a>(
        &self,
        enforced: &'e Enforced,
        source: Option<&ParamSource<'a, 'r>>,
        run: &mut Run<'_, 'e>,
    ) -> Result<(), Error> {
        let Run { policy, binding, view, .. } = *run;
        if let (Some(matcher), Some(name)) = (&binding.matcher, &binding.name) {
            let outcome = self.matching(policy).apply(matcher, &[])?;
            run.note(|| {
                format!(
                    "its binding '{name}' {}",
                    outcome
                        .map_or_else(|mismatch| mismatch.describe(self.admission), View::describe)
                )
            });
            if outcome.is_err() {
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
            run.conclude(Outcome::Skip, "its binding found no parameter");
        }
        for params in all_params {
            let trial = Trial {
                policy,
                admission: self.admission,
                outside: self.outside,
                arena: self.arena,
                object: view.show(self.admission.object, self.arena),
                old_object: view.show(self.admission.old_object, self.arena),
                params: *params,
                allowed_images: &[],
                allowed_values: &[],
            };
            let trial = if enforced.exceptions.is_empty() {
                Some(trial)
            } else {
                run.apply_exceptions(trial, &enforced.exceptions)
            };
            if let Some(trial) = trial {
                run.evaluate(trial);
            }
        }
        Ok(())
    }
}

impl<'e> Report<'e> {
    /// Kubernetes denies for this whatever the binding's actions are.
    fn misconfigured(&mut self, policy: &'e Policy, binding: Option<&'e Binding>, error: &str) {
        let message = format!(
            "failed to configure {}: {error}",
            if binding.is_some() { "binding" } else { "policy" }
        );
        let actions = policy.on_error(if policy.format == Format::Kubernetes {
            Actions::DENY
        } else {
            policy.actions
        });
        self.decision.results.push(RuleResult::new(
            policy,
            binding,
            Outcome::Error,
            message.into(),
            actions,
        ));
    }

    #[inline]
    fn note(
        &mut self,
        policy: &'e Policy,
        summary: impl FnOnce() -> String,
        steps: impl FnOnce() -> Vec<celgate_cel::Step>,
    ) {
        if self.options.explain {
            let steps = steps().into_iter().map(|step| Step {
                depth: step.depth,
                expression: step.expression,
                value: step.value,
            });
            self.decision.explanations.push(decision::Explanation {
                policy: &policy.name,
                summary: summary(),
                steps: steps.collect(),
            });
        }
    }

    /// Rules test `kind` and `apiVersion` to choose a branch, so those are never at fault.
    fn fields(&self, fields: Vec<celgate_cel::Field>, view: View<'_>) -> Vec<Field> {
        let is_at_fault = |path: &String| {
            !path.is_empty()
                && (self.options.is_payload || !matches!(path.as_str(), "kind" | "apiVersion"))
        };
        let fields = fields.into_iter().filter(|field| is_at_fault(&field.path.to_string()));
        let fields = fields.map(|field| {
            let (path, manifest) = (view.own_path(field.path), self.options.manifest.as_ref());
            Field {
                location: manifest.map(|manifest| manifest.locate_field(&path)),
                defaulted: !field.missing
                    && manifest.is_some_and(|manifest| {
                        manifest.node_at(&path).is_none_or(|node| node.position.is_none())
                    }),
                path: path.to_string(),
                missing: field.missing,
                value: field.value,
            }
        });
        fields.collect()
    }
}
