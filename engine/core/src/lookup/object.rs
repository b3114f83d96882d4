//! A JSON value in the form that rules read.

use std::convert::Infallible;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use celgate_cel::{Arena, OwnedValue, Value, json};
use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::document::{Diagnostic, Integers, Node, SerializeValue, ValueSeed, with_unknown};

/// An arena's own bookkeeping, and that of an object around it.
const ARENA_OVERHEAD_BYTES: usize = 256;

/// A parsed JSON value, usually a Kubernetes object, that a [`Cluster`](crate::Cluster) hands to
/// rules. It is cheap to clone, so keep it rather than parse it again.
#[derive(Clone)]
pub struct Object(pub(crate) Arc<OwnedValue>);

impl Object {
    /// Parses JSON.
    pub fn from_json(text: &str) -> Result<Object, Diagnostic> {
        Object::parse_with_unknown(text, &[])
    }

    /// The object that `value` serializes to, such as a ConfigMap of k8s-openapi.
    pub fn from_serialize(value: &impl Serialize) -> Result<Object, Diagnostic> {
        let object = serde_json::to_value(value).and_then(Object::deserialize);
        object.map_err(|error| Diagnostic::error(error.to_string()))
    }

    /// Parses JSON in which the strings at the `unknown` paths, such as `data.password`, are only
    /// placeholders. A rule that reads one is [undetermined](crate::RuleResult::is_undetermined).
    pub(crate) fn parse_with_unknown(text: &str, unknown: &[String]) -> Result<Object, Diagnostic> {
        let value = OwnedValue::try_new(|arena| {
            let value = json::parse(arena.alloc_str(text), arena)
                .map_err(|error| Diagnostic::error(error.to_string()))?;
            if unknown.is_empty() {
                return Ok(value);
            }
            with_unknown(value, unknown, arena, |path, is_string| {
                is_string.then(|| format!("{path} of a looked-up object"))
            })
            .map_err(|error| Diagnostic::error(error.to_string()))
        });
        value.map(|value| Object(Arc::new(value)))
    }

    /// Writes it as JSON, a Secret's data included.
    pub fn to_json(&self) -> String {
        json::to_string(self.value(), usize::MAX).unwrap_or_default()
    }

    /// Parses JSON whose integers are `uint`s. [`Object::from_json`] would round one that is too
    /// large for an `int` to a `double`, as Kubernetes does.
    pub(crate) fn from_uints(text: &str) -> Option<Object> {
        let json: serde_json::Value = text.parse().ok()?;
        Object::from_serde(json, Integers::Unsigned).ok()
    }

    fn from_serde<'de, D: Deserializer<'de>>(
        deserializer: D,
        integers: Integers,
    ) -> Result<Object, D::Error> {
        let value =
            OwnedValue::try_new(|arena| ValueSeed { arena, integers }.deserialize(deserializer));
        Ok(Object(Arc::new(value?)))
    }

    /// An arena that grows by itself can take three times what it holds, so this one is sized first.
    pub(crate) fn compact<R: Send + Sync + RefUnwindSafe + UnwindSafe + 'static, E>(
        json: &serde_json::Value,
        reserve: impl FnOnce(usize) -> Result<R, E>,
    ) -> Result<Option<Object>, E> {
        let bytes = arena_bytes(json);
        // Small arenas are rounded up to a power of two, and others to whole pages.
        let rounded = (bytes + ARENA_OVERHEAD_BYTES).next_power_of_two().min(bytes + 4096);
        let reservation = Box::new(reserve(rounded + ARENA_OVERHEAD_BYTES)?);
        let value =
            OwnedValue::try_new_in(Arena::with_capacity(bytes), Some(reservation), |arena| {
                ValueSeed { arena, integers: Integers::Signed }.deserialize(json)
            });
        Ok(value.ok().map(|value| Object(Arc::new(value))))
    }

    pub(crate) fn from_node(node: &Node) -> Object {
        let arena = Arena::with_capacity(arena_bytes(&node.to_json()));
        let Ok(value) =
            OwnedValue::try_new_in::<Infallible>(arena, None, |it| Ok(node.to_value(it)));
        Object(Arc::new(value))
    }

    pub(crate) fn value(&self) -> Value<'_> {
        self.0.get()
    }
}

/// What the members of `json` take in an arena.
fn arena_bytes(json: &serde_json::Value) -> usize {
    const SLOT: usize = size_of::<Value<'_>>();
    let text = |text: &str| text.len().next_multiple_of(align_of::<Value<'_>>());
    match json {
        serde_json::Value::String(string) => text(string),
        serde_json::Value::Array(items) => items.iter().map(|item| SLOT + arena_bytes(item)).sum(),
        serde_json::Value::Object(fields) => {
            fields.iter().map(|(key, value)| 2 * SLOT + text(key) + arena_bytes(value)).sum()
        }
        _ => 0,
    }
}

/// Writes the whole value, a Secret's data included.
impl Serialize for Object {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SerializeValue::new(self.value()).serialize(serializer)
    }
}

/// Gives the same object as [`Object::from_json`], for example from a `serde_json::Value`.
impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Object, D::Error> {
        Object::from_serde(deserializer, Integers::Signed)
    }
}

/// The content stays out, since it may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Object").finish_non_exhaustive()
    }
}
