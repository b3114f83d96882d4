//! The bodies `pattern`, `anyPattern`, `deny` and `foreach`, as validations.

use super::query::{BRACED, Term};
use super::sequence::Step;
use super::{Binding, Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, TRUE, concat, literal};
use crate::formats::cluster_policy::syntax::{
    Check, Condition, Conditions, ForEach, Pattern, PatternOutcome, Query, RuleError,
};

#[derive(Clone, PartialEq)]
pub(crate) struct Validation {
    pub(crate) test: Expr,
    pub(crate) message: String,
    pub(crate) message_expression: Option<Expr>,
}

impl Converter<'_> {
    /// One validation for each different message.
    pub(crate) fn check(
        &mut self,
        check: &Check,
        message: &Query,
        scope: &Scope<'_>,
    ) -> Result<Vec<Validation>, RuleError> {
        let validations = match check {
            Check::Pattern(pattern) => {
                vec![self.patterns(std::slice::from_ref(pattern), message, scope)?]
            }
            Check::AnyPattern(patterns) => vec![self.patterns(patterns, message, scope)?],
            Check::Deny(conditions) => self.deny(conditions, message, scope)?,
            Check::ForEach(loops) => loops
                .iter()
                .map(|it| self.for_each(it, message, scope))
                .collect::<Result<Vec<_>, _>>()?
                .concat(),
        };
        let mut merged: Vec<Validation> = Vec::new();
        for validation in validations {
            match merged.iter_mut().find(|it| {
                (&it.message, &it.message_expression)
                    == (&validation.message, &validation.message_expression)
            }) {
                Some(same) => same.test = same.test.clone().and(validation.test),
                None => merged.push(validation),
            }
        }
        Ok(merged)
    }

    fn patterns(
        &mut self,
        patterns: &[Pattern],
        message: &Query,
        scope: &Scope<'_>,
    ) -> Result<Validation, RuleError> {
        let root = scope.element.clone().unwrap_or_else(|| self.pod(self.object()));
        let outcomes = patterns.iter().map(|it| {
            self.pattern(it, &root.derived(root.expr.clone(), root.shape.clone()), false, scope)
        });
        let mut outcomes = outcomes.collect::<Result<Vec<_>, _>>()?;
        let outcome = if outcomes.len() == 1 {
            outcomes.swap_remove(0)
        } else {
            PatternOutcome::of_any(outcomes)
        };
        if outcome.skips != FALSE && scope.depth == 0 {
            self.output.note("An object that the conditional anchors do not select passes. Kyverno reported it as skipped.");
        }
        Ok(self.validation((!root.guard).or(outcome.holds), &[message], scope))
    }

    fn deny(
        &mut self,
        conditions: &Conditions,
        message: &Query,
        scope: &Scope<'_>,
    ) -> Result<Vec<Validation>, RuleError> {
        let of_all = Vec::from_iter(conditions.all.iter().map(|it| &it.message));
        let has_message = |condition: &Condition| condition.message.as_str() != Some("");
        let Some(any) = conditions.any.as_ref().filter(|any| any.iter().any(has_message)) else {
            let is_denial = conditions.all.is_empty();
            let test = !self.conditions(conditions, &Scope { is_denial, ..scope.clone() })?;
            return Ok(vec![self.validation(test, &[&[message], &of_all[..]].concat(), scope)]);
        };
        let all = Expr::all(
            conditions
                .all
                .iter()
                .map(|it| self.condition(it, scope))
                .collect::<Result<Vec<_>, _>>()?,
        );
        let each = any.iter().map(|condition| {
            let test = !self.condition(condition, scope)?.and(all.clone());
            Ok(self.validation(
                test,
                &[&[message, &condition.message], &of_all[..]].concat(),
                scope,
            ))
        });
        each.collect()
    }

    /// The `messages` are joined by `; `. The plain message has `…` for each variable.
    fn validation(&mut self, test: Expr, messages: &[&Query], scope: &Scope<'_>) -> Validation {
        let separator = Query::Literal("; ".into());
        let given = messages
            .iter()
            .filter(|it| it.as_str() != Some(""))
            .flat_map(|it| [&separator, it])
            .skip(1);
        let parts = Vec::from_iter(given.flat_map(|it| {
            if let Query::Text(parts) = it { &parts[..] } else { std::slice::from_ref(it) }
        }));
        let message = String::from_iter(parts.iter().map(|part| part.as_str().unwrap_or("…")));
        let message = message.trim().to_owned();
        if parts.iter().all(|part| part.as_str().is_some()) {
            return Validation { test, message, message_expression: None };
        }
        // A message expression must give one line.
        let texts = parts.iter().map(|part| match part.as_str() {
            Some(text) => Ok(literal(text.replace('\n', " "))),
            None => self.evaluate(part, &BRACED, scope).map(|value| value.text()),
        });
        let message_expression = texts.collect::<Result<Vec<_>, _>>().ok().map(concat);
        if message_expression.is_none() {
            self.output.note(
                "The message has `…` in the place of its variables, which could not be converted.",
            );
        }
        Validation { test, message, message_expression }
    }

    fn for_each<'r>(
        &mut self,
        each: &'r ForEach,
        message: &Query,
        outer: &Scope<'r>,
    ) -> Result<Vec<Validation>, RuleError> {
        let at_list = outer.at(&each.path.key("list"));
        let mut list =
            match self.term(&each.list, &Term::Variables { is_braced: false }, true, &at_list)? {
                Term::Value(value) => self.elements_or_itself(&value),
                other => self.sequence_of(other, &at_list)?,
            };
        let element = self.value_of((*list.item).clone(), &at_list)?;
        list.steps.push(Step::If(element.is_present()));
        let element = element.required();
        let mut scope = Scope { depth: outer.depth + 1, ..outer.at(&each.path) };
        for name in ["element".to_owned(), format!("element{}", outer.depth)] {
            scope.names.push((name, Binding::Element(element.clone().into())));
        }
        if each.has_element_scope && (element.shape.is_map() || element.shape == Shape::Unknown) {
            scope.element = Some(element);
        }
        let scope = scope.with_context(&each.context);
        list.steps.push(Step::If(self.conditions(
            &each.preconditions,
            &Scope { passes_over_errors: true, ..scope.clone() },
        )?));
        let validations = self.check(&each.check, message, &scope)?.into_iter().map(|inner| {
            let mut offenders = list.clone();
            offenders.steps.push(Step::If(!inner.test));
            let is_about_element = |text: &Expr| {
                text.contains(&|part| matches!(part, Expr::Name(name) if name.contains('#')))
            };
            let of_first = |text: Expr| {
                if is_about_element(&text) {
                    offenders.collect(text).select(literal(0), false)
                } else {
                    text
                }
            };
            Validation {
                test: !offenders.exists(TRUE),
                message_expression: inner.message_expression.map(of_first),
                ..inner
            }
        });
        Ok(validations.collect())
    }
}
