//! A JSON value in the form that rules read.

use std::fmt;
use std::sync::Arc;

use celgate_cel::{Arena, Map, OwnedValue, Value, json};

use crate::Diagnostic;
use crate::document::Node;
use crate::request::with_unknown;

/// A parsed JSON value, usually a Kubernetes object, that a [`Cluster`](crate::Cluster) hands to
/// rules. It is cheap to clone, so keep it rather than parse it again.
#[derive(Clone)]
pub struct Object(pub(crate) Arc<OwnedValue>);

impl Object {
    /// Parses JSON.
    pub fn from_json(text: &str) -> Result<Object, Diagnostic> {
        Object::from_partial_json(text, &[])
    }

    /// Parses JSON in which the strings at the `unknown` paths, such as `data.password`, are only
    /// placeholders. A rule that reads one is [undetermined](crate::RuleResult::is_undetermined).
    #[doc(hidden)]
    pub fn from_partial_json(text: &str, unknown: &[String]) -> Result<Object, Diagnostic> {
        let value = OwnedValue::try_new(|arena| {
            let value = json::parse(arena.alloc_str(text), arena).map_err(|it| it.to_string())?;
            if unknown.is_empty() {
                return Ok(value);
            }
            with_unknown(value, unknown, arena, |path, is_string| {
                is_string.then(|| format!("{path} of a looked-up object"))
            })
        });
        value.map(|value| Object(Arc::new(value))).map_err(Diagnostic::error)
    }

    /// Writes it as JSON, a Secret's data included.
    pub fn to_json(&self) -> String {
        json::to_string(self.value(), usize::MAX).unwrap_or_default()
    }

    /// Parses a `uint`, or lists and maps of them. [`Object::from_json`] would round one that is
    /// too large for an `int` to a `double`, as Kubernetes does.
    pub(crate) fn from_uints(text: &str) -> Option<Object> {
        let json = serde_json::from_str(text).ok()?;
        let value = OwnedValue::try_new(|arena| uints(&json, arena).ok_or(()));
        value.ok().map(|value| Object(Arc::new(value)))
    }

    pub(crate) fn from_node(node: &Node) -> Object {
        Object(Arc::new(OwnedValue::new(|arena| node.to_value(arena))))
    }

    pub(crate) fn value(&self) -> Value<'_> {
        self.0.get()
    }
}

/// The content stays out, since it may be a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Object").finish_non_exhaustive()
    }
}

fn uints<'a>(json: &serde_json::Value, arena: &'a Arena) -> Option<Value<'a>> {
    match json {
        serde_json::Value::Array(items) => {
            let items = items.iter().map(|item| uints(item, arena)).collect::<Option<Vec<_>>>()?;
            Some(Value::List(arena.alloc_slice_copy(&items)))
        }
        serde_json::Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| {
                Some((Value::String(arena.alloc_str(key)), uints(value, arena)?))
            });
            Some(Value::Map(Map::new(arena, &entries.collect::<Option<Vec<_>>>()?)))
        }
        _ => json.as_u64().map(Value::Uint),
    }
}
