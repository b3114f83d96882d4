//! JMESPath as CEL.
//!
//! Kyverno's JMESPath makes a missing key an error, but only in a dotted chain that stands on its own.
//! Within a larger expression the chain gives null.

use serde_json::Value as Json;

use super::context::BUILT_IN;
use super::{Scope, Translator, check_size, dynamic, either};
use crate::codegen::{Expr, NULL, call, concat, list, literal, name};
use crate::formats::cluster_policy::selection::subject;
use crate::formats::cluster_policy::syntax::{Query, RuleError};

#[derive(Clone)]
pub(super) enum Term {
    /// The map of all variables, which is never built. `object` is what `request.object` gives.
    Variables {
        object: Expr,
    },
    Request {
        object: Expr,
    },
    /// A value, and the keys that are still to be taken from it.
    Chain {
        base: Expr,
        keys: Vec<Expr>,
        missing: Missing,
    },
}

/// What a missing key gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Missing {
    Error,
    Null,
}

impl From<Expr> for Term {
    fn from(base: Expr) -> Term {
        Term::Chain { base, keys: Vec::new(), missing: Missing::Null }
    }
}

pub(super) fn is_truthy(value: Expr) -> Expr {
    match value {
        Expr::Call("dyn", mut inner) if is_boolean(&inner[0]) => inner.swap_remove(0),
        value if is_boolean(&value) => value,
        value => call("kyverno.isTruthy", [value]),
    }
}

fn is_boolean(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Not(_)
            | Expr::And(_)
            | Expr::Or(_)
            | Expr::Binary(_, "==" | "!=", _)
            | Expr::Literal(Json::Bool(_))
    )
}

