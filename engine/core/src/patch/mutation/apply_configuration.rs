//! Merges an apply configuration into an object, as server-side apply does. It can remove nothing.

use celgate_cel::{Error, Value};

use super::compare::{is_equal, members};
use super::{Editor, Token};
use crate::schema::{ListType, MergeSchema};

#[derive(Clone, Copy)]
pub(crate) struct ApplyOptions {
    pub(crate) atomic_fields: AtomicFields,
    pub(crate) list_order: ListOrder,
}

/// What happens if a patch names a field that has no parts to merge, such as `args`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtomicFields {
    Refuse,
    Replace,
}

/// Whose order counts for the items that both the object and the patch have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListOrder {
    Object,
    Patch,
}

impl<'a> Editor<'a> {
    /// `object` with `patch` merged in. The patch's `apiVersion` and `kind` are ignored.
    pub(crate) fn apply(
        &self,
        object: Value<'a>,
        mut patch: Value<'a>,
        schema: MergeSchema<'a>,
        options: ApplyOptions,
    ) -> Result<Value<'a>, Error> {
        if patch.known()?.as_map().is_none() {
            return Err(self.error(format_args!("must be an Object, not {}", patch.type_name())));
        } else if patch.field("apiVersion").or(patch.field("kind")).is_some() {
            patch = self.with_members(patch, &[("apiVersion", None), ("kind", None)])?;
        }
        self.merge_map(Some(object), patch, schema, options)
    }

    fn merge(
        &self,
        old: Option<Value<'a>>,
        patch: Value<'a>,
        schema: MergeSchema<'a>,
        options: ApplyOptions,
    ) -> Result<Value<'a>, Error> {
        if let Value::Null = patch {
            return Err(self.error("cannot be null; a JSON patch can remove it"));
        } else if let Some(expected) = schema.expected_instead_of(patch) {
            return Err(self.error(format_args!("must be {expected}")));
        }
        match patch {
            Value::Map(_) if schema.is_atomic_map() => {
                self.require_replaceable(options)?;
                self.merge_map(None, patch, schema, options)
            }
            Value::Map(_) => self.merge_map(old, patch, schema, options),
            Value::List(items) => match schema.list_type() {
                ListType::Atomic => {
                    self.require_replaceable(options)?;
                    let each = items.iter().enumerate().map(|(index, item)| {
                        self.at(Token::Index(index), || {
                            self.merge(None, *item, schema.item(), options)
                        })
                    });
                    self.list(&each.collect::<Result<Vec<_>, _>>()?)
                }
                ListType::Set => self.merge_list(old, items, &[], schema.item(), options),
                ListType::Map(keys) => self.merge_list(old, items, &keys, schema.item(), options),
            },
            scalar => Ok(scalar),
        }
    }

    fn require_replaceable(&self, options: ApplyOptions) -> Result<(), Error> {
        match options.atomic_fields {
            AtomicFields::Replace => Ok(()),
            AtomicFields::Refuse => Err(Error::new(format!(
                "invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: .{}",
                self.path()
            ))),
        }
    }

    fn merge_map(
        &self,
        old: Option<Value<'a>>,
        patch: Value<'a>,
        schema: MergeSchema<'a>,
        options: ApplyOptions,
    ) -> Result<Value<'a>, Error> {
        let old = old.unwrap_or(Value::Null).known()?;
        let merged = self.arena.alloc_slice_fill_copy(members(patch).count(), ("", None));
        for (member, (key, value)) in merged.iter_mut().zip(members(patch)) {
            // Kubernetes looks for atomic fields only along the fields that a schema names.
            let options = match schema.declares(key) {
                true => options,
                false => ApplyOptions { atomic_fields: AtomicFields::Replace, ..options },
            };
            let value = self.at(Token::Key(key), || {
                let inner = schema
                    .member(key)
                    .ok_or_else(|| self.error("is not declared in the schema"))?;
                self.merge(old.field(key), value, inner, options)
            })?;
            *member = (key, Some(value));
        }
        self.with_members(old, merged)
    }

    /// With no `keys` the list is a set.
    fn merge_list(
        &self,
        old: Option<Value<'a>>,
        patch: &[Value<'a>],
        keys: &[&str],
        schema: MergeSchema<'a>,
        options: ApplyOptions,
    ) -> Result<Value<'a>, Error> {
        let old = old.unwrap_or(Value::Null).known()?.as_list().unwrap_or_default();
        self.charge_steps(patch.len() * (patch.len() + old.len()) / 8)?;
        let key_of = |item: Value<'a>, key| item.field(key).or_else(|| schema.key_default(key));
        let is_same = |left: Value<'a>, right: Value<'a>| match keys {
            [] => is_equal(left, right),
            _ => keys.iter().all(|key| match (key_of(left, key), key_of(right, key)) {
                (Some(left), Some(right)) => is_equal(left, right),
                (left, right) => left.or(right).is_none(),
            }),
        };
        for item in old.iter().chain(patch) {
            keys.iter()
                .filter_map(|key| item.field(key))
                .try_for_each(|it| it.known().map(drop))?;
        }
        let mut merged = Vec::with_capacity(patch.len());
        for (index, item) in patch.iter().enumerate() {
            merged.push(self.at(Token::Index(index), || {
                if !keys.is_empty() && keys.iter().all(|key| key_of(*item, key).is_none()) {
                    return Err(self.error(format_args!("lacks its key `{}`", keys.join("`, `"))));
                } else if patch[..index].iter().any(|earlier| is_same(*earlier, *item)) {
                    return Err(self.error("has the same key as an earlier item of the patch"));
                }
                // Of items with one key, such as repeated variables in `env`, the last takes effect.
                let position = old.iter().rposition(|it| is_same(*it, *item));
                Ok((position, self.merge(position.map(|it| old[it]), *item, schema, options)?))
            })?);
        }
        if options.list_order == ListOrder::Object {
            sort_as_in_object(&mut merged);
        }
        self.list(&interleave(old, &merged))
    }
}

/// A patch's item, after the position of the object's item that it was merged with.
type Merged<'a> = (Option<usize>, Value<'a>);

/// A new item stays before the existing item that follows it in the patch.
fn sort_as_in_object(merged: &mut Vec<Merged<'_>>) {
    if merged.iter().filter_map(|(position, _)| *position).is_sorted() {
        return;
    }
    let mut runs = Vec::from_iter(merged.split_inclusive(|(position, _)| position.is_some()));
    runs.sort_by_key(|run| run.last().and_then(|(position, _)| *position).unwrap_or(usize::MAX));
    *merged = runs.concat();
}

/// Walks the old list, and at the next of its items that the patch has, emits the patch up to that.
fn interleave<'a>(old: &[Value<'a>], mut merged: &[Merged<'a>]) -> Vec<Value<'a>> {
    let mut is_patched = vec![false; old.len()];
    merged.iter().filter_map(|(position, _)| *position).for_each(|it| is_patched[it] = true);
    let mut items = Vec::with_capacity(old.len() + merged.len());
    for (position, item) in old.iter().enumerate() {
        if !is_patched[position] {
            items.push(*item);
        } else if let Some(next) = merged.iter().position(|(own, _)| own.is_some())
            && merged[next].0 == Some(position)
        {
            items.extend(merged[..=next].iter().map(|(_, item)| *item));
            merged = &merged[next + 1..];
        }
    }
    items.extend(merged.iter().map(|(_, item)| *item));
    items
}
