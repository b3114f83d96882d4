//! Conditions.

use serde_json::Value as Json;

use super::comparison::mirrored;
use super::query::Term;
use super::value::Value;
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, TRUE, call, literal, name};
use crate::formats::cluster_policy::syntax::{Condition, Conditions, Operator, RuleError};

/// One of several conditions.
struct Step {
    test: Expr,
    /// Whether it ends in an error if a field is missing.
    is_fallible: bool,
}

/// A run of `||` if `decided_by` is true, else of `&&`. Those ignore an error where a later operand
/// decides, and Kyverno does not. So a step that can fail is joined to the next by `? :`.
fn in_order(steps: Vec<Step>, decided_by: bool) -> Expr {
    let undecided = literal(!decided_by);
    steps.into_iter().rfold(undecided.clone(), |rest, Step { test, is_fallible }| {
        match (is_fallible && rest != undecided, decided_by) {
            (true, true) => test.then(TRUE, rest),
            (true, false) => test.then(rest, FALSE),
            (false, true) => test.or(rest),
            (false, false) => test.and(rest),
        }
    })
}

impl Converter<'_> {
    pub(crate) fn conditions(
        &mut self,
        conditions: &Conditions,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let mut any = Step { test: TRUE, is_fallible: false };
        if let Some(written) = &conditions.any {
            let steps = self.steps(written, scope)?;
            any.is_fallible = steps.iter().any(|it| it.is_fallible);
            // In `deny` an error and a true condition both refuse, so their order does not matter.
            any.test = match scope.is_denial {
                true => Expr::any(steps.into_iter().map(|it| it.test)),
                false => in_order(steps, true),
            };
            if scope.passes_over_errors && written.len() > 1 {
                self.output.note("A precondition that reads a missing field is false. Kyverno passed over the element, even if another held.");
            }
        }
        Ok(in_order([any].into_iter().chain(self.steps(&conditions.all, scope)?).collect(), false))
    }

    fn steps(
        &mut self,
        conditions: &[Condition],
        scope: &Scope<'_>,
    ) -> Result<Vec<Step>, RuleError> {
        let each = conditions.iter().map(|condition| {
            let before = self.output.fallible_reads;
            let test = self.condition(condition, scope)?;
            Ok(Step {
                test,
                is_fallible: self.output.fallible_reads > before && !scope.passes_over_errors,
            })
        });
        each.collect()
    }

    pub(super) fn condition(
        &mut self,
        condition: &Condition,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let scope = &scope.at(&condition.path);
        let (key, value) =
            (self.operand(&condition.key, scope)?, self.operand(&condition.value, scope)?);
        let operator = condition.operator;
        let constants = self.constants;
        let constant =
            if let Term::Value(value) = &value { value.as_literal().cloned() } else { None };
        let holds_for = |key: Json| {
            Some(constants.holds(&operator.to_call(literal(key), literal(constant.clone()?))))
        };
        // A key with few values is decided by trying each.
        match &key {
            Term::Value(key)
                if let Some(holds) = key.as_literal().and_then(|it| holds_for(it.clone())) =>
            {
                return Ok(literal(holds));
            }
            Term::Value(key)
                if key.shape == Shape::Bool
                    && let (Some(if_true), Some(if_false)) =
                        (holds_for(true.into()), holds_for(false.into())) =>
            {
                return Ok(key.test_bool(if_true, if_false, false));
            }
            Term::Value(key)
                if key.expr == name("request").field("operation") && constant.is_some() =>
            {
                let names = self.operations.iter().map(|it| it.as_str());
                let (matching, others): (Vec<_>, Vec<_>) =
                    names.partition(|it| holds_for((*it).into()) == Some(true));
                return Ok(if others.len() < matching.len() {
                    !key.expr.clone().binary("in", literal(others))
                } else {
                    key.expr.clone().binary("in", literal(matching))
                });
            }
            Term::Length(list)
                if is_about_emptiness(operator, constant.as_ref())
                    && let Some(if_empty) = holds_for(0.into()) =>
            {
                return Ok(if if_empty { !list.exists(TRUE) } else { list.exists(TRUE) });
            }
            _ => {}
        }
        if !matches!(
            operator,
            Operator::Equals
                | Operator::NotEquals
                | Operator::Compare(_)
                | Operator::CompareDurations(_)
        ) {
            return self.in_set(key, operator, value, scope);
        }
        if let (Term::Sequence(list), Some("")) = (&key, constant.as_ref().and_then(Json::as_str))
            && list.default.is_some()
            && matches!(operator, Operator::Equals | Operator::NotEquals)
        {
            return Ok(if operator == Operator::Equals {
                !list.exists(TRUE)
            } else {
                list.exists(TRUE)
            });
        }
        let (key, value) = (self.value_of(key, scope)?, self.value_of(value, scope)?);
        let default = key.zero().and_then(|zero| Some((zero.clone(), holds_for(zero)?)));
        let mut outcome = Ok(());
        let test = key.test(false, default, |key| {
            self.compare(key, operator, &value, scope).unwrap_or_else(|error| {
                outcome = Err(error);
                FALSE
            })
        });
        outcome.map(|()| test)
    }

    /// `key` is present.
    fn compare(
        &mut self,
        key: &Value,
        operator: Operator,
        value: &Value,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let (is_present, value) = (value.is_present(), &value.required());
        let as_duration = |value: &Value| match (&value.shape, value.as_literal()) {
            (Shape::Duration, _) => value.expr.clone(),
            (_, Some(Json::Number(seconds))) => call("duration", [literal(format!("{seconds}s"))]),
            (Shape::Number, _) => call("duration", [value.text().binary("+", literal("s"))]),
            _ => call("duration", [value.text()]),
        };
        Ok(match operator {
            _ if is_present == FALSE => literal(operator == Operator::NotEquals),
            Operator::Compare(symbol) => is_present.and(self.order(key, symbol, value)),
            Operator::CompareDurations(symbol) if key.as_literal().is_some() => {
                is_present.and(as_duration(value).binary(mirrored(symbol), as_duration(key)))
            }
            Operator::CompareDurations(symbol) => {
                is_present.and(as_duration(key).binary(symbol, as_duration(value)))
            }
            Operator::Equals => is_present.and(self.equals(key, value, !scope.allows, scope)?),
            _ => !is_present.and(self.equals(key, value, scope.allows, scope)?),
        })
    }
}

/// Whether a length that is compared so has one result for 0, and the other for all above it.
fn is_about_emptiness(operator: Operator, bound: Option<&Json>) -> bool {
    let bound = bound.and_then(|it| it.as_i64().or_else(|| it.as_str()?.parse().ok()));
    matches!(
        (operator, bound),
        (Operator::Equals | Operator::NotEquals | Operator::Compare(">" | "<="), Some(0))
            | (Operator::Compare(">=" | "<"), Some(1))
    )
}
