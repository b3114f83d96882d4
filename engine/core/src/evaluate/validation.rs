//! A matched policy's conditions, validations and audit annotations.

use std::borrow::Cow;

use celgate_cel::{Error, Explanation, Program, REDACTED, Value};

use super::activation::{Activation, BUDGET, Phase, PhaseScope};
use super::builder::DecisionBuilder;
use super::exclusions::{holds, remove_excluded};
use super::existing::{allows_any_violation, allows_existing, is_existing};
use super::matching::View;
use crate::decision::{Outcome, RuleResult};
use crate::policy::{
    Actions, Binding, FailurePolicy, FailurePolicyScope, MessageExpression, Policy, Test,
    Validation,
};

const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";
pub(super) const MAX_MESSAGE_BYTES: usize = 5 * 1024;
const MAX_ANNOTATION_BYTES: usize = 10 * 1024;

/// Where a policy's cost budget ran out. That voids its results so far.
#[derive(Debug, thiserror::Error)]
pub(super) enum OutOfBudget {
    #[error("{OUT_OF_BUDGET}")]
    Expression,
    #[error("failed messageExpression: {OUT_OF_BUDGET}")]
    MessageExpression,
}

/// Evaluates one matched policy under one binding, and records the results.
pub(super) struct BindingEvaluator<'s, 'e> {
    pub(super) builder: &'s mut DecisionBuilder<'e>,
    pub(super) policy: &'e Policy,
    pub(super) binding: &'e Binding,
    pub(super) view: View<'s>,
}

