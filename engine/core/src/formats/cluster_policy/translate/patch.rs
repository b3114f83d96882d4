//! A rule's patches as CEL that fills in their variables. Anchors stay in the keys, since they are
//! tested against the object as each earlier patch has left it.

use celgate_cel::Path;

use super::check::Elements;
use super::context::with_bindings;
use super::{Scope, Translator, check_size, dynamic};
use crate::codegen::{Expr, NULL, literal, name};
use crate::formats::cluster_policy::syntax::{ForEachPatch, Patch, Query, RuleError};
use crate::patch::mutation::Anchor;

impl Translator<'_> {
    /// An expression for each mutation, with its field. Its value is a list of patches. Each item of a
    /// `foreach` is a mutation of its own, since it sees the work of the items before it.
    pub(crate) fn mutations(
        &mut self,
        patch: &Patch,
        scope: &Scope,
    ) -> Result<Vec<(Expr, Path)>, RuleError> {
        let (patch, path) = match patch {
            Patch::StrategicMerge(patch, path) => {
                (self.merge_patch(patch, name("object"), &scope.at(path))?, path)
            }
            Patch::Json(operations, path) => (self.value(operations, &scope.at(path))?, path),
            Patch::ForEach(loops) => {
                return loops
                    .iter()
                    .map(|each| Ok((self.for_each_patch(each, scope)?, each.path.clone())))
                    .collect();
            }
        };
        Ok(vec![(Expr::List(vec![dynamic(patch)]), path.clone())])
    }

    /// `found` is the object's value at this place, which `{{@}}` stands for.
    fn merge_patch(
        &mut self,
        patch: &Query,
        found: Expr,
        scope: &Scope,
    ) -> Result<Expr, RuleError> {
        match patch {
            Query::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| {
                    let translated = self.value(key, scope)?;
                    let field = key
                        .as_str()
                        .map_or(translated.clone(), |key| literal(Anchor::split(key).1));
                    let scope = scope
                        .at(&key.as_str().map_or(scope.path.clone(), |key| scope.path.key(key)));
                    Ok((
                        translated,
                        self.merge_patch(value, found.clone().select(field, true), &scope)?,
                    ))
                });
                Ok(Expr::Map(entries.collect::<Result<_, _>>()?))
            }
            Query::List(items) => {
                let items = items.iter().enumerate().map(|(index, item)| {
                    self.merge_patch(
                        item,
                        found.clone().select(literal(index), true),
                        &scope.at(&scope.path.index(index)),
                    )
                });
                Ok(Expr::List(items.collect::<Result<_, _>>()?))
            }
            _ => self.value(
                patch,
                &Scope { pattern_value: Some(found.or_value(NULL)), ..scope.clone() },
            ),
        }
    }

    fn for_each_patch(&mut self, each: &ForEachPatch, outer: &Scope) -> Result<Expr, RuleError> {
        let Elements { list, index, item, mut scope } =
            self.loop_over(&each.list, &each.list_text, &each.path, outer)?;
        let bindings = self.element_context(&each.context, &mut scope)?;
        let preconditions = self.conditions(&each.preconditions, &scope)?;
        let lists =
            self.mutations(&each.patch, &scope)?.into_iter().map(|(patches, _)| dynamic(patches));
        let none = dynamic(Expr::List(Vec::new()));
        let patches = lists.reduce(|all, more| all.binary("+", more)).unwrap_or(none.clone());
        let body = with_bindings(&bindings, preconditions.then(dynamic(patches), none));
        let by_element = list.method(
            "transformList",
            [name(index), name(&item), name(&item).binary("!=", NULL), body],
        );
        let by_element =
            if each.is_descending { by_element.method("reverse", []) } else { by_element };
        check_size(by_element.method("flatten", []), &each.path)
    }
}
