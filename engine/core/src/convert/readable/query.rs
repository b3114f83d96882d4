//! JMESPath as readable CEL.

use serde_json::Value as Json;

use super::sequence::{Sequence, Step};
use super::value::{Value, Wildcards};
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, NULL, TRUE, call, concat, list, literal, name};
use crate::formats::cluster_policy::syntax::{Query, RuleError};

#[derive(Clone)]
pub(super) enum Term {
    /// The map of all variables. Between braces, a deleted object is the old one.
    Variables {
        is_braced: bool,
    },
    Request {
        is_braced: bool,
    },
    /// A controller as it was sent, in a rule that sees it as a Pod.
    Controller,
    Value(Value),
    Sequence(Sequence),
    /// The length of a list, which a comparison with 0 turns into `exists`.
    Length(Sequence),
    /// `[a, b]`.
    Tuple(Vec<Term>),
}

pub(super) const BRACED: Term = Term::Variables { is_braced: true };

impl From<Value> for Term {
    fn from(value: Value) -> Term {
        Term::Value(value)
    }
}

impl Converter<'_> {
    /// A value of the rule, such as a condition's key.
    pub(super) fn operand(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Term, RuleError> {
        self.term(query, &BRACED, scope.passes_over_errors, scope)
    }

    pub(super) fn evaluate(
        &mut self,
        query: &Query,
        current: &Term,
        scope: &Scope<'_>,
    ) -> Result<Value, RuleError> {
        let term = self.term(query, current, true, scope)?;
        self.value_of(term, scope)
    }

    /// If a key `may_be_missing`, that gives null. Otherwise it is an error.
    pub(super) fn term(
        &mut self,
        query: &Query,
        current: &Term,
        may_be_missing: bool,
        scope: &Scope<'_>,
    ) -> Result<Term, RuleError> {
        Ok(Term::Value(match query {
            Query::Current => return Ok(current.clone()),
            Query::Literal(value) => Value::constant(value.clone()),
            Query::Variable(inner, _) => return self.operand(inner, scope),
            Query::PatternValue => {
                scope.pattern_value.clone().map_or_else(|| scope.refuse("it is no pattern"), Ok)?
            }
            Query::Text(parts) => {
                let parts = parts
                    .iter()
                    .map(|part| self.evaluate(part, current, scope))
                    .collect::<Result<Vec<_>, _>>()?;
                joined(&parts)
            }
            Query::Unquoted(inner) => return self.term(inner, current, may_be_missing, scope),
            Query::ParsedJson(inner) => match self.evaluate(inner, current, scope)? {
                text if text.shape.is_text() => {
                    text.derived(call("json.unmarshal", [text.text()]), Shape::Unknown)
                }
                other => other,
            },
            Query::Field(key) => {
                let key = self.evaluate(key, current, scope)?.text();
                return self.field(current, key, may_be_missing, scope);
            }
            Query::Index(index) => {
                let index = self.evaluate(index, current, scope)?.required().expr;
                let list = self.value_of(current.clone(), scope)?;
                element_at(&list, index)
            }
            Query::Chain(first, second) => {
                let first = self.term(first, current, may_be_missing, scope)?;
                return self.chain(first, second, may_be_missing, scope);
            }
            Query::Pipe(first, second) => {
                let first = self.term(first, current, true, scope)?;
                return self.term(second, &first, true, scope);
            }
            Query::Projection { list, filter, each } => {
                return self
                    .projection(list, filter.as_deref(), each, current, scope)
                    .map(Term::Sequence);
            }
            Query::Flatten(inner) => {
                let inner = self.term(inner, current, true, scope)?;
                return self.flatten(inner, scope).map(Term::Sequence);
            }
            Query::Values(inner) => {
                let inner = self.term(inner, current, true, scope)?;
                return self.values(inner, scope).map(Term::Sequence);
            }
            Query::Slice { .. } => return scope.refuse("CEL has no slice like JMESPath's"),
            Query::List(items) => {
                return items
                    .iter()
                    .map(|item| self.term(item, current, true, scope))
                    .collect::<Result<_, _>>()
                    .map(Term::Tuple);
            }
            Query::Map(entries) => {
                let (mut fields, mut shapes) = (Vec::new(), Vec::new());
                for (key, value) in entries {
                    let (key, value) = (
                        self.evaluate(key, current, scope)?.text(),
                        self.evaluate(value, current, scope)?,
                    );
                    let is_set = value.is_present() == TRUE;
                    shapes.extend(
                        key.as_str()
                            .filter(|_| is_set)
                            .map(|key| (key.to_owned(), value.shape.clone())),
                    );
                    fields.push((key, value.or_value(NULL), value.shape));
                }
                // The values of a map must have one type.
                let is_mixed = fields.iter().any(|it| it.2 != fields[0].2 || !it.2.is_text());
                let fields = fields.into_iter().map(|(key, value, _)| {
                    (key, if is_mixed { call("dyn", [value]) } else { value })
                });
                Value::new(Expr::Map(fields.collect()), Shape::Record(shapes.into()))
            }
            Query::Compare(..) | Query::Not(_) => Value::boolean(self.test(query, current, scope)?),
            Query::And(left, right) => {
                let left = self.term(left, current, true, scope)?;
                let (holds, left) =
                    (self.is_truthy(left.clone(), scope)?, self.value_of(left, scope)?);
                let right = self.evaluate(right, current, scope)?;
                match left.shape == Shape::Bool && right.shape == Shape::Bool {
                    true => Value::boolean(holds.and(right.or_value(FALSE))),
                    false => right.derived(
                        holds.then(dynamic(right.or_value(NULL)), dynamic(left.or_value(NULL))),
                        Shape::Unknown,
                    ),
                }
            }
            Query::Or(left, right) => {
                let left = self.term(left, current, true, scope)?;
                let right = self.term(right, current, may_be_missing, scope)?;
                return self.or(left, right, scope);
            }
            Query::Call(function, arguments) => {
                return self.call(function, arguments, current, scope);
            }
        }))
    }

    /// A chain that has led nowhere calls no function, and gives null.
    fn chain(
        &mut self,
        first: Term,
        second: &Query,
        may_be_missing: bool,
        scope: &Scope<'_>,
    ) -> Result<Term, RuleError> {
        let (Term::Value(value), false) =
            (&first, second.starts_with_member() || matches!(second, Query::List(_)))
        else {
            return self.term(second, &first, may_be_missing, scope);
        };
        if let Query::Call(function, arguments) = second
            && let ("keys", [Query::Current]) = (function.name, &arguments[..])
        {
            return Ok(Term::Sequence(self.keys(value)));
        }
        let is_present = value.is_present();
        Ok(match self.term(second, &value.required().into(), may_be_missing, scope)? {
            Term::Sequence(mut list) => {
                list.steps.insert(0, Step::If(is_present.clone()));
                Term::Sequence(Sequence {
                    is_present: is_present.and(list.is_present.clone()),
                    ..list
                })
            }
            other if is_present == TRUE => other,
            other => {
                let result = self.value_of(other, scope)?;
                Value { guard: is_present.and(result.guard.clone()), ..result }.into()
            }
        })
    }

    fn field(
        &mut self,
        current: &Term,
        key: Expr,
        may_be_missing: bool,
        scope: &Scope<'_>,
    ) -> Result<Term, RuleError> {
        match (current, key.as_str()) {
            (&Term::Variables { is_braced }, Some("request")) => Ok(Term::Request { is_braced }),
            (Term::Variables { .. }, Some(variable)) => {
                self.variable(variable, may_be_missing, scope)
            }
            (&Term::Request { is_braced }, Some(field)) => {
                Ok(self.request_field(field, is_braced, may_be_missing))
            }
            (Term::Controller, Some("kind")) => {
                Ok(Value::new(name("request").field("kind.kind"), Shape::Text).into())
            }
            _ => {
                let map = self.value_of(current.clone(), scope)?;
                let is_always_set = map.shape.member(self.schemas, key.as_str()).1;
                self.output.fallible_reads += usize::from(!may_be_missing && !is_always_set);
                match map.shape {
                    Shape::Images | Shape::Image => self.image_field(&map, key, scope),
                    _ => Ok(map.field(self.schemas, key, may_be_missing)),
                }
                .map(Term::Value)
            }
        }
    }

    pub(super) fn value_of(&mut self, term: Term, scope: &Scope<'_>) -> Result<Value, RuleError> {
        Ok(match term {
            Term::Value(value) => value,
            Term::Variables { .. } | Term::Request { .. } => {
                return scope.refuse("it uses all of a request as one value");
            }
            Term::Controller => {
                self.output.reads_controller = true;
                self.object()
            }
            Term::Length(list) => Value::new(list.size(), Shape::Number),
            Term::Sequence(list) => {
                let item = self.value_of((*list.item).clone(), scope)?;
                let collected = item
                    .derived(list.collect(item.or_value(NULL)), Shape::list(item.shape.clone()));
                Value { guard: list.is_present, ..collected }
            }
            Term::Tuple(items) => {
                let items = items
                    .into_iter()
                    .map(|item| self.value_of(item, scope))
                    .collect::<Result<Vec<_>, _>>()?;
                let shape = Shape::common(items.iter().map(|item| item.shape.clone()));
                // The elements of a list must have one type.
                let is_mixed = items.iter().any(|it| it.as_literal().is_some())
                    && items.iter().any(|it| it.as_literal().is_none())
                    || shape == Shape::Unknown;
                let elements = items.iter().map(|it| {
                    if is_mixed { dynamic(it.or_value(NULL)) } else { it.or_value(NULL) }
                });
                let wildcards =
                    items.iter().map(|it| it.wildcards).max().unwrap_or(Wildcards::Impossible);
                Value { wildcards, ..Value::new(list(elements), Shape::list(shape)) }
            }
        })
    }
}

pub(super) fn dynamic(expr: Expr) -> Expr {
    call("dyn", [expr])
}

/// The parts as one string.
pub(super) fn joined(parts: &[Value]) -> Value {
    let shape = if matches!(parts, [only] if only.shape == Shape::Quantity) {
        Shape::Quantity
    } else {
        Shape::Text
    };
    let wildcards = parts.iter().map(|part| part.wildcards).max().unwrap_or(Wildcards::Impossible);
    Value { wildcards, ..Value::new(concat(parts.iter().map(Value::text)), shape) }
}

fn element_at(list: &Value, index: Expr) -> Value {
    let shape = list.shape.element();
    match index.as_literal().and_then(Json::as_i64) {
        Some(from_end @ ..0) => {
            let (all, length) = (list.required().expr, list.required().expr.method("size", []));
            let guard = list.is_present().and(length.clone().binary(">=", literal(-from_end)));
            Value {
                guard,
                ..list.derived(all.select(length.binary("-", literal(-from_end)), false), shape)
            }
        }
        _ => Value { expr: list.expr.clone().select(index, true), shape, ..list.clone() },
    }
}
