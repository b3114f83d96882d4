//! JMESPath's truthiness, comparisons and `||`.

use serde_json::{Value as Json, json};

use super::comparison::number_like;
use super::query::{Term, dynamic};
use super::sequence::Sequence;
use super::value::Value;
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, NULL, TRUE, call, literal, name};
use crate::formats::cluster_policy::syntax::{Query, RuleError};

impl Converter<'_> {
    /// Whether the query's value is truthy.
    pub(super) fn test(
        &mut self,
        query: &Query,
        current: &Term,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        Ok(match query {
            Query::And(left, right) => {
                self.test(left, current, scope)?.and(self.test(right, current, scope)?)
            }
            Query::Or(left, right) => {
                self.test(left, current, scope)?.or(self.test(right, current, scope)?)
            }
            Query::Not(operand) => !self.test(operand, current, scope)?,
            Query::Compare(left, symbol, right) => {
                let (left, right) = (
                    self.term(left, current, true, scope)?,
                    self.term(right, current, true, scope)?,
                );
                match *symbol {
                    "==" => self.is_same(left, right, scope)?,
                    "!=" => !self.is_same(left, right, scope)?,
                    _ => {
                        let (left, right) =
                            (self.value_of(left, scope)?, self.value_of(right, scope)?);
                        Expr::all([
                            left.is_present(),
                            right.is_present(),
                            left.required().expr.binary(symbol, right.required().expr),
                        ])
                    }
                }
            }
            _ => {
                let term = self.term(query, current, true, scope)?;
                self.is_truthy(term, scope)?
            }
        })
    }

    /// JMESPath's `==`, which coerces nothing.
    pub(super) fn is_same(
        &mut self,
        left: Term,
        right: Term,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        if let (Term::Tuple(left), Term::Tuple(right)) = (&left, &right) {
            let pairs = left
                .iter()
                .zip(right)
                .map(|(left, right)| self.is_same(left.clone(), right.clone(), scope));
            return Ok(literal(left.len() == right.len())
                .and(Expr::all(pairs.collect::<Result<Vec<_>, _>>()?)));
        }
        let (left, right) = (self.value_of(left, scope)?, self.value_of(right, scope)?);
        let (left, right) = if left.as_literal().is_some() { (right, left) } else { (left, right) };
        let family = |shape: &Shape| {
            [shape.is_text(), shape.is_number(), shape.is_map(), *shape == Shape::Bool]
        };
        let can_be_equal = [&left, &right].iter().any(|it| it.shape == Shape::Unknown)
            || family(&left.shape) == family(&right.shape);
        let both_null = (!left.is_present()).and(!right.is_present());
        Ok(match right.as_literal() {
            _ if !can_be_equal => both_null,
            Some(Json::Null) => both_null,
            Some(Json::Bool(wanted)) if left.shape == Shape::Bool => {
                left.test_bool(*wanted, !wanted, false)
            }
            Some(wanted) => {
                let default = left.zero().map(|zero| (zero.clone(), zero == *wanted));
                left.test(false, default, |left| {
                    left.expr.clone().equals(number_like(left, wanted))
                })
            }
            None if [&left, &right]
                .iter()
                .all(|it| it.guard == TRUE && it.expr.is_optional_chain()) =>
            {
                left.expr.equals(right.expr)
            }
            None => both_null.or(Expr::all([
                left.is_present(),
                right.is_present(),
                left.required().expr.equals(right.required().expr),
            ])),
        })
    }

    pub(super) fn is_truthy(&mut self, term: Term, scope: &Scope<'_>) -> Result<Expr, RuleError> {
        if let Term::Sequence(list) = &term {
            return Ok(list.exists(TRUE));
        }
        let value = self.value_of(term, scope)?;
        let has_members =
            |empty| value.or_value(literal(empty)).method("size", []).binary(">", literal(0));
        Ok(match &value.shape {
            _ if value.expr == name("request").field("operation") => TRUE,
            Shape::Bool => value.or_value(FALSE),
            Shape::Text => value.or_value(literal("")).binary("!=", literal("")),
            Shape::List(_) | Shape::Images => has_members(json!([])),
            shape if shape.is_map() && !shape.is_never_empty(self.schemas) => {
                has_members(json!({}))
            }
            Shape::Unknown if value.guard != FALSE => {
                call("optional.ofNonZeroValue", [value.or_value(NULL)]).method("hasValue", [])
            }
            _ => value.is_present(),
        })
    }

    /// `left || right`.
    pub(super) fn or(
        &mut self,
        left: Term,
        right: Term,
        scope: &Scope<'_>,
    ) -> Result<Term, RuleError> {
        let holds = self.is_truthy(left.clone(), scope)?;
        if holds == TRUE || holds == FALSE {
            return Ok(if holds == TRUE { left } else { right });
        }
        let right = self.value_of(right, scope)?;
        let is_list = match &left {
            Term::Value(value) => {
                matches!(value.shape, Shape::List(_))
                    || value.shape == Shape::Unknown && matches!(right.shape, Shape::List(_))
            }
            other => matches!(other, Term::Sequence(_)),
        };
        if let Some(default) =
            right.as_literal().filter(|it| is_list && [json!([]), json!("")].contains(it))
        {
            let list = self.sequence_of(left, scope)?;
            return Ok(Term::Sequence(Sequence {
                is_present: TRUE,
                default: Some(default.clone()).filter(Json::is_string),
                ..list
            }));
        }
        let left = self.value_of(left, scope)?;
        // The API server drops a struct's empty string, but keeps a map's.
        let can_be_empty = left.shape == Shape::Text
            && !matches!(&left.expr, Expr::Select { .. } if left.hint != "annotations" && left.hint != "labels" && left.hint != "data");
        let (expr, shape) = match (&left.shape, right.as_literal()) {
            (Shape::Bool, _) if right.shape == Shape::Bool => {
                (holds.or(right.or_value(FALSE)), Shape::Bool)
            }
            (shape, Some(default))
                if shape.is_map() && [json!({}), json!("")].contains(default) =>
            {
                (
                    left.or_value(literal(json!({}))),
                    if matches!(shape, Shape::Map(_)) {
                        shape.clone()
                    } else {
                        Shape::Map(Shape::Unknown.into())
                    },
                )
            }
            (Shape::Number, Some(Json::String(text))) if let Ok(number) = text.parse::<i64>() => {
                (left.or_value(literal(number)), Shape::Number)
            }
            (Shape::Text, Some(default))
                if default == "" || !can_be_empty && default.is_string() =>
            {
                (left.or_value(right.expr.clone()), Shape::Text)
            }
            (Shape::Quantity, Some(Json::String(text))) => (
                left.or_value(right.expr.clone()),
                if text.is_empty() { Shape::Text } else { Shape::Quantity },
            ),
            (Shape::Unknown | Shape::Number | Shape::Quantity, Some(_)) => {
                if left.shape == Shape::Unknown
                    && ![json!(""), json!(false), json!({})]
                        .iter()
                        .any(|it| right.as_literal() == Some(it))
                {
                    self.output.note("A default replaces only a missing field. Kyverno also replaced an empty or false one.");
                }
                (
                    left.or_value(right.expr.clone()),
                    Shape::common([left.shape.clone(), right.shape.clone()]),
                )
            }
            _ => {
                let shape = Shape::common([left.shape.clone(), right.shape.clone()]);
                let branch = |expr| if shape == Shape::Unknown { dynamic(expr) } else { expr };
                let guard = holds.clone().or(right.is_present());
                let expr = holds.then(branch(left.required().expr), branch(right.required().expr));
                return Ok(Value {
                    guard,
                    wildcards: left.wildcards.max(right.wildcards),
                    ..left.derived(expr, shape)
                }
                .into());
            }
        };
        Ok(Value { wildcards: left.wildcards.max(right.wildcards), ..left.derived(expr, shape) }
            .into())
    }
}
