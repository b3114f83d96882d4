//! AnyIn, AllIn, AnyNotIn, AllNotIn, In and NotIn.

use celgate_cel::internal::Term as PatternTerm;
use serde_json::Value as Json;

use super::query::Term;
use super::sequence::Sequence;
use super::value::{Value, Wildcards};
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, NULL, TRUE, call, literal, matches_any_glob, name};
use crate::formats::cluster_policy::syntax::{Operator, RuleError};

/// One side of a set operator.
enum Members {
    Constants(Vec<String>),
    Range(PatternTerm),
    Sequence(Sequence),
}

/// How a key's member is compared with the value's.
#[derive(Clone, Copy)]
struct Matching {
    /// Whether a match makes a violation more likely.
    denies: bool,
    /// Whether the key's members are globs too.
    is_two_way: bool,
}

fn text_of(constant: &Json) -> String {
    constant.as_str().map_or_else(|| constant.to_string(), str::to_owned)
}

impl Members {
    fn is_present(&self) -> Expr {
        if let Members::Sequence(list) = self { list.is_present.clone() } else { TRUE }
    }
}

impl Converter<'_> {
    pub(super) fn in_set(
        &mut self,
        key: Term,
        operator: Operator,
        value: Term,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let is_scalar = |term: &Term| matches!(term, Term::Value(it) if !matches!(it.shape, Shape::List(_) | Shape::Unknown));
        let (needs_all, wants_match) = match operator {
            Operator::AnyIn => (false, true),
            Operator::AllIn | Operator::In => (true, true),
            Operator::AnyNotIn | Operator::NotIn => (false, false),
            _ => (true, false),
        };
        if matches!(operator, Operator::In | Operator::NotIn)
            && !is_scalar(&key)
            && !matches!(&value, Term::Value(it) if it.wildcards == Wildcards::Impossible)
        {
            return scope
                .refuse("In and NotIn ignore wildcards for a list; write AllIn or AnyNotIn");
        }
        let matching = Matching {
            denies: wants_match != scope.allows,
            is_two_way: !(is_scalar(&key) && is_scalar(&value)),
        };
        let written =
            if let Term::Value(value) = &value { value.as_literal().cloned() } else { None };
        let (Some(keys), Some(values)) =
            (self.members(key, false, scope)?, self.members(value, true, scope)?)
        else {
            return Ok(FALSE);
        };
        // "All do" is "none does not".
        let sought = wants_match != needs_all;
        let found = match (&keys, &values) {
            (Members::Constants(_), Members::Sequence(list)) if sought => {
                let item = self.value_of((*list.item).clone(), scope)?;
                let test =
                    self.is_among(&item, &keys, Matching { is_two_way: true, ..matching }, scope)?;
                list.exists(test)
            }
            (Members::Constants(constants), _) => {
                let each = constants.iter().map(|it| {
                    self.is_among(&Value::constant(it.clone().into()), &values, matching, scope)
                });
                Expr::any(
                    each.collect::<Result<Vec<_>, _>>()?
                        .into_iter()
                        .map(|test| if sought { test } else { !test }),
                )
            }
            (Members::Sequence(list), _) => {
                let item = self.value_of((*list.item).clone(), scope)?;
                let test = self.is_among(&item, &values, matching, scope)?;
                list.exists(if sought { test } else { !test })
            }
            (Members::Range(_), _) => FALSE,
        };
        // A null side makes every operator false, which a search through it does by itself.
        let mut test = match needs_all {
            true => Expr::all([keys.is_present(), values.is_present(), !found]),
            false if sought => found,
            false => values.is_present().and(found),
        };
        if let Members::Sequence(list @ Sequence { default: Some(default), .. }) = &keys {
            let if_empty = match written {
                Some(written) => literal(
                    self.constants
                        .holds(&operator.to_call(literal(default.clone()), literal(written))),
                ),
                None => {
                    let test =
                        self.is_among(&Value::constant(default.clone()), &values, matching, scope)?;
                    values.is_present().and(if wants_match { test } else { !test })
                }
            };
            test = match needs_all {
                true => list.exists(TRUE).or(if_empty).and(test),
                false => (!list.exists(TRUE)).and(if_empty).or(test),
            };
        }
        Ok(test)
    }

    /// `None` for null or a map.
    fn members(
        &mut self,
        term: Term,
        is_value: bool,
        scope: &Scope<'_>,
    ) -> Result<Option<Members>, RuleError> {
        let value = match term {
            Term::Sequence(list) => return Ok(Some(Members::Sequence(list))),
            other => self.value_of(other, scope)?,
        };
        let list = |this: &mut Self, expr, shape| {
            Members::Sequence(this.elements(&Value {
                guard: value.is_present(),
                ..value.derived(expr, Shape::list(shape))
            }))
        };
        Ok(Some(match (value.as_literal(), &value.shape) {
            (Some(Json::Null), _) => return Ok(None),
            (_, shape) if shape.is_map() => return Ok(None),
            (Some(Json::Array(items)), _) => {
                Members::Constants(items.iter().map(text_of).collect())
            }
            (Some(Json::String(text)), _) if is_value => {
                match (serde_json::from_str::<Vec<Json>>(text), PatternTerm::parse(text)) {
                    (Ok(items), _) => Members::Constants(items.iter().map(text_of).collect()),
                    (_, range @ PatternTerm::InRange(..)) => Members::Range(range),
                    _ => Members::Constants(vec![text.clone()]),
                }
            }
            (Some(scalar), _) => Members::Constants(vec![text_of(scalar)]),
            (None, Shape::List(_)) => Members::Sequence(self.elements(&value)),
            // A ConfigMap holds a list as JSON.
            (None, Shape::Text)
                if is_value && value.is_configuration && value.wildcards == Wildcards::Intended =>
            {
                let text = value.text();
                let parsed = text
                    .clone()
                    .method("startsWith", [literal("[")])
                    .then(call("json.unmarshal", [text.clone()]), Expr::List(vec![text]));
                list(self, parsed, Shape::Text)
            }
            // With no schema, it may be a list or a single value.
            (None, Shape::Unknown) if !value.is_scalar_by_name() => list(
                self,
                Expr::List(vec![value.required().expr]).method("flatten", []),
                Shape::Unknown,
            ),
            (None, _) => Members::Sequence(Sequence::of_one(&value)),
        }))
    }

    fn is_among(
        &mut self,
        member: &Value,
        values: &Members,
        matching: Matching,
        scope: &Scope<'_>,
    ) -> Result<Expr, RuleError> {
        let constants = match values {
            Members::Constants(constants) => constants,
            Members::Range(range) => return Ok(self.matches_term(member, range)),
            Members::Sequence(list) => {
                let other = self.value_of((*list.item).clone(), scope)?;
                return Ok(list.exists(self.is_same_member(member, &other, matching)));
            }
        };
        let is_listed = |text: &str| matches_any_glob(literal(text), constants) == TRUE;
        Ok(match member.shape {
            Shape::Bool => member.test_bool(is_listed("true"), is_listed("false"), false),
            Shape::Number if !constants.iter().any(|it| it.contains(['*', '?'])) => {
                member.expr.clone().binary(
                    "in",
                    literal(Vec::from_iter(
                        constants.iter().filter_map(|it| it.parse::<i64>().ok()),
                    )),
                )
            }
            _ if matching.is_two_way && self.is_pattern(member, matching.denies) => {
                let (globs, text) = (
                    Vec::from_iter(constants.iter().filter(|it| it.contains(['*', '?']))),
                    member.text(),
                );
                let listed = self.local("listed");
                let is_covered = match &constants[..] {
                    [only] => literal(&**only).method("matchesGlob", [text.clone()]),
                    _ => literal(constants.clone())
                        .exists(&listed, name(&listed).method("matchesGlob", [text.clone()])),
                };
                is_covered.or(matches_any_glob(text, &globs))
            }
            _ => matches_any_glob(member.text(), constants),
        })
    }

    fn is_same_member(&mut self, key: &Value, value: &Value, matching: Matching) -> Expr {
        if let Some(constant) = key.expr.as_str() {
            let constants = Members::Constants(vec![constant.to_owned()]);
            let matching = Matching { is_two_way: true, ..matching };
            return self.is_among(value, &constants, matching, &Scope::default()).unwrap_or(FALSE);
        }
        let glob =
            |text: &Value, pattern: &Value| text.text().method("matchesGlob", [pattern.text()]);
        let by_value = self.is_pattern(value, matching.denies).then(|| glob(key, value));
        let by_key = (matching.is_two_way && self.is_pattern(key, matching.denies))
            .then(|| glob(value, key));
        by_value.into_iter().chain(by_key).reduce(Expr::or).unwrap_or_else(|| {
            match key.shape == value.shape {
                true => key.or_value(NULL).equals(value.or_value(NULL)),
                false => key.text().equals(value.text()),
            }
        })
    }
}
