//! Conditions.

use serde_json::Value as Json;

use super::comparison::mirrored;
use super::query::Term;
use super::value::Value;
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, TRUE, call, literal, name};
use crate::formats::cluster_policy::syntax::{Condition, Conditions, Operator, RuleError};

impl Converter<'_> {
    pub(crate) fn conditions(
        &mut self,
        conditions: &Conditions,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let mut each = |all: &[Condition]| {
            all.iter().map(|it| self.condition(it, scope)).collect::<Result<Vec<_>, _>>()
        };
        let any = conditions.any.as_deref().map(&mut each).transpose()?.map_or(TRUE, Expr::any);
        Ok(any.and(Expr::all(each(&conditions.all)?)))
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
        let (key, value) = (self.to_value(key, scope)?, self.to_value(value, scope)?);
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
