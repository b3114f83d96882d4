//! A validation that is written in Rego.
//!
//! Rego cannot say what it read. So it is given only the fields that it may read, and those decide
//! whether its result is known, and whether its messages can quote a Secret.

use std::collections::BTreeMap;
use std::sync::Arc;

use celgate_cel::internal::Secrecy;
use celgate_cel::{Arena, Map, Value};

use crate::lookup::RegoProgram;

pub(crate) struct RegoCheck {
    pub(crate) program: Arc<dyn RegoProgram>,
    /// Of `input.review`.
    pub(crate) review: Projection,
    pub(crate) inventory: Vec<InventoryKind>,
}

/// A kind whose objects are in `data.inventory`.
pub(crate) struct InventoryKind {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) fields: Projection,
    /// Globs for the namespaces whose objects are left out.
    pub(crate) excluded_namespaces: Vec<String>,
}

/// Some of a value's fields.
#[derive(Clone, Default)]
pub(crate) struct Projection {
    is_whole: bool,
    /// Each has all that `others` has, too.
    fields: BTreeMap<String, Projection>,
    /// For each other field, and for each item of a list.
    others: Option<Box<Projection>>,
}

impl Projection {
    /// Adds the field at `path`, in which `None` is any key or index.
    pub(crate) fn insert(&mut self, path: &[Option<String>], is_whole: bool) {
        match path.split_first() {
            None => self.is_whole |= is_whole,
            Some((None, rest)) => {
                let others = &mut **self.others.get_or_insert_default();
                self.fields.values_mut().chain([others]).for_each(|it| it.insert(rest, is_whole));
            }
            Some((Some(key), rest)) => {
                let new = || self.others.as_deref().cloned().unwrap_or_default();
                self.fields.entry(key.clone()).or_insert_with(new).insert(rest, is_whole);
            }
        }
    }

    fn of_member(&self, key: Value<'_>) -> Option<&Projection> {
        key.as_str().and_then(|key| self.fields.get(key)).or(self.others.as_deref())
    }

    pub(crate) fn includes(&self, keys: &[&str]) -> bool {
        let Some((key, rest)) = keys.split_first().filter(|_| !self.is_whole) else { return true };
        self.of_member(Value::String(key)).is_some_and(|inner| inner.includes(rest))
    }

    /// `value` without its other fields.
    pub(crate) fn apply<'a>(&self, value: Value<'a>, arena: &'a Arena) -> Value<'a> {
        match value {
            Value::Map(map) if !self.is_whole => {
                let kept = map.entries().iter().filter_map(|(key, member)| {
                    Some((*key, self.of_member(*key)?.apply(*member, arena)))
                });
                Value::Map(Map::new(arena, &Vec::from_iter(kept)))
            }
            Value::List(items) if !self.is_whole => Value::List(match &self.others {
                Some(inner) => {
                    arena.alloc_slice_fill_iter(items.iter().map(|it| inner.apply(*it, arena)))
                }
                None => &[],
            }),
            _ => value,
        }
    }

    /// Whether [`Projection::apply`] keeps something that must not be shown.
    pub(crate) fn keeps_secret(&self, value: Value<'_>, secrecy: Secrecy) -> bool {
        let in_member = |key, member| {
            let inner = self.of_member(key);
            inner.is_some_and(|it| it.keeps_secret(member, secrecy.of_member(value, key, member)))
        };
        match value {
            Value::Map(map) if !self.is_whole => {
                map.entries().iter().any(|it| in_member(it.0, it.1))
            }
            Value::List(items) if !self.is_whole => {
                (0..).zip(items).any(|(index, item)| in_member(Value::Int(index), *item))
            }
            _ => {
                let mut hidden = Vec::new();
                secrecy.collect_hidden(value, &mut hidden);
                !hidden.is_empty()
            }
        }
    }
}
