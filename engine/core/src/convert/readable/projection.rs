//! JMESPath's projections, as the loops of a [`Sequence`].

use serde_json::json;

use super::query::Term;
use super::sequence::{Sequence, Step};
use super::value::Value;
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, NULL, literal};
use crate::formats::cluster_policy::syntax::{Query, RuleError};

impl Converter<'_> {
    /// The elements of what should be a list.
    pub(super) fn sequence_of(
        &mut self,
        term: Term,
        scope: &Scope<'_>,
    ) -> Result<Sequence, RuleError> {
        match term {
            Term::Sequence(list) => Ok(list),
            other => {
                let list = self.value_of(other, scope)?;
                Ok(self.elements(&list))
            }
        }
    }

    pub(super) fn projection(
        &mut self,
        list: &Query,
        filter: Option<&Query>,
        each: &Query,
        current: &Term,
        scope: &Scope<'_>,
    ) -> Result<Sequence, RuleError> {
        let list = self.term(list, current, true, scope)?;
        let mut list = self.sequence_of(list, scope)?;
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

    pub(super) fn flatten(&mut self, term: Term, scope: &Scope<'_>) -> Result<Sequence, RuleError> {
        // With no schema, a field that a projection takes from each element may be a list.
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
                .map(|item| self.value_of(item.clone(), scope))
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
        let mut outer = self.sequence_of(term, scope)?;
        if !is_list(&outer.item) {
            return Ok(outer);
        }
        let inner = match *outer.item {
            tuple @ Term::Tuple(_) => self.flatten(tuple, scope)?,
            Term::Value(value) => self.elements_or_itself(&value),
            other => self.sequence_of(other, scope)?,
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
        let map = self.value_of(map, scope)?;
        if map.shape == Shape::Images {
            let containers = self.elements(&map);
            let container = self.value_of(*containers.item, scope)?;
            let image = Value {
                hint: "image".to_owned(),
                ..Value::new(container.expr.field("image"), Shape::Image)
            };
            return Ok(Sequence { item: Box::new(image.into()), ..containers });
        }
        let keys = self.keys(&map);
        let key = self.value_of(*keys.item, scope)?.expr;
        Ok(Sequence {
            item: Box::new(map.required().field(self.schemas, key, false).into()),
            ..keys
        })
    }
}
