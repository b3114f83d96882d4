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
#[derive(Default)]
pub(crate) struct Projection {
    is_whole: bool,
    fields: BTreeMap<String, Projection>,
}

impl Projection {
    /// Adds the field at `path`. A key that is `None` may be any, so its whole container is added.
    pub(crate) fn insert(&mut self, path: &[Option<String>], is_whole: bool) {
        match path.split_first() {
            None => self.is_whole |= is_whole,
            Some((None, _)) => self.is_whole = true,
            Some((Some(key), rest)) => {
                self.fields.entry(key.clone()).or_default().insert(rest, is_whole);
            }
        }
    }

    pub(crate) fn includes(&self, keys: &[&str]) -> bool {
        let Some((key, rest)) = keys.split_first().filter(|_| !self.is_whole) else { return true };
        self.fields.get(*key).is_some_and(|inner| inner.includes(rest))
    }

    /// `value` without its other fields.
    pub(crate) fn apply<'a>(&'a self, value: Value<'a>, arena: &'a Arena) -> Value<'a> {
        match value {
            Value::Map(map) if !self.is_whole => {
                let kept = self.fields.iter().filter_map(|(key, inner)| {
                    Some((Value::String(key), inner.apply(*map.field(key)?, arena)))
                });
                Value::Map(Map::new(arena, &Vec::from_iter(kept)))
            }
            Value::List(_) if !self.is_whole => Value::List(&[]),
            _ => value,
        }
    }

    /// Whether [`Projection::apply`] keeps something that must not be shown.
    pub(crate) fn keeps_secret(&self, value: Value<'_>, secrecy: Secrecy) -> bool {
        if self.is_whole || value.as_str().is_some() {
            let mut hidden = Vec::new();
            secrecy.collect_hidden(value, &mut hidden);
            return !hidden.is_empty();
        }
        self.fields.iter().any(|(key, inner)| {
            value.field(key).is_some_and(|member| {
                inner.keeps_secret(member, secrecy.of_member(value, Value::String(key), member))
            })
        })
    }
}
