//! JMESPath as readable CEL.

use serde_json::{Value as Json, json};

use super::comparison::number_like;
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
        self.to_value(term, scope)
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
                let list = self.to_value(current.clone(), scope)?;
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
                    (self.is_truthy(left.clone(), scope)?, self.to_value(left, scope)?);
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
                let result = self.to_value(other, scope)?;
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
                let map = self.to_value(current.clone(), scope)?;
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

    pub(super) fn to_value(&mut self, term: Term, scope: &Scope<'_>) -> Result<Value, RuleError> {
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
                let item = self.to_value((*list.item).clone(), scope)?;
                let collected = item
                    .derived(list.collect(item.or_value(NULL)), Shape::list(item.shape.clone()));
                Value { guard: list.is_present, ..collected }
            }
            Term::Tuple(items) => {
                let items = items
                    .into_iter()
                    .map(|item| self.to_value(item, scope))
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

    /// The elements of what should be a list.
    pub(super) fn to_sequence(
        &mut self,
        term: Term,
        scope: &Scope<'_>,
    ) -> Result<Sequence, RuleError> {
        match term {
            Term::Sequence(list) => Ok(list),
            other => {
                let list = self.to_value(other, scope)?;
                Ok(self.elements(&list))
            }
        }
    }

    fn projection(
        &mut self,
        list: &Query,
        filter: Option<&Query>,
        each: &Query,
        current: &Term,
        scope: &Scope<'_>,
    ) -> Result<Sequence, RuleError> {
        let list = self.term(list, current, true, scope)?;
        let mut list = self.to_sequence(list, scope)?;
        if let Some(filter) = filter {
            list.steps.push(Step::If(self.test(filter, &list.item, scope)?));
        }
        let item = match self.term(each, &list.item, true, scope)? {
            // Null is dropped. A list that is missing has no elements, so it needs no test.
            Term::Value(value) if !matches!(value.shape, Shape::List(_)) => {
                list.steps.push(Step::If(value.is_present()));
                value.required().into()
            }
            other => other,
        };
        Ok(Sequence { item: Box::new(item), default: None, ..list })
    }

    fn flatten(&mut self, term: Term, scope: &Scope<'_>) -> Result<Sequence, RuleError> {
        // With no schema, a field that a projection takes from each element is taken for a list.
        let is_projected = matches!(term, Term::Sequence(_));
        let is_list = |item: &Term| match item {
            Term::Value(value) => {
                matches!(value.shape, Shape::List(_))
                    || is_projected
                        && value.shape == Shape::Unknown
                        && matches!(value.expr, Expr::Select { .. })
            }
            _ => true,
        };
        if let Term::Tuple(items) = &term {
            let items = items
                .iter()
                .map(|item| self.to_value(item.clone(), scope))
                .collect::<Result<Vec<_>, _>>()?;
            if let Some(first) = items.first().filter(|_| {
                items.iter().all(|it| matches!(it.shape, Shape::List(_) | Shape::Unknown))
            }) {
                let guard = Expr::any(items.iter().map(|it| it.guard.clone()));
                let lists = items.iter().map(|it| {
                    if it.guard == guard {
                        it.derived(it.expr.clone(), Shape::Unknown)
                    } else {
                        it.clone()
                    }
                });
                let all = lists
                    .map(|it| it.or_value(literal(json!([]))))
                    .reduce(|left, right| left.binary("+", right));
                let shape = Shape::common(items.iter().map(|it| it.shape.clone()));
                return Ok(
                    self.elements(&Value { guard, ..first.derived(all.unwrap_or(NULL), shape) })
                );
            }
        }
        let mut outer = self.to_sequence(term, scope)?;
        if !is_list(&outer.item) {
            return Ok(outer);
        }
        let inner = match *outer.item {
            tuple @ Term::Tuple(_) => self.flatten(tuple, scope)?,
            other => self.to_sequence(other, scope)?,
        };
        outer.steps.extend(inner.steps);
        Ok(Sequence {
            steps: outer.steps,
            item: inner.item,
            is_present: outer.is_present,
            default: None,
        })
    }

    /// The values of a map.
    pub(super) fn values(&mut self, map: Term, scope: &Scope<'_>) -> Result<Sequence, RuleError> {
        let map = self.to_value(map, scope)?;
        if map.shape == Shape::Images {
            let containers = self.elements(&map);
            let container = self.to_value(*containers.item, scope)?;
            let image = Value {
                hint: "image".to_owned(),
                ..Value::new(container.expr.field("image"), Shape::Image)
            };
            return Ok(Sequence { item: Box::new(image.into()), ..containers });
        }
        let keys = self.keys(&map);
        let key = self.to_value(*keys.item, scope)?.expr;
        Ok(Sequence {
            item: Box::new(map.required().field(self.schemas, key, false).into()),
            ..keys
        })
    }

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
                            (self.to_value(left, scope)?, self.to_value(right, scope)?);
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
        let (left, right) = (self.to_value(left, scope)?, self.to_value(right, scope)?);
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

    fn is_truthy(&mut self, term: Term, scope: &Scope<'_>) -> Result<Expr, RuleError> {
        if let Term::Sequence(list) = &term {
            return Ok(list.exists(TRUE));
        }
        let value = self.to_value(term, scope)?;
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
    fn or(&mut self, left: Term, right: Term, scope: &Scope<'_>) -> Result<Term, RuleError> {
        let holds = self.is_truthy(left.clone(), scope)?;
        if holds == TRUE || holds == FALSE {
            return Ok(if holds == TRUE { left } else { right });
        }
        let right = self.to_value(right, scope)?;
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
            let list = self.to_sequence(left, scope)?;
            return Ok(Term::Sequence(Sequence {
                is_present: TRUE,
                default: Some(default.clone()).filter(Json::is_string),
                ..list
            }));
        }
        let left = self.to_value(left, scope)?;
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

fn dynamic(expr: Expr) -> Expr {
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
