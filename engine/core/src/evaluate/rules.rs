//! A matched policy's conditions, validations and audit annotations.

use std::borrow::Cow;

use celgate_cel::{Error, Explanation, Program, REDACTED, Value};

use super::Report;
use super::activation::{Activation, Phase, Trial};
use super::existing::is_existing;
use super::matching::View;
use crate::decision::{Outcome, RuleResult};
use crate::model::{Actions, Binding, Format, Policy, Test, Validation};

const OUT_OF_BUDGET: &str =
    "validation failed due to running out of cost budget, no further validation rules will be run";
const MOST_MESSAGE_BYTES: usize = 5 * 1024;
const MOST_ANNOTATION_BYTES: usize = 10 * 1024;

/// Records what one policy, under one binding, comes to.
pub(super) struct Run<'s, 'e> {
    pub(super) report: &'s mut Report<'e>,
    pub(super) policy: &'e Policy,
    pub(super) binding: &'e Binding,
    pub(super) view: View<'s>,
}

impl<'e> Run<'_, 'e> {
    pub(super) fn evaluate(&mut self, trial: Trial<'_, '_>) {
        let is_kyverno = self.policy.format == Format::Kyverno;
        match self.all_hold(trial, &self.policy.expressions.conditions, "condition") {
            Ok(None) => {}
            Ok(Some(name)) => {
                return self.conclude(Outcome::Skip, format!("the condition '{name}' is false"));
            }
            Err(error) if error.is_unknown() => return self.leave_open(&error),
            Err(error) if is_kyverno && self.policy.ignores_errors => {
                return self.conclude(Outcome::Skip, error.to_string());
            }
            Err(error) if is_kyverno => {
                return self
                    .error(format!("failed to load context: {error}"), self.binding.actions);
            }
            Err(error) => return self.error(error.to_string(), self.binding.actions),
        }
        let start = self.report.decision.results.len();
        if let Err(message) = self.validate(trial).and_then(|()| self.annotate(trial)) {
            self.report.decision.results.truncate(start);
            self.error(message, self.binding.actions);
        } else if self.report.decision.results.len() == start {
            self.conclude(Outcome::Pass, "");
        }
    }

    /// The name of a false condition, if there is one. A false one wins over an unknown one, and
    /// that over errors.
    pub(super) fn all_hold<'c>(
        &mut self,
        trial: Trial<'_, '_>,
        conditions: &'c [(String, Program)],
        label: &str,
    ) -> Result<Option<&'c str>, Error> {
        if conditions.is_empty() {
            return Ok(None);
        }
        let activation = Activation::new(trial, Phase::Conditions);
        let (mut first_false, mut errors) = (None, Vec::new());
        for (name, program) in conditions {
            let outcome = activation.test(program);
            self.trace(&activation, program, &outcome, || format!("{label} '{name}'"));
            match outcome {
                _ if activation.budget.is_exhausted() => return Err(Error::new(OUT_OF_BUDGET)),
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
            errors.iter().map(|(program, error)| self.describe(&activation, program, error).0),
        );
        let all = errors.join(", ");
        Err(Error::new(if errors.len() == 1 { all } else { format!("[{all}]") }))
    }

    /// An error means that the budget ran out, which voids the results.
    fn validate(&mut self, trial: Trial<'_, '_>) -> Result<(), String> {
        let activation = Activation::new(trial, Phase::Validations);
        for (index, validation) in self.policy.expressions.validations.iter().enumerate() {
            let program = match &validation.test {
                Test::Expression(program) => program,
                Test::Plugin(check) => {
                    let results = self.plugin_results(trial, validation, check).into_iter();
                    self.report.decision.results.extend(
                        results.map(|result| RuleResult { validation: Some(index), ..result }),
                    );
                    continue;
                }
            };
            let outcome = activation.test(program);
            if activation.budget.is_exhausted() {
                return Err(OUT_OF_BUDGET.to_owned());
            }
            self.trace(&activation, program, &outcome, || format!("validation {index}"));
            if outcome == Ok(true) {
                continue;
            }
            let result = self.violation(&activation, validation, program, outcome.err());
            if activation.budget.is_exhausted() {
                return Err(format!("failed messageExpression: {OUT_OF_BUDGET}"));
            }
            let is_last = self.policy.format == Format::Kyverno && !result.is_undetermined();
            self.report.decision.results.push(RuleResult { validation: Some(index), ..result });
            if is_last {
                break;
            }
        }
        Ok(())
    }

    #[cold]
    fn violation<'a>(
        &self,
        activation: &'a Activation<'a, '_>,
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
                let (text, explanation) = self.describe(activation, program, &error);
                (self.validation_error(text, actions), explanation)
            }
            None => {
                let explanation = activation.explain(program, false);
                let message = self.message(activation, validation);
                let is_tolerated = match self.policy.tolerates_existing {
                    true => is_existing(activation.trial, program, &explanation),
                    false => Ok(false),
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
            .map_or(Vec::new(), |explanation| self.report.fields(explanation.fields, self.view));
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

    fn message<'a>(
        &self,
        activation: &'a Activation<'a, '_>,
        validation: &'e Validation,
    ) -> Cow<'e, str>
    where
        'e: 'a,
    {
        let fallback = Cow::Borrowed(validation.message.as_str());
        let Some(program) = &validation.message_program else { return fallback };
        let is_kyverno = self.policy.format == Format::Kyverno;
        let outcome = activation.run(program).and_then(Value::known);
        if outcome.as_ref().is_err_and(|error| error.is_cancellation() || error.is_unknown())
            || activation.explain(program, false).reveals_secret
        {
            return fallback;
        }
        match outcome {
            Ok(Value::String(text)) if is_kyverno && !text.is_empty() => {
                cut(text, MOST_MESSAGE_BYTES).to_owned().into()
            }
            Ok(Value::String(text))
                if (1..=MOST_MESSAGE_BYTES).contains(&text.trim().len())
                    && !text.trim().contains('\n') =>
            {
                text.trim().to_owned().into()
            }
            Err(error) if is_kyverno => {
                format!("failed to evaluate message expression: {error}").into()
            }
            _ => fallback,
        }
    }

    fn annotate(&mut self, trial: Trial<'_, '_>) -> Result<(), String> {
        let policy = self.policy;
        if policy.expressions.annotations.is_empty() {
            return Ok(());
        }
        let activation = Activation::new(trial, Phase::Annotations);
        for (key, program) in &policy.expressions.annotations {
            let error = match activation.run(program).and_then(Value::known) {
                _ if activation.budget.is_exhausted() => return Err(OUT_OF_BUDGET.to_owned()),
                Ok(Value::Null) => continue,
                // Like a message, it only words the verdict.
                Err(error) if error.is_unknown() => continue,
                Ok(Value::String(text)) if text.trim().is_empty() => continue,
                Ok(Value::String(text)) => {
                    let text = if activation.explain(program, false).reveals_secret {
                        REDACTED
                    } else {
                        text.trim()
                    };
                    self.report.decision.annotations.push((
                        &policy.name,
                        key,
                        cut(text, MOST_ANNOTATION_BYTES).to_owned(),
                    ));
                    continue;
                }
                Ok(other) => {
                    Error::new(format!("expected a string or null, got {}", other.type_name()))
                }
                Err(error) => error,
            };
            // Kubernetes denies for this whatever the binding's actions are.
            let actions = if policy.format == Format::Kubernetes {
                Actions::DENY
            } else {
                self.binding.actions
            };
            let result =
                self.validation_error(self.describe(&activation, program, &error).0, actions);
            self.report.decision.results.push(result);
        }
        Ok(())
    }

    /// The error in the format's wording, unless its text could give a Secret's data away.
    fn describe<'a>(
        &self,
        activation: &'a Activation<'a, '_>,
        program: &Program,
        error: &Error,
    ) -> (String, Option<Explanation>) {
        let explanation = (!error.is_cancellation()).then(|| activation.explain(program, false));
        let cause = match &explanation {
            Some(explanation) if explanation.reveals_secret => {
                format!("{REDACTED}, since it could show a Secret's data")
            }
            _ => cut(&error.to_string(), MOST_MESSAGE_BYTES).to_owned(),
        };
        let text = match self.policy.format {
            Format::Kyverno => cause,
            _ => format!("expression '{}' resulted in error: {cause}", program.source()),
        };
        (text, explanation)
    }

    /// In Kyverno, `failurePolicy` does not cover these.
    pub(super) fn validation_error(&self, text: String, actions: Actions) -> RuleResult<'e> {
        match self.policy.format {
            Format::Kyverno => self.result(Outcome::Error, format!("error: {text}"), actions),
            _ => self.result(Outcome::Error, text, self.policy.on_error(actions)),
        }
    }

    pub(super) fn error(&mut self, message: String, actions: Actions) {
        let actions = if self.policy.format == Format::Kyverno {
            actions
        } else {
            self.policy.on_error(actions)
        };
        let result = self.result(Outcome::Error, message, actions);
        self.report.decision.results.push(result);
    }

    pub(super) fn conclude(&mut self, outcome: Outcome, message: impl Into<Cow<'e, str>>) {
        let result = self.result(outcome, message, self.binding.actions);
        self.report.decision.results.push(result);
    }

    fn result(
        &self,
        outcome: Outcome,
        message: impl Into<Cow<'e, str>>,
        actions: Actions,
    ) -> RuleResult<'e> {
        RuleResult::new(self.policy, Some(self.binding), outcome, message.into(), actions)
    }

    pub(super) fn note(&mut self, summary: impl FnOnce() -> String) {
        self.report.note(self.policy, summary, Vec::new);
    }

    fn trace<'a>(
        &mut self,
        activation: &'a Activation<'a, '_>,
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
        self.report.note(self.policy, summary, || {
            if ran_out() { Vec::new() } else { activation.explain(program, true).steps }
        });
    }
}

fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}
