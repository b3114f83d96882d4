//! Collects one request's results and explanations.

use celgate_cel::Segment;

use super::Options;
use super::images::Unverified;
use super::lookup_cache::LookupCache;
use super::matching::View;
use crate::decision::{Decision, Explanation, Outcome, RuleResult, Step};
use crate::document::{Field, FieldLocator};
use crate::policy::{Actions, Binding, Policy};

pub(super) struct DecisionBuilder<'e> {
    pub(super) decision: Decision<'e>,
    pub(super) options: Options,
    pub(super) unverified: Vec<Unverified>,
}

impl<'e> DecisionBuilder<'e> {
    pub(super) fn new(decision: Decision<'e>, options: Options) -> Self {
        DecisionBuilder { decision, options, unverified: Vec::new() }
    }

    /// Moves what plugins have logged into the decision, where a Secret's values can be scrubbed.
    pub(super) fn take_plugin_log(&mut self, lookups: &LookupCache<'_>) {
        self.decision.plugin_log.extend(lookups.take_plugin_log());
    }

    pub(super) fn finish(mut self, lookups: LookupCache<'_>) -> Decision<'e> {
        let Decision { plugin_log, explanations, .. } = &mut self.decision;
        for line in plugin_log.iter() {
            if let Some(last) = explanations.iter().rposition(|it| it.policy == line.policy) {
                let (policy, summary) = (explanations[last].policy, line.text.clone());
                explanations.insert(last + 1, Explanation { policy, summary, steps: Vec::new() });
            }
        }
        Decision {
            assumptions: lookups.assumptions.into_vec(),
            failed_plugins: lookups.failed_plugins.into_inner(),
            ..self.decision
        }
    }

    /// Records an error in compiling, matching or finding parameters.
    pub(super) fn misconfigured(
        &mut self,
        policy: &'e Policy,
        binding: Option<&'e Binding>,
        error: &str,
    ) {
        let part = if binding.is_some() { "binding" } else { "policy" };
        let message = format!("failed to configure {part}: {error}").into();
        let actions =
            if policy.dialect.misconfiguration_denies { Actions::DENY } else { policy.actions };
        let actions = policy.on_error(actions);
        self.decision.results.push(RuleResult::new(
            policy,
            binding,
            Outcome::Error,
            message,
            actions,
        ));
    }

    /// Whether `policy` is one of several alternative rules, and another has passed or failed.
    #[inline]
    pub(super) fn has_applied_alternative(&self, policy: &Policy) -> bool {
        let Some(rule) = policy.rule.as_ref().filter(|rule| rule.is_alternative) else {
            return false;
        };
        self.decision.results.iter().any(|result| {
            matches!(result.outcome, Outcome::Pass | Outcome::Fail)
                && result.policy.manifest.is_clone_of(&policy.manifest)
                && result.policy.rule.as_ref().is_none_or(|other| other.path != rule.path)
        })
    }

    /// Records an explanation, if the request asked for them.
    #[inline]
    pub(super) fn note(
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
            self.decision.explanations.push(Explanation {
                policy: &policy.name,
                summary: match &policy.rule {
                    Some(rule) => format!("rule {}: {}", rule.name, summary()),
                    None => summary(),
                },
                steps: steps.collect(),
            });
        }
    }

    /// For a request that comes from a file.
    pub(super) fn locator(&self) -> Option<FieldLocator<'_>> {
        self.options.manifest.as_ref().map(FieldLocator::new)
    }

    pub(super) fn fields(&self, fields: Vec<celgate_cel::Field>, view: View<'_>) -> Vec<Field> {
        let mut locator = self.locator();
        fields.into_iter().filter_map(|field| self.field(field, view, locator.as_mut())).collect()
    }

    /// Rules test `kind` and `apiVersion` to choose a branch, so those are never at fault.
    pub(super) fn field(
        &self,
        field: celgate_cel::Field,
        view: View<'_>,
        locator: Option<&mut FieldLocator<'_>>,
    ) -> Option<Field> {
        let is_type = |key: &str| !self.options.is_payload && matches!(key, "kind" | "apiVersion");
        if field.path.0.is_empty()
            || matches!(&field.path.0[..], [Segment::Key(key)] if is_type(key))
        {
            return None;
        }
        let path = view.own_path(field.path);
        let located = locator.map(|locator| locator.locate(&path));
        Some(Field {
            defaulted: !field.missing && located.as_ref().is_some_and(|it| !it.is_written),
            location: located.map(|it| it.location),
            path: path.text(),
            missing: field.missing,
            value: field.value,
            mutated_by: None,
        })
    }
}
