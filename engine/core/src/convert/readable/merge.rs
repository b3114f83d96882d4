//! `patchStrategicMerge` as an apply configuration, and as a JSON patch for what that cannot do.

use serde_json::Value as Json;

use super::patch::{Mutation, MutationKind, entries, items, operation};
use super::sequence::singular;
use super::value::Value;
use super::{Converter, Scope, Shape};
use crate::codegen::{Expr, FALSE, TRUE, call, concat, is_identifier, literal, name, of_one_type};
use crate::formats::cluster_policy::syntax::{Pattern, Query, RuleError};
use crate::patch::mutation::Anchor;
use crate::schema::table::Kind;
use crate::schema::{ListType, MergeSchema};

/// A place in the object that a part of the patch is for.
#[derive(Clone)]
struct Place {
    found: Value,
    /// Such as `Object.spec.containers`.
    type_name: String,
    schema: MergeSchema<'static>,
    /// Its JSON pointer. `None` within a list, whose items a merge finds by their keys.
    pointer: Option<Expr>,
}

/// What a part of the patch asks for beside its value.
struct Demands {
    /// That of the nearest list's item, or else of the whole patch.
    condition: Expr,
    global_condition: Expr,
    operations: Vec<Expr>,
}

impl Demands {
    fn none() -> Demands {
        Demands { condition: TRUE, global_condition: TRUE, operations: Vec::new() }
    }
}

