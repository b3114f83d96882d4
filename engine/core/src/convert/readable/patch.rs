//! A rule's `mutate`, as the `mutations` of a MutatingPolicy.

use serde_json::Value as Json;

use super::query::Term;
use super::sequence::singular;
use super::value::Value;
use super::{Binding, Converter, Scope, Shape};
use crate::codegen::{Expr, TRUE, concat, is_identifier, literal, name, of_one_type};
use crate::formats::cluster_policy::syntax::{ForEachPatch, Patch, Query, RuleError};

#[derive(Clone, PartialEq)]
pub(crate) struct Mutation {
    pub(crate) kind: MutationKind,
    /// Unless this holds, there is nothing to apply.
    pub(crate) condition: Expr,
    /// A list of `Object` or of `JSONPatch`.
    pub(crate) patches: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MutationKind {
    ApplyConfiguration,
    JsonPatch,
}

impl Mutation {
    pub(crate) fn to_list(&self) -> Expr {
        self.condition.clone().then(self.patches.clone(), Expr::List(Vec::new()))
    }

    /// The one `Object` or `JSONPatch` that it has.
    pub(crate) fn only(&self) -> Option<&Expr> {
        match &self.patches {
            Expr::List(items) if items.len() == 1 => items.first(),
            _ => None,
        }
    }
}

/// The entries of a map, whether or not it has variables.
pub(super) fn entries(query: &Query) -> Option<Vec<(Query, Query)>> {
    match query {
        Query::Map(entries) => Some(entries.clone()),
        Query::Literal(Json::Object(entries)) => {
            let each = entries.iter().map(|(key, value)| {
                [key.as_str().into(), value.clone()].map(Query::Literal).into()
            });
            Some(each.collect())
        }
        _ => None,
    }
}

pub(super) fn items(query: &Query) -> Option<Vec<Query>> {
    match query {
        Query::List(items) => Some(items.clone()),
        Query::Literal(Json::Array(items)) => {
            Some(items.iter().cloned().map(Query::Literal).collect())
        }
        _ => None,
    }
}

pub(super) fn operation(op: &str, path: Expr, value: Option<Expr>) -> Expr {
    let fields = [("op", Some(literal(op))), ("path", Some(path)), ("value", value)];
    let fields = fields.into_iter().filter_map(|(field, value)| Some((field.to_owned(), value?)));
    Expr::Struct("JSONPatch".to_owned(), fields.collect())
}

impl Converter<'_> {
    pub(crate) fn mutations<'r>(
        &mut self,
        patch: &'r Patch,
        scope: &Scope<'r>,
    ) -> Result<Vec<Mutation>, RuleError> {
        match patch {
            Patch::StrategicMerge(patch, path) => self.strategic_merge(patch, &scope.at(path)),
            Patch::Json(operations, path) => {
                let scope = &scope.at(path);
                let Some(operations) = items(operations) else {
                    return scope.refuse("its operations come from a variable");
                };
                let each = operations.iter().map(|it| self.json_operation(it, scope));
                let patches = Expr::List(each.collect::<Result<_, _>>()?);
                Ok(vec![Mutation { kind: MutationKind::JsonPatch, condition: TRUE, patches }])
            }
            Patch::ForEach(loops) => Ok(loops
                .iter()
                .map(|it| self.for_each_patch(it, scope))
                .collect::<Result<Vec<_>, _>>()?
                .concat()),
        }
    }

    fn json_operation(&mut self, operation: &Query, scope: &Scope<'_>) -> Result<Expr, RuleError> {
        let Some(mut written) = entries(operation) else {
            return scope.refuse("an operation comes from a variable");
        };
        let order = ["op", "from", "path", "value"];
        written.sort_by_key(|(key, _)| order.iter().position(|it| Some(*it) == key.as_str()));
        let template = String::from_iter(
            self.controller.iter().flat_map(|it| it.template).map(|key| format!("/{key}")),
        );
        let mut fields = Vec::new();
        for (key, value) in &written {
            let value = match (key.as_str(), value.as_str()) {
                (Some("op"), Some("test")) => {
                    self.output.note(
                        "A failed `test` leaves the object as it is. In Kyverno it was an error.",
                    );
                    literal("test")
                }
                (Some("op"), _) => self.operand_value(value, scope)?.text(),
                (Some("path" | "from"), _) => {
                    concat([literal(&*template), self.operand_value(value, scope)?.text()])
                }
                (Some("value"), _) => self.json_value(value, scope)?,
                _ => continue,
            };
            fields.push((key.written(), value));
        }
        Ok(Expr::Struct("JSONPatch".to_owned(), fields))
    }

    fn json_value(&mut self, query: &Query, scope: &Scope<'_>) -> Result<Expr, RuleError> {
        if let Some(entries) = entries(query) {
            let each = entries.iter().map(|(key, value)| {
                Ok((self.operand_value(key, scope)?.text(), self.json_value(value, scope)?))
            });
            let (keys, values): (Vec<_>, Vec<_>) = each.collect::<Result<_, RuleError>>()?;
            let fields = keys
                .iter()
                .map(|key| key.as_str().filter(|it| is_identifier(it)).map(str::to_owned));
            return Ok(match (fields.collect::<Option<Vec<_>>>(), of_one_type(values.clone())) {
                (Some(fields), typed) if typed != values => {
                    Expr::Struct("Object".to_owned(), fields.into_iter().zip(values).collect())
                }
                (_, typed) => Expr::Map(keys.into_iter().zip(typed).collect()),
            });
        } else if let Some(items) = items(query) {
            let each = items.iter().map(|item| self.json_value(item, scope));
            return Ok(Expr::List(of_one_type(each.collect::<Result<_, _>>()?)));
        }
        Ok(self.operand_value(query, scope)?.required().expr)
    }

    pub(super) fn operand_value(
        &mut self,
        query: &Query,
        scope: &Scope<'_>,
    ) -> Result<Value, RuleError> {
        let term = self.operand(query, scope)?;
        self.value_of(term, scope)
    }

    fn for_each_patch<'r>(
        &mut self,
        each: &'r ForEachPatch,
        outer: &Scope<'r>,
    ) -> Result<Vec<Mutation>, RuleError> {
        let at_list = outer.at(&each.path.key("list"));
        let list =
            match self.term(&each.list, &Term::Variables { is_braced: false }, true, &at_list)? {
                Term::Value(value) => self.elements_or_itself(&value),
                other => self.sequence_of(other, &at_list)?,
            };
        let found = self.value_of((*list.item).clone(), &at_list)?.required();
        let range = list.collect(found.expr.clone());
        let [index, item] = [self.local("i"), self.local(&singular(&found.hint))];
        let mut scope = Scope { depth: outer.depth + 1, ..outer.at(&each.path) };
        for suffix in [String::new(), outer.depth.to_string()] {
            let element = found.derived(name(&item), found.shape.clone());
            scope.names.push((format!("element{suffix}"), Binding::Element(element.into())));
            let position = Value::new(name(&index), Shape::Number);
            scope.names.push((format!("elementIndex{suffix}"), Binding::Element(position.into())));
        }
        let scope = scope.with_context(&each.context);
        let preconditions = self.conditions(&each.preconditions, &scope)?;
        let mutations = self.mutations(&each.patch, &scope)?.into_iter().map(|inner| {
            let condition = preconditions.clone().and(inner.condition.clone());
            let body = inner.only().unwrap_or(&inner.patches).clone();
            // Going backwards kept a merged list in order. Here it keeps its order anyway.
            let names_items = body.contains(&|part| matches!(part, Expr::List(_) | Expr::Map(_)));
            let is_reversed =
                each.is_descending && (inner.kind == MutationKind::JsonPatch || !names_items);
            let reads_index = body.reads(&index) || condition.reads(&index);
            let mut patches = match (reads_index, condition) {
                (true, condition) => {
                    let filter = Some(condition).filter(|it| *it != TRUE);
                    let arguments =
                        [name(&index), name(&item)].into_iter().chain(filter).chain([body]);
                    range.clone().method("transformList", Vec::from_iter(arguments))
                }
                (false, condition) if condition == TRUE => range.clone().each("map", &item, body),
                (false, condition) => {
                    range.clone().each("filter", &item, condition).each("map", &item, body)
                }
            };
            for (method, is_needed) in
                [("reverse", is_reversed), ("flatten", inner.only().is_none())]
            {
                patches = if is_needed { patches.method(method, []) } else { patches };
            }
            Mutation { kind: inner.kind, condition: TRUE, patches }
        });
        Ok(mutations.collect())
    }
}
