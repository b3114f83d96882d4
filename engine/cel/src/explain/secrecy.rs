//! Keeps a Secret's data, and all that is computed from it, out of explanations and messages.
//!
//! A Secret is known by its shape, a map whose `kind` is `Secret`, so it makes no difference
//! whether it is the request's object, a parameter, a lookup's answer or part of another object.

use bumpalo::Bump;

use crate::{Budget, Map, Value, json, stack};

/// What is shown in place of a Secret's data.
pub const REDACTED: &str = "[redacted]";

/// kubectl repeats the whole object, data included, in this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Secrecy {
    /// Shown, but for any Secret inside it.
    Open,
    /// A Secret's `metadata`.
    Metadata,
    /// A Secret's `metadata.annotations`.
    Annotations,
    /// A Secret's `data` or `stringData`, whose keys may be shown.
    Data,
    Hidden,
}

impl Secrecy {
    /// The secrecy of what `container`, which has this secrecy, holds under `key`.
    pub(super) fn of_member(self, container: Value<'_>, key: Value<'_>) -> Secrecy {
        match (self, key.as_str()) {
            (Secrecy::Hidden | Secrecy::Data, _) | (Secrecy::Annotations, Some(LAST_APPLIED)) => {
                Secrecy::Hidden
            }
            (Secrecy::Metadata, Some("annotations")) => Secrecy::Annotations,
            (Secrecy::Open, Some("data" | "stringData")) if is_secret(container) => Secrecy::Data,
            (Secrecy::Open, Some("metadata")) if is_secret(container) => Secrecy::Metadata,
            _ => Secrecy::Open,
        }
    }

    /// Whether [`Secrecy::show`] would leave something out. In doubt, it would.
    pub(super) fn hides_part_of(self, value: Value<'_>, budget: &Budget) -> bool {
        match value {
            _ if matches!(self, Secrecy::Hidden | Secrecy::Data) || budget.work(8).is_err() => true,
            Value::Optional(Some(inner)) => stack::deeper(|| self.hides_part_of(*inner, budget)),
            Value::List(items) => stack::deeper(|| {
                items.iter().any(|item| Secrecy::Open.hides_part_of(*item, budget))
            }),
            Value::Map(map) => stack::deeper(|| {
                map.entries()
                    .iter()
                    .any(|(key, member)| self.of_member(value, *key).hides_part_of(*member, budget))
            }),
            _ => false,
        }
    }

    /// The value as JSON, without what must not be shown; `None` past `max_bytes`.
    pub(super) fn show<'a>(
        self,
        value: Value<'a>,
        arena: &'a Bump,
        max_bytes: usize,
    ) -> Option<String> {
        let mut parts_left = max_bytes.min(10_000_000);
        json::to_string(self.redact(value, arena, &mut parts_left)?, max_bytes)
    }

    fn redact<'a>(
        self,
        value: Value<'a>,
        arena: &'a Bump,
        parts_left: &mut usize,
    ) -> Option<Value<'a>> {
        *parts_left = parts_left.checked_sub(1)?;
        stack::deeper(|| {
            Some(match value {
                Value::Optional(None) => value,
                Value::Optional(Some(inner)) => self.redact(*inner, arena, parts_left)?,
                Value::Map(map) if self != Secrecy::Hidden => {
                    let entries = map.entries().iter().map(|(key, member)| {
                        Some((
                            *key,
                            self.of_member(value, *key).redact(*member, arena, parts_left)?,
                        ))
                    });
                    Value::Map(Map::new(arena, &entries.collect::<Option<Vec<_>>>()?))
                }
                _ if self != Secrecy::Open => Value::String(REDACTED),
                Value::List(items) => {
                    let items = items.iter().map(|item| self.redact(*item, arena, parts_left));
                    Value::List(arena.alloc_slice_copy(&items.collect::<Option<Vec<_>>>()?))
                }
                _ => value,
            })
        })
    }
}

fn is_secret(value: Value<'_>) -> bool {
    value.field("kind").and_then(Value::as_str) == Some("Secret")
}
