//! Policy exceptions.

use std::sync::Arc;

use celgate_cel::{Error, Value};

use super::activation::Activation;
use super::lookup_cache::ClusterKind;
use super::validation::BindingEvaluator;
use crate::decision::Outcome;
use crate::policy::{Exception, FailurePolicy};

impl<'e> BindingEvaluator<'_, 'e> {
    /// The activation to evaluate the rules with, or `None` once a result has been recorded.
    pub(super) fn apply_exceptions<'a, 'r>(
        &mut self,
        activation: Activation<'a, 'r>,
        exceptions: &'a [Arc<Exception>],
    ) -> Option<Activation<'a, 'r>> {
        let mut matching: Vec<&Exception> = Vec::new();
        let mut unknown = None;
        let rule = self.rule_name().unwrap_or_default();
        for exception in exceptions.iter().filter(|it| it.is_for_rule(activation.policy, rule)) {
            if exception.expires.is_some_and(|expires| activation.lookups.now() >= expires) {
                self.note(|| format!("the exception {} has expired", exception.name));
                continue;
            }
            match self.exception_holds(activation, exception) {
                Ok(true) => matching.push(exception),
                Err(error) if error.is_unknown() => unknown = unknown.or(Some(error)),
                Err(error) if self.policy.failure_policy == FailurePolicy::Fail => {
                    self.record_error(format!("the exception {} failed: {error}", exception.name));
                    return None;
                }
                Ok(false) | Err(_) => {}
            }
        }
        let exempting = matching.iter().filter(|exception| {
            exception.images.is_empty()
                && exception.values.is_empty()
                && exception.exclusions.is_empty()
        });
        // Of several with the highest priority, the first decides.
        if let Some(deciding) = exempting.clone().rev().max_by_key(|exception| exception.priority) {
            let names = exempting.map(|exception| match &exception.reason {
                Some(reason) => format!("{} ({})", exception.name, reason.trim()),
                None => exception.name.clone(),
            });
            let (outcome, verb) = if deciding.reports_pass {
                (Outcome::Pass, "passed")
            } else {
                (Outcome::Skip, "skipped")
            };
            self.record(
                outcome,
                format!(
                    "rule is {verb} due to policy exception: {}",
                    Vec::from_iter(names).join(", ")
                ),
            );
            return None;
        } else if let Some(unknown) = unknown {
            self.record_undetermined(&unknown);
            return None;
        }
        let gather = |list: fn(&Exception) -> &[String]| -> &'a [Value<'a>] {
            let values = matching
                .iter()
                .flat_map(|exception| list(exception))
                .map(|text| Value::String(text));
            activation.arena.alloc_slice_copy(&Vec::from_iter(values))
        };
        let exclusions =
            Vec::from_iter(matching.iter().flat_map(|exception| &exception.exclusions));
        Some(Activation {
            exclusions: activation.arena.alloc_slice_copy(&exclusions),
            allowed_images: gather(|exception| &exception.images),
            allowed_values: gather(|exception| &exception.values),
            ..activation
        })
    }

    /// For a controller, whether the exception holds for that or for its template as a Pod. It is
    /// written for one of the two, so an error in the other means nothing.
    fn exception_holds(
        &mut self,
        activation: Activation<'_, '_>,
        exception: &Exception,
    ) -> Result<bool, Error> {
        let mut holds = |activation, view: &str| {
            let label = format!("exception {}{view}: condition", exception.name);
            self.first_false_condition(activation, &exception.conditions, &label)
                .map(|it| it.is_none())
        };
        let as_sent = holds(activation.as_sent(), "");
        let is_only_view =
            activation.controller.is_none() || activation.lookups.kind == ClusterKind::KyvernoTest;
        if is_only_view || as_sent == Ok(true) {
            return as_sent;
        }
        match (as_sent, holds(activation, ", for the template as a Pod")) {
            (_, Ok(true)) => Ok(true),
            (Err(error), _) if error.is_unknown() => Err(error),
            (_, Err(error)) if error.is_unknown() => Err(error),
            (Err(error), Err(_)) => Err(error),
            _ => Ok(false),
        }
    }
}