impl Translator<'_> {
    /// A value of the rule, such as a condition's key. On a delete it reads the old object.
    pub(super) fn value(&mut self, query: &Query, scope: &Scope) -> Result<Expr, RuleError> {
        self.evaluate(query, &Term::Variables { object: subject() }, Missing::Error, scope)
    }

    /// JMESPath that is not between braces, in which a deleted object is null.
    pub(super) fn bare(
        &mut self,
        query: &Query,
        missing: Missing,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        self.evaluate(query, &Term::Variables { object: name("object") }, missing, scope)
    }

    pub(super) fn evaluate(
        &mut self,
        query: &Query,
        current: &Term,
        missing: Missing,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let term = self.term(query, current, missing, scope)?;
        let expr = self.finish(term, scope)?;
        check_size(expr, &scope.path)
    }

    fn finish(&mut self, term: Term, scope: &Scope) -> Result<Expr, RuleError> {
        let (base, keys, missing) = match term {
            Term::Chain { base, keys, .. } if keys.is_empty() => return Ok(base),
            Term::Chain { base, keys, missing } => (base, keys, missing),
            Term::Request { .. } => return Ok(name("request")),
            Term::Variables { .. } => {
                return Err(RuleError::unsupported(
                    &scope.path,
                    "uses all variables as one value, which is unsupported",
                ));
            }
        };
        let follow =
            |base: Expr| keys.iter().fold(dynamic(base), |of, key| of.select(key.clone(), true));
        Ok(match missing {
            Missing::Null => follow(base).or_value(NULL),
            Missing::Error => self.with(base, |base| {
                follow(base.clone()).or_value(call("kyverno.missing", [base, list(keys.clone())]))
            }),
        })
    }

    fn term(
        &mut self,
        query: &Query,
        current: &Term,
        missing: Missing,
        scope: &Scope,
    ) -> Result<Term, RuleError> {
        let mut lenient = |query: &Query| self.evaluate(query, current, Missing::Null, scope);
        Ok(Term::from(match query {
            Query::Current => return Ok(current.clone()),
            Query::Literal(value) => literal(value.clone()),
            Query::Variable(inner, text) => self.value(inner, scope)?.mapped(&scope.path, text),
            Query::PatternValue => scope.pattern_value.clone().ok_or_else(|| {
                RuleError::invalid(
                    &scope.path,
                    "has `{{@}}`, which is only for a pattern or a merge",
                )
            })?,
            Query::Text(parts) => concat(
                parts
                    .iter()
                    .map(|part| lenient(part).map(as_text))
                    .collect::<Result<Vec<_>, _>>()?,
            ),
            Query::Unquoted(inner) => {
                let value = lenient(inner)?;
                self.with(value, |value| {
                    let is_string = call("kyverno.type", [value.clone()]).equals(literal("string"));
                    let parsed = call(
                        "kyverno.orElse",
                        [call("json.unmarshal", [value.clone()]), value.clone()],
                    );
                    either(is_string, parsed, value)
                })
            }
            Query::ParsedJson(inner) => {
                let value = lenient(inner)?;
                self.with(value, |value| {
                    let is_string = call("kyverno.type", [value.clone()]).equals(literal("string"));
                    either(is_string, call("json.unmarshal", [value.clone()]), value)
                })
            }
            Query::Field(key) => {
                let key = lenient(key)?;
                return self.field(current, key, missing, scope);
            }
            Query::Index(index) => {
                let index = lenient(index)?;
                let list = self.finish(current.clone(), scope)?;
                self.with(list, |list| element_at(list, index))
            }
            Query::Chain(first, second) => {
                let first = self.term(first, current, missing, scope)?;
                if second.starts_with_member() {
                    return self.term(second, &first, missing, scope);
                }
                // A chain that has led nowhere calls no function.
                self.then(first, scope, |this, value| {
                    let second = this.evaluate(second, &value.clone().into(), missing, scope)?;
                    Ok(either(value.equals(NULL), NULL, second))
                })?
            }
            Query::Pipe(first, second) => {
                let first = self.term(first, current, Missing::Null, scope)?;
                self.then(first, scope, |this, value| {
                    this.evaluate(second, &value.into(), Missing::Null, scope)
                })?
            }
            Query::Projection { list, filter, each } => {
                self.projection(list, filter.as_deref(), each, current, scope)?
            }
            Query::Flatten(_) | Query::Values(_) => {
                self.projection(query, None, &Query::Current, current, scope)?
            }
            Query::Slice { start, stop, step } => call(
                "kyverno.slice",
                [
                    self.finish(current.clone(), scope)?,
                    literal(*start),
                    literal(*stop),
                    literal(*step),
                ],
            ),
            Query::List(items) => list(items.iter().map(lenient).collect::<Result<Vec<_>, _>>()?),
            Query::Map(entries) => Expr::Map(
                entries
                    .iter()
                    .map(|(key, value)| Ok((lenient(key)?, lenient(value)?)))
                    .collect::<Result<_, _>>()?,
            ),
            Query::Compare(left, symbol @ ("==" | "!="), right) => {
                dynamic(lenient(left)?).binary(symbol, lenient(right)?)
            }
            Query::Compare(left, symbol, right) => {
                let pair = Expr::List(vec![lenient(left)?, lenient(right)?]);
                let number = self.local();
                self.with(pair, |pair| {
                    let is_number = call("kyverno.type", [name(&number)]).equals(literal("number"));
                    let [left, right] =
                        [0, 1].map(|index| pair.clone().select(literal(index), false));
                    either(pair.for_all(&number, is_number), left.binary(symbol, right), NULL)
                })
            }
            Query::Not(operand) => !is_truthy(lenient(operand)?),
            Query::And(left, right) | Query::Or(left, right) => {
                let left = lenient(left)?;
                let right = self.evaluate(right, current, missing, scope)?;
                self.with(left, |left| match query {
                    Query::And(..) => either(is_truthy(left.clone()), right, left),
                    _ => either(is_truthy(left.clone()), left, right),
                })
            }
            Query::Call(function, arguments) => self.call(function, arguments, current, scope)?,
        }))
    }

    /// `rest` of a name for the value of `first`.
    fn then(
        &mut self,
        first: Term,
        scope: &Scope,
        rest: impl FnOnce(&mut Self, Expr) -> Result<Expr, RuleError>,
    ) -> Result<Expr, RuleError> {
        let (value, local) = (self.finish(first, scope)?, self.local());
        Ok(call("cel.bind", [name(&local), dynamic(value), rest(self, name(&local))?]))
    }

    fn field(
        &mut self,
        current: &Term,
        key: Expr,
        missing: Missing,
        scope: &Scope,
    ) -> Result<Term, RuleError> {
        Ok(match (current, key.as_str()) {
            (Term::Variables { object }, Some("request")) => {
                Term::Request { object: object.clone() }
            }
            (Term::Variables { .. }, Some(variable))
                if let Some(predicate) = &scope.predicate
                    && scope.names.iter().all(|(own, _)| own != variable)
                    && !BUILT_IN.contains(&variable) =>
            {
                Term::Chain { base: predicate.clone(), keys: vec![key], missing }
            }
            (Term::Variables { object }, Some(variable)) => {
                self.variable(variable, object, missing, scope).into()
            }
            (Term::Variables { .. }, None) => {
                let problem =
                    "takes the name of a variable from another variable, which is unsupported";
                return Err(RuleError::unsupported(&scope.path, problem));
            }
            (Term::Request { object }, Some(field))
                if let Some(value) = self.request_field(field, object) =>
            {
                value.into()
            }
            (Term::Chain { base, keys, missing: own }, _) if *own == missing => {
                Term::Chain { base: base.clone(), keys: [&keys[..], &[key]].concat(), missing }
            }
            _ => {
                Term::Chain { base: self.finish(current.clone(), scope)?, keys: vec![key], missing }
            }
        })
    }

    fn projection(
        &mut self,
        source: &Query,
        filter: Option<&Query>,
        each: &Query,
        current: &Term,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        let (inner, catches) = match source {
            Query::Flatten(inner) | Query::Values(inner) => (&**inner, true),
            _ => (source, filter.is_some()),
        };
        let value = self.evaluate(inner, current, Missing::Null, scope)?;
        let value = if catches { self.or_else(value, NULL) } else { value };
        let [item, result] = [self.local(), self.local()];
        let element = Term::from(name(&item));
        let filter =
            filter.map(|it| self.evaluate(it, &element, Missing::Null, scope)).transpose()?;
        let each = self.evaluate(each, &element, Missing::Null, scope)?;
        Ok(self.with(value, |value| {
            let (has_shape, mut list) = match source {
                Query::Flatten(_) => ("kyverno.isList", value.clone().method("flatten", [])),
                Query::Values(_) => ("kyverno.isMap", values(value.clone())),
                _ => ("kyverno.isList", value.clone()),
            };
            if let Some(filter) = filter {
                list = list.each("filter", &item, is_truthy(filter));
            }
            if each != name(&item) {
                list = list.each("map", &item, dynamic(each));
            }
            let list = list.each("filter", &result, name(&result).binary("!=", NULL));
            either(call(has_shape, [value]), list, NULL)
        }))
    }
}

pub(super) fn values(map: Expr) -> Expr {
    map.method("transformList", [name("key"), name("value"), name("value")])
}

pub(super) fn as_text(value: Expr) -> Expr {
    if value.as_str().is_some() { value } else { call("kyverno.text", [value]) }
}

/// A negative index counts from the end.
pub(super) fn element_at(list: Expr, index: Expr) -> Expr {
    let length = list.clone().method("size", []);
    let position = match index.as_literal().and_then(Json::as_i64) {
        Some(0..) => index,
        Some(_) => length.binary("+", index),
        None => {
            let index = call("int", [call("kyverno.toNumber", [index])]);
            index.clone().binary("<", literal(0)).then(length.binary("+", index.clone()), index)
        }
    };
    either(call("kyverno.isList", [list.clone()]), list.select(position, true).or_value(NULL), NULL)
}