impl<'e> BindingEvaluator<'_, 'e> {
    pub(super) fn evaluate(&mut self, activation: Activation<'_, '_>) {
        if !self.policy.expressions.conditions.is_empty()
            && !self.meets_conditions(&PhaseScope::new(activation, Phase::Conditions))
        {
            return;
        }
        let start = self.builder.decision.results.len();
        let scope = PhaseScope::new(activation, Phase::Validations);
        let has_message = |it: &Validation| it.message_program.is_some();
        let messages = (self.policy.dialect.runs_all_messages
            && self.policy.expressions.validations.iter().any(has_message))
        .then(|| PhaseScope::new(activation, Phase::Annotations));
        let outcome = self
            .validate(&scope, messages.as_ref().unwrap_or(&scope))
            .and_then(|()| messages.iter().try_for_each(|_| charge_all_messages(&scope)))
            .and_then(|()| self.annotate(activation));
        if let Err(out_of_budget) = outcome {
            self.builder.decision.results.truncate(start);
            self.record_error(out_of_budget.to_string());
        }
        if let Some(rules) = &self.policy.expressions.images {
            self.check_images(&scope, rules, start);
        }
        if self.builder.decision.results.len() == start {
            let applicability = self.policy.expressions.applicability.as_ref();
            self.record_pass(applicability.map_or(Ok(true), |it| scope.test(&it.program)));
        }
    }

    /// Whether the policy's conditions all hold. Any other outcome is recorded.
    pub(super) fn meets_conditions<'a>(&mut self, scope: &'a PhaseScope<'a, '_>) -> bool
    where
        'e: 'a,
    {
        match self.first_false_in(scope, &self.policy.expressions.conditions, "condition") {
            Ok(None) => return true,
            Ok(Some(name)) => {
                self.record(Outcome::Skip, (self.policy.dialect.wording.false_condition)(name));
            }
            Err(error) if error.is_unknown() => self.record_undetermined(&error),
            Err(error) => self.condition_failed(&error),
        }
        false
    }

    /// Whether the policy's filters let the request in. An error in one is recorded.
    pub(super) fn passes_filters(&mut self, activation: Activation<'_, '_>) -> bool {
        match self.first_false_condition(activation, &self.policy.expressions.filters, "filter") {
            Ok(false_filter) => return false_filter.is_none(),
            Err(error) if error.is_unknown() => self.record_undetermined(&error),
            Err(error) => self.record_error(error.to_string()),
        }
        false
    }

    /// Records that no validation failed.
    fn record_pass(&mut self, applies: Result<bool, Error>) {
        let skip_reason =
            self.policy.expressions.applicability.as_ref().and_then(|it| it.skip_reason);
        // The verdict is the same either way, so an error counts as a pass.
        match (applies, skip_reason) {
            (Ok(false), Some(reason)) => self.record(Outcome::Skip, reason),
            (Ok(false), None) => self.note(|| "it found nothing to judge".to_owned()),
            _ => self.record(Outcome::Pass, ""),
        }
    }

    /// The name of a false condition, if there is one. A false condition wins over an unknown
    /// one, and an unknown one over errors.
    pub(super) fn first_false_condition<'c>(
        &mut self,
        activation: Activation<'_, '_>,
        conditions: &'c [(String, Program)],
        label: &str,
    ) -> Result<Option<&'c str>, Error> {
        if conditions.is_empty() {
            return Ok(None);
        }
        self.first_false_in(&PhaseScope::new(activation, Phase::Conditions), conditions, label)
    }

    fn first_false_in<'a, 'c: 'a>(
        &mut self,
        scope: &'a PhaseScope<'a, '_>,
        conditions: &'c [(String, Program)],
        label: &str,
    ) -> Result<Option<&'c str>, Error> {
        let mut first_false = None;
        let mut errors = Vec::new();
        for (name, program) in conditions {
            let outcome = scope.test(program);
            self.trace(scope, program, &outcome, || format!("{label} '{name}'"));
            match outcome {
                _ if scope.budget.is_exhausted() => return Err(Error::new(OUT_OF_BUDGET)),
                Ok(true) => {}
                Ok(false) => first_false = first_false.or(Some(name.as_str())),
                Err(error) => errors.push((program, error)),
            }
        }
        if first_false.is_some() || errors.is_empty() {
            return Ok(first_false);
        } else if let Some((_, unknown)) = errors.iter().find(|(_, error)| error.is_unknown()) {
            return Err(unknown.clone());
        }
        let errors = Vec::from_iter(
            errors.iter().map(|(program, error)| self.describe(scope, program, error).0),
        );
        let all = errors.join(", ");
        Err(Error::new(if errors.len() == 1 { all } else { format!("[{all}]") }))
    }

    fn validate<'a>(
        &mut self,
        scope: &'a PhaseScope<'a, '_>,
        messages: &'a PhaseScope<'a, '_>,
    ) -> Result<(), OutOfBudget>
    where
        'e: 'a,
    {
        for (index, validation) in self.policy.expressions.validations.iter().enumerate() {
            let enforcement =
                self.policy.enforcement(validation.actions.unwrap_or(self.binding.actions));
            scope.enforcement.set(enforcement);
            let activation = || Activation { enforcement, ..scope.activation };
            let program = match &validation.test {
                Test::Expression(program) => program,
                Test::Plugin(check) => {
                    let results = self.plugin_results(activation(), validation, check);
                    self.record_for(index, results);
                    continue;
                }
                Test::Rego(check) => {
                    let results = self.rego_results(activation(), validation, check);
                    self.record_for(index, results);
                    continue;
                }
            };
            scope.forget_offenders();
            let outcome = holds(scope, validation, program);
            if scope.budget.is_exhausted() {
                return Err(OutOfBudget::Expression);
            }
            self.trace(scope, program, &outcome, || format!("validation {index}"));
            if outcome == Ok(true) {
                continue;
            }
            let result = self.violation(scope, messages, validation, program, outcome.err());
            if scope.budget.is_exhausted() {
                return Err(OutOfBudget::MessageExpression);
            }
            let is_last = self.policy.dialect.stops_at_first_failure
                && result.is_violation()
                && !result.is_undetermined();
            self.builder.decision.results.push(RuleResult { validation: Some(index), ..result });
            if is_last {
                break;
            }
        }
        Ok(())
    }

    fn record_for(&mut self, validation: usize, results: Vec<RuleResult<'e>>) {
        let numbered = |result| RuleResult { validation: Some(validation), ..result };
        self.builder.decision.results.extend(results.into_iter().map(numbered));
    }

    #[cold]
    fn violation<'a>(
        &self,
        scope: &'a PhaseScope<'a, '_>,
        messages: &'a PhaseScope<'a, '_>,
        validation: &'e Validation,
        program: &Program,
        error: Option<Error>,
    ) -> RuleResult<'e>
    where
        'e: 'a,
    {
        let actions = validation.actions.unwrap_or(self.binding.actions);
        let (mut result, explanation) = match error {
            Some(error) if error.is_unknown() => return self.undetermined(&error, actions),
            Some(error) => {
                let (text, explanation) = self.describe(scope, program, &error);
                let fields = explanation.as_ref().map_or(&[][..], |it| &it.fields);
                match scope.is_outage_of_unchanged(fields) {
                    true => (self.despite_outage(&text), explanation),
                    false => (self.validation_error(&text, actions), explanation),
                }
            }
            None => {
                let mut explanation = scope.explain(program, false);
                remove_excluded(scope, validation, &mut explanation);
                let message = self.message(messages, validation);
                let message = scope.with_image_reasons(message, &explanation.fields);
                // An unsigned image does not excuse another one in its place.
                let has_new_image = || {
                    self.policy.expressions.images.is_some() && scope.has_new_image() != Ok(false)
                };
                let is_tolerated = match allows_existing(scope.activation, self.view) {
                    Ok(true) if has_new_image() => Ok(false),
                    Ok(false) => Ok(false),
                    allows => is_existing(scope.activation, program, &explanation)
                        .and_then(|is_existing| Ok(is_existing && allows?)),
                };
                let is_tolerated = match is_tolerated {
                    Ok(false) => allows_any_violation(scope.activation),
                    other => other,
                };
                match is_tolerated {
                    Ok(is_tolerated) => {
                        (self.failure(validation, message, is_tolerated), Some(explanation))
                    }
                    Err(unknown) => return self.undetermined(&unknown, actions),
                }
            }
        };
        result.fields = explanation
            .map_or(Vec::new(), |explanation| self.builder.fields(explanation.fields, self.view));
        result
    }

    pub(super) fn failure(
        &self,
        validation: &Validation,
        message: Cow<'e, str>,
        is_tolerated: bool,
    ) -> RuleResult<'e> {
        let actions = validation.actions.unwrap_or(self.binding.actions);
        match is_tolerated {
            true => self.result(
                Outcome::Skip,
                format!("an existing violation is allowed to stay: {message}"),
                actions,
            ),
            false => RuleResult {
                reason: validation.reason,
                ..self.result(Outcome::Fail, message, actions)
            },
        }
    }

    fn message<'a>(&self, scope: &'a PhaseScope<'a, '_>, validation: &'e Validation) -> Cow<'e, str>
    where
        'e: 'a,
    {
        let fallback = Cow::Borrowed(validation.message.as_str());
        let Some(program) = &validation.message_program else { return fallback };
        let outcome = scope.run(program).and_then(Value::known);
        if outcome.as_ref().is_err_and(|error| error.is_cancellation() || error.is_unknown())
            || !validation.message_has_no_values && scope.explain(program, false).reveals_secret
        {
            return fallback;
        }
        match (self.policy.dialect.message_expression, outcome) {
            (
                MessageExpression::Verbatim | MessageExpression::Template,
                Ok(Value::String(text)),
            ) if !text.is_empty() => truncate(text, MAX_MESSAGE_BYTES).to_owned().into(),
            (MessageExpression::Verbatim, Err(error)) => {
                format!("failed to evaluate message expression: {error}").into()
            }
            (MessageExpression::SingleLine, Ok(Value::String(text)))
                if (1..=MAX_MESSAGE_BYTES).contains(&text.trim().len())
                    && !text.trim().contains('\n') =>
            {
                text.trim().to_owned().into()
            }
            _ => fallback,
        }
    }

    pub(super) fn annotate(&mut self, activation: Activation<'_, '_>) -> Result<(), OutOfBudget> {
        let policy = self.policy;
        if policy.expressions.annotations.is_empty() {
            return Ok(());
        }
        let scope = PhaseScope::new(activation, Phase::Annotations);
        for (key, program) in &policy.expressions.annotations {
            let error = match scope.run(program).and_then(Value::known) {
                _ if scope.budget.is_exhausted() => return Err(OutOfBudget::Expression),
                Ok(Value::Null) => continue,
                // An annotation changes no verdict, so an unknown one is left out.
                Err(error) if error.is_unknown() => continue,
                Ok(Value::String(text)) if text.trim().is_empty() => continue,
                Ok(Value::String(text)) => {
                    let text = if scope.explain(program, false).reveals_secret {
                        REDACTED
                    } else {
                        text.trim()
                    };
                    self.builder.decision.annotations.push((
                        &policy.name,
                        key,
                        truncate(text, MAX_ANNOTATION_BYTES).to_owned(),
                    ));
                    continue;
                }
                Ok(other) => {
                    Error::new(format!("expected a string or null, got {}", other.type_name()))
                }
                Err(error) => error,
            };
            let actions = if policy.dialect.annotation_error_denies {
                Actions::DENY
            } else {
                self.binding.actions
            };
            let result = self.validation_error(&self.describe(&scope, program, &error).0, actions);
            self.builder.decision.results.push(result);
        }
        Ok(())
    }

    /// The error in the format's wording, unless its text could give a Secret's data away.
    pub(super) fn describe<'a>(
        &self,
        scope: &'a PhaseScope<'a, '_>,
        program: &Program,
        error: &Error,
    ) -> (String, Option<Explanation>) {
        let explanation = (!error.is_cancellation()).then(|| scope.explain(program, false));
        let cause = match &explanation {
            Some(explanation) if explanation.reveals_secret => {
                format!("{REDACTED}, since it could show a Secret's data")
            }
            _ => truncate(&error.to_string(), MAX_MESSAGE_BYTES).to_owned(),
        };
        ((self.policy.dialect.wording.expression_error)(program.source(), cause), explanation)
    }

    pub(super) fn validation_error(&self, text: &str, actions: Actions) -> RuleResult<'e> {
        let message = format!("{}{text}", self.policy.dialect.wording.validation_error_prefix);
        match self.policy.dialect.error_is_failure {
            true => self.result(Outcome::Fail, message, actions),
            false => self.result(Outcome::Error, message, self.policy.on_rule_error(actions)),
        }
    }

    fn condition_failed(&mut self, error: &Error) {
        let dialect = self.policy.dialect;
        match (dialect.failure_policy_covers, self.policy.failure_policy) {
            (FailurePolicyScope::Matching, FailurePolicy::Ignore) => {
                self.record(Outcome::Skip, error.to_string());
            }
            _ => self.record_error(format!("{}{error}", dialect.wording.condition_error_prefix)),
        }
    }

    pub(super) fn record_error(&mut self, message: String) {
        let actions = self.policy.on_rule_error(self.binding.actions);
        let result = self.result(Outcome::Error, message, actions);
        self.builder.decision.results.push(result);
    }

    pub(super) fn record(&mut self, outcome: Outcome, message: impl Into<Cow<'e, str>>) {
        let result = self.result(outcome, message, self.binding.actions);
        self.builder.decision.results.push(result);
    }

    pub(super) fn result(
        &self,
        outcome: Outcome,
        message: impl Into<Cow<'e, str>>,
        actions: Actions,
    ) -> RuleResult<'e> {
        let result =
            RuleResult::new(self.policy, Some(self.binding), outcome, message.into(), actions);
        RuleResult { rule: self.rule_name(), ..result }
    }

    pub(super) fn rule_name(&self) -> Option<&'e str> {
        self.policy.rule_name(self.view.controller())
    }

    pub(super) fn note(&mut self, summary: impl FnOnce() -> String) {
        self.builder.note(self.policy, summary, Vec::new);
    }

    fn trace<'a>(
        &mut self,
        scope: &'a PhaseScope<'a, '_>,
        program: &Program,
        outcome: &Result<bool, Error>,
        label: impl FnOnce() -> String,
    ) {
        let summary = || match outcome {
            Ok(holds) => format!("{} is {holds}", label()),
            Err(error) if error.is_unknown() => format!("{} is undetermined", label()),
            Err(_) => format!("{} ends in an error", label()),
        };
        let ran_out = || outcome.as_ref().is_err_and(Error::is_cancellation);
        self.builder.note(self.policy, summary, || {
            if ran_out() { Vec::new() } else { scope.explain(program, true).steps }
        });
    }
}

/// Runs every `messageExpression` on what the validations left of the budget.
fn charge_all_messages(validations: &PhaseScope<'_, '_>) -> Result<(), OutOfBudget> {
    let expressions = &validations.activation.policy.expressions;
    let programs = expressions.validations.iter().filter_map(|it| it.message_program.as_ref());
    let left = BUDGET.saturating_sub(validations.budget.spent());
    let scope = PhaseScope::new(validations.activation, Phase::Annotations);
    programs.for_each(|program| drop(scope.run(program)));
    if scope.budget.spent() > left { Err(OutOfBudget::MessageExpression) } else { Ok(()) }
}

pub(super) fn truncate(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
