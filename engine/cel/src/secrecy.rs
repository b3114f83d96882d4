//! The one definition of which values are secret. Explanations, messages and the journal share it.
//!
//! A Secret is known by its shape, a map whose `kind` is `Secret`, so it makes no difference
//! whether it is the request's object, a parameter, a lookup's answer or part of another object.

use bumpalo::Bump;
use memchr::memmem;

use crate::{Budget, Map, Value, json, stack};

/// What is shown in place of a Secret's data.
pub const REDACTED: &str = "[redacted]";

/// Which parts of a value must not be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    /// Only the Secrets inside it.
    Open,
    /// A Secret that may lack a `kind`, or a list of such Secrets.
    Secret,
    /// A Secret's `metadata`. Controllers copy the data into annotations, in any encoding.
    Metadata,
    /// A map whose `token` is a credential.
    Token,
    /// A map whose keys may be shown, but not its values.
    Values,
    /// The whole value.
    Hidden,
}

impl Secrecy {
    /// The secrecy of `member`, which `container` holds under `key`. `self` is the container's.
    pub fn of_member(self, container: Value<'_>, key: Value<'_>, member: Value<'_>) -> Secrecy {
        let kind = || if self == Secrecy::Secret { "Secret" } else { kind_of(container) };
        match (self, key.as_str()) {
            (Secrecy::Hidden | Secrecy::Values, _) | (Secrecy::Token, Some("token")) => {
                Secrecy::Hidden
            }
            (Secrecy::Secret, _) if container.as_list().is_some() => Secrecy::Secret,
            (Secrecy::Metadata, Some("annotations")) => Secrecy::Values,
            (_, Some("data" | "stringData")) if kind() == "Secret" => Secrecy::Values,
            (_, Some("metadata")) if kind() == "Secret" => Secrecy::Metadata,
            (_, Some("items")) if kind() == "SecretList" => Secrecy::Secret,
            (_, Some("spec")) if kind() == "TokenReview" => Secrecy::Token,
            (_, Some("status")) if kind() == "TokenRequest" => Secrecy::Token,
            // A ResourceLock's patch for a Secret holds the data to set.
            (_, Some("patchTemplate"))
                if container.field("targetObjectRef").map(kind_of) == Some("Secret") =>
            {
                Secrecy::Hidden
            }
            _ if member.as_str().is_some_and(is_serialized_secret) => Secrecy::Hidden,
            _ => Secrecy::Open,
        }
    }

    /// Adds the strings within `value` that must not be shown to `found`.
    pub fn collect_hidden<'a>(self, value: Value<'a>, found: &mut Vec<&'a str>) {
        match value {
            Value::String(text) if self != Secrecy::Open => found.push(text),
            _ => stack::deeper(|| {
                (self.members(value)).for_each(|(secrecy, it)| secrecy.collect_hidden(it, found));
            }),
        }
    }

    /// Whether [`Secrecy::show`] would leave something out. In doubt, it would.
    pub(crate) fn hides_part_of(self, value: Value<'_>, budget: &Budget) -> bool {
        let work = 8 + value.as_str().map_or(0, str::len) / 32;
        match value {
            _ if matches!(self, Secrecy::Hidden | Secrecy::Values)
                || budget.work(work).is_err() =>
            {
                true
            }
            Value::Optional(Some(inner)) => stack::deeper(|| self.hides_part_of(*inner, budget)),
            Value::List(_) | Value::Map(_) => stack::deeper(|| {
                self.members(value).any(|(secrecy, member)| secrecy.hides_part_of(member, budget))
            }),
            _ => false,
        }
    }

    /// The value as JSON, without what must not be shown; `None` past `max_bytes`.
    pub fn show(self, value: Value<'_>, max_bytes: usize) -> Option<String> {
        let mut parts_left = max_bytes.min(10_000_000);
        json::to_string(self.redact(value, &Bump::new(), &mut parts_left)?, max_bytes)
    }

    /// The elements of a list or the values of a map, each with its secrecy.
    fn members(self, container: Value<'_>) -> impl Iterator<Item = (Secrecy, Value<'_>)> {
        let items = container.as_list().unwrap_or_default().iter().map(|item| (Value::Null, *item));
        let entries = container.as_map().unwrap_or_default().entries().iter().copied();
        (items.chain(entries))
            .map(move |(key, member)| (self.of_member(container, key, member), member))
    }

    fn redact<'a>(
        self,
        value: Value<'a>,
        arena: &'a Bump,
        parts_left: &mut usize,
    ) -> Option<Value<'a>> {
        *parts_left = parts_left.checked_sub(1)?;
        let members = |parts_left: &mut usize| -> Option<Vec<_>> {
            self.members(value).map(|(secrecy, it)| secrecy.redact(it, arena, parts_left)).collect()
        };
        stack::deeper(|| {
            Some(match value {
                Value::Optional(None) => value,
                Value::Optional(Some(inner)) => self.redact(*inner, arena, parts_left)?,
                Value::Map(map) if self != Secrecy::Hidden => {
                    let keys = map.entries().iter().map(|(key, _)| *key);
                    Value::Map(Map::new(arena, &Vec::from_iter(keys.zip(members(parts_left)?))))
                }
                Value::List(_) if matches!(self, Secrecy::Open | Secrecy::Secret) => {
                    Value::List(arena.alloc_slice_copy(&members(parts_left)?))
                }
                _ if self != Secrecy::Open => Value::String(REDACTED),
                _ => value,
            })
        })
    }
}

/// Whether `text` may hold a Secret as JSON or YAML, as the annotations do in which kubectl and kapp
/// keep a copy of an object.
pub fn is_serialized_secret(text: &str) -> bool {
    const QUOTING: [char; 4] = [' ', '"', '\'', '\\'];
    let follows_kind = |start: usize| {
        let key = text[..start].trim_end_matches(QUOTING).strip_suffix(':');
        key.is_some_and(|key| key.trim_end_matches(QUOTING).ends_with("kind"))
    };
    let is_whole_word = |start: usize| {
        let rest = &text[start + "Secret".len()..];
        !rest.strip_prefix("List").unwrap_or(rest).starts_with(char::is_alphanumeric)
    };
    // Setting up a search costs more than looking at a short text.
    text.len() > "kind:Secret".len()
        && text.contains('S')
        && memmem::find_iter(text.as_bytes(), "Secret")
            .any(|start| follows_kind(start) && is_whole_word(start))
}

fn kind_of(object: Value<'_>) -> &str {
    object.field("kind").and_then(Value::as_str).unwrap_or_default()
}