impl Converter<'_> {
    pub(super) fn strategic_merge(
        &mut self,
        patch: &Query,
        scope: &Scope<'_>,
    ) -> Result<Vec<Mutation>, RuleError> {
        let template = self.controller.map_or(&[][..], |controller| controller.template);
        let served = self
            .selection
            .and_then(|it| it.kinds.iter().find_map(|kind| kind.built_in().first().copied()));
        let kind = served.and_then(|it| Kind::find(it.api_version, it.kind));
        if kind.is_none() && contains_list(patch) {
            self.output.note("A list is merged if its CRD gives it keys. Kyverno replaced it.");
        }
        let root = Place {
            found: self.pod(self.object()),
            type_name: [&["Object"], template].concat().join("."),
            schema: kind.map_or(MergeSchema::UNKNOWN_RESOURCE, MergeSchema::of_built_in),
            pointer: Some(literal(String::from_iter(template.iter().map(|key| format!("/{key}"))))),
        };
        let mut demands = Demands::none();
        let merged = self.merged(patch, &root, &mut demands, scope)?.map(|pod| {
            (0..template.len()).rfold(pod, |inner, depth| {
                Expr::Struct(
                    [&["Object"], &template[..depth]].concat().join("."),
                    vec![(template[depth].to_owned(), inner)],
                )
            })
        });
        let condition = demands.global_condition.and(demands.condition);
        let all = [
            (MutationKind::ApplyConfiguration, Vec::from_iter(merged)),
            (MutationKind::JsonPatch, demands.operations),
        ];
        let all = all.into_iter().filter(|(_, patches)| !patches.is_empty());
        Ok(all
            .map(|(kind, patches)| Mutation {
                kind,
                condition: condition.clone(),
                patches: Expr::List(patches),
            })
            .collect())
    }

    /// `None` if nothing is left to merge here.
    fn merged(
        &mut self,
        patch: &Query,
        place: &Place,
        demands: &mut Demands,
        scope: &Scope<'_>,
    ) -> Result<Option<Expr>, RuleError> {
        if let Some(entries) = entries(patch) {
            self.merged_map(&entries, place, demands, scope)
        } else if let Some(items) = items(patch) {
            self.merged_list(&items, place, demands, scope)
        } else if let Query::Literal(Json::Null) = patch {
            let Some(pointer) = place.pointer.clone() else {
                return scope
                    .refuse("it removes a field of a list's item; write a JSON patch for that");
            };
            demands.operations.push(operation("remove", pointer, None));
            Ok(None)
        } else {
            let scope = Scope { pattern_value: Some(place.found.clone()), ..scope.clone() };
            Ok(Some(self.operand_value(patch, &scope)?.required().expr))
        }
    }

    fn merged_map(
        &mut self,
        entries: &[(Query, Query)],
        place: &Place,
        demands: &mut Demands,
        scope: &Scope<'_>,
    ) -> Result<Option<Expr>, RuleError> {
        let mut fields = Vec::new();
        for (written, patch) in entries {
            let (anchor, key) = split_anchor(written);
            if key.as_str() == Some("$patch") {
                return scope.refuse(
                    "an apply configuration has no `$patch` directive; write a JSON patch",
                );
            }
            let key = self.operand_value(&key, scope)?.text();
            let inner = self.member_place(place, &key);
            let scope = &scope.at(&scope.path.key(&written.written()));
            let has_additions = || {
                super::patch::entries(patch)
                    .into_iter()
                    .flatten()
                    .any(|(key, _)| split_anchor(&key).0 == Anchor::Add)
            };
            let value = match anchor {
                Anchor::None => self.merged(patch, &inner, demands, scope)?,
                Anchor::Add => {
                    let absent = Place {
                        found: Value { guard: FALSE, ..inner.found.clone() },
                        pointer: None,
                        ..inner.clone()
                    };
                    self.merged(patch, &absent, demands, scope)?
                        .map(|value| inner.found.or_value(value))
                }
                Anchor::Conditional | Anchor::Global => {
                    let (holds, value) = match has_additions() {
                        true => {
                            (inner.found.is_present(), self.merged(patch, &inner, demands, scope)?)
                        }
                        false => (
                            self.pattern(
                                &Pattern::of_condition(patch, &scope.path)?,
                                &inner.found,
                                false,
                                scope,
                            )?
                            .holds,
                            None,
                        ),
                    };
                    let all = if anchor == Anchor::Global {
                        &mut demands.global_condition
                    } else {
                        &mut demands.condition
                    };
                    *all = all.clone().and(holds);
                    value
                }
            };
            match (value, inner.pointer) {
                // An apply configuration would replace the whole map, such as `nodeSelector`.
                (Some(value), Some(pointer)) if place.schema.is_atomic_map() => {
                    demands.operations.push(operation("add", pointer, Some(value)));
                }
                (value, _) => fields.extend(value.map(|value| (key, value))),
            }
        }
        if fields.is_empty() && !entries.is_empty() {
            return Ok(None);
        }
        fields.sort_by_key(|(key, _)| key.as_str() != Some("name"));
        let (keys, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let names =
            keys.iter().map(|key| key.as_str().filter(|it| is_identifier(it)).map(str::to_owned));
        Ok(Some(
            match names
                .collect::<Option<Vec<_>>>()
                .filter(|_| !matches!(place.found.shape, Shape::Map(_)))
            {
                Some(names) => {
                    Expr::Struct(place.type_name.clone(), names.into_iter().zip(values).collect())
                }
                None => Expr::Map(keys.into_iter().zip(of_one_type(values)).collect()),
            },
        ))
    }

    fn member_place(&self, place: &Place, key: &Expr) -> Place {
        let escaped = match key.as_str() {
            Some(key) => literal(key.replace('~', "~0").replace('/', "~1")),
            None => call("jsonpatch.escapeKey", [key.clone()]),
        };
        let field = key.as_str().filter(|it| is_identifier(it));
        Place {
            found: place.found.field(self.schemas, key.clone(), true),
            type_name: field
                .map_or(place.type_name.clone(), |field| format!("{}.{field}", place.type_name)),
            schema: place
                .schema
                .member(key.as_str().unwrap_or_default())
                .unwrap_or(MergeSchema::Unknown { is_resource: false }),
            pointer: place.pointer.clone().map(|pointer| concat([pointer, literal("/"), escaped])),
        }
    }

    fn merged_list(
        &mut self,
        items: &[Query],
        place: &Place,
        demands: &mut Demands,
        scope: &Scope<'_>,
    ) -> Result<Option<Expr>, RuleError> {
        let (mut plain, mut selected) = (Vec::new(), Vec::new());
        let range = place.found.or_value(Expr::List(Vec::new()));
        for (index, item) in items.iter().enumerate() {
            let scope = &scope.at(&scope.path.index(index));
            let variable = self.local(&singular(&place.found.hint));
            let found = place.found.derived(name(&variable), place.found.shape.element());
            let mut inner =
                Place { found, schema: place.schema.item(), pointer: None, ..place.clone() };
            if !has_anchor(item) {
                inner.found.guard = FALSE;
                plain.extend(self.merged(item, &inner, demands, scope)?);
                continue;
            }
            let mut own = Demands::none();
            let merged = self.merged(item, &inner, &mut own, scope)?;
            if own.global_condition != TRUE {
                let exists =
                    range.clone().exists(&variable, own.global_condition.and(own.condition));
                demands.global_condition = demands.global_condition.clone().and(exists);
            } else if let Some(merged) = merged {
                let (Expr::Struct(type_name, mut fields), ListType::Map(keys)) =
                    (merged, place.schema.list_type())
                else {
                    return scope.refuse(
                        "its anchors select items of a list that has no keys; write a JSON patch",
                    );
                };
                fields.retain(|(field, _)| !keys.contains(&field.as_str()));
                fields.splice(
                    ..0,
                    keys.iter().map(|key| ((*key).to_owned(), name(&variable).field(key))),
                );
                let chosen = if own.condition == TRUE {
                    range.clone()
                } else {
                    range.clone().each("filter", &variable, own.condition)
                };
                selected.push(chosen.each("map", &variable, Expr::Struct(type_name, fields)));
            }
        }
        if !plain.is_empty() && matches!(place.schema.list_type(), ListType::Map(_) | ListType::Set)
        {
            self.output
                .note("A list keeps its order. Kyverno moved the patch's items to the front.");
        }
        let plain = (!plain.is_empty() || items.is_empty()).then(|| Expr::List(of_one_type(plain)));
        Ok(plain.into_iter().chain(selected).reduce(|all, more| all.binary("+", more)))
    }
}

/// The key may have variables, as in `+({{ element.name }})`.
fn split_anchor(key: &Query) -> (Anchor, Query) {
    let Query::Text(parts) = key else {
        let (anchor, key) = Anchor::split(key.as_str().unwrap_or_default());
        return (anchor, Query::Literal(key.into()));
    };
    let ends =
        [parts.first(), parts.last()].map(|part| part.and_then(Query::as_str).unwrap_or_default());
    let joined = ends.join("\0");
    match Anchor::split(&joined) {
        (Anchor::None, _) => (Anchor::None, key.clone()),
        (anchor, inside) => {
            let (first, last) = inside.split_once('\0').unwrap_or_default();
            let [first, last] = [first, last].map(|text| Query::Literal(text.into()));
            (anchor, Query::Text([&[first], &parts[1..parts.len() - 1], &[last]].concat()))
        }
    }
}

fn has_anchor(patch: &Query) -> bool {
    entries(patch)
        .into_iter()
        .flatten()
        .any(|(key, value)| split_anchor(&key).0 != Anchor::None || has_anchor(&value))
        || items(patch).into_iter().flatten().any(|item| has_anchor(&item))
}

fn contains_list(patch: &Query) -> bool {
    items(patch).is_some()
        || entries(patch).into_iter().flatten().any(|(_, value)| contains_list(&value))
}
