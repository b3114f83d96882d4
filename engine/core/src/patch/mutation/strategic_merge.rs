//! A ClusterPolicy's `patchStrategicMerge`, which merges as Kustomize does: null removes a field, and
//! the items that a patch names come first in their list.

use celgate_cel::{Budget, Error, Value};

use super::anchors::{AnchorResolver, Unmet};
use super::compare::{is_equal, members, name};
use super::{Editor, Token};
use crate::document::text;
use crate::schema::FieldSchema;

const DIRECTIVE: &str = "$patch";
/// Where both items have one of these, it tells them apart as well as the merge key does.
const SECOND_KEYS: [&str; 2] = ["protocol", "whenUnsatisfiable"];

impl<'a> Editor<'a> {
    /// `object` with `patch` merged in, unless one of its conditions is not met.
    pub(crate) fn strategic_merge(
        &self,
        object: Value<'a>,
        patch: Value<'a>,
        budget: &Budget,
    ) -> Result<Value<'a>, Error> {
        if patch.known()?.as_map().is_none() {
            return Err(self.error("must be a map"));
        }
        let resolved = match (AnchorResolver { editor: self, budget }).resolve(patch, Some(object))
        {
            Ok(Some(resolved)) => resolved,
            Ok(None) | Err(Unmet::Conditional | Unmet::Global) => return Ok(object),
            Err(Unmet::Error(error)) => return Err(error),
        };
        let schema = FieldSchema::of_kind(text(object, "apiVersion"), text(object, "kind"));
        self.merged(Some(object), resolved, Some(patch), schema)?
            .ok_or_else(|| self.error("cannot delete the object"))
    }

    /// `None` removes the field. `written` is this part of the patch with its anchors, if it has one.
    fn merged(
        &self,
        old: Option<Value<'a>>,
        patch: Value<'a>,
        written: Option<Value<'a>>,
        schema: FieldSchema,
    ) -> Result<Option<Value<'a>>, Error> {
        let old = match (patch, text(patch, DIRECTIVE)) {
            (Value::Null, _) | (_, "delete") => return Ok(None),
            (Value::Map(_), "replace") => Value::Null,
            (Value::Map(_) | Value::List(_), "" | "merge") => old.unwrap_or(Value::Null).known()?,
            (Value::Map(_), _) => return Err(self.error("has an unknown `$patch` directive")),
            (scalar, _) => return Ok(Some(scalar)),
        };
        if let Value::List(items) = patch {
            let is_selection = written.is_some_and(|written| !is_equal(written, patch));
            return self
                .merged_list(old.as_list().unwrap_or_default(), items, is_selection, schema)
                .map(Some);
        }
        let each = members(patch).filter(|(key, _)| *key != DIRECTIVE).map(|(key, value)| {
            let written = written.and_then(|it| it.field(key));
            let merge = || self.merged(old.field(key), value, written, schema.key(key));
            Ok((key, self.at(Token::Key(key), merge)?))
        });
        self.with_members(old, &each.collect::<Result<Vec<_>, Error>>()?).map(Some)
    }

    /// `is_selection` says that anchors chose the items, from among those of `old`.
    fn merged_list(
        &self,
        old: &[Value<'a>],
        patch: &[Value<'a>],
        is_selection: bool,
        schema: FieldSchema,
    ) -> Result<Value<'a>, Error> {
        let is_directive = |item: &&Value<'a>| {
            text(**item, DIRECTIVE) == "replace" && members(**item).count() == 1
        };
        let merge_key = schema.merge_key().filter(|_| !patch.iter().any(|it| is_directive(&it)));
        self.charge_steps(patch.len() * (patch.len() + old.len()) / 8)?;
        let is_same = |own: Value<'a>, item: Value<'a>| {
            let has_same = |key| Some(is_equal(own.field(key)?, item.field(key)?));
            match merge_key {
                Some("") => is_equal(own, item),
                Some(key) if item.field(key).is_some() => {
                    has_same(key) == Some(true)
                        && SECOND_KEYS.iter().all(|key| has_same(key) != Some(false))
                }
                _ => is_selection && name(item).is_some() && name(own) == name(item),
            }
        };
        // A list that has no merge key is replaced. Replacing it with a selection would lose data.
        let mut rest = if merge_key.is_some() || is_selection { old.to_vec() } else { Vec::new() };
        let mut first: Vec<Value<'a>> = Vec::new();
        for (index, item) in patch.iter().enumerate().filter(|(_, item)| !is_directive(item)) {
            let merge =
                |old| self.at(Token::Index(index), || self.merged(old, *item, None, schema.item()));
            if let Some(position) = first.iter().position(|own| is_same(*own, *item)) {
                first.splice(position..=position, merge(Some(first[position]))?);
            } else if let Some(position) = rest.iter().position(|own| is_same(*own, *item)) {
                match merge_key {
                    Some(_) => first.extend(merge(Some(rest.remove(position)))?),
                    None => drop(rest.splice(position..=position, merge(Some(rest[position]))?)),
                }
            } else {
                first.extend(merge(None)?);
            }
        }
        self.list(&[first, rest].concat())
    }
}
