//! Collects one request's results and explanations.

use super::Options;
use super::matching::View;
use crate::decision::{Decision, Explanation, Outcome, RuleResult, Step};
use crate::document::Field;
use crate::policy::{Actions, Binding, Policy};

pub(super) struct DecisionBuilder<'e> {
    pub(super) decision: Decision<'e>,
    pub(super) options: Options,
}

impl<'e> DecisionBuilder<'e> {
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
                summary: summary(),
                steps: steps.collect(),
            });
        }
    }

    /// Rules test `kind` and `apiVersion` to choose a branch, so those are never at fault.
    pub(super) fn fields(&self, fields: Vec<celgate_cel::Field>, view: View<'_>) -> Vec<Field> {
        let is_at_fault = |path: &String| {
            !path.is_empty()
                && (self.options.is_payload || !matches!(path.as_str(), "kind" | "apiVersion"))
        };
        let fields = fields.into_iter().filter(|field| is_at_fault(&field.path.to_string()));
        let fields = fields.map(|field| {
            let path = view.own_path(field.path);
            let manifest = self.options.manifest.as_ref();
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
