//! What a mutation changes.

use serde::Serialize;
use serde_json::{Value, json};

/// A JSON patch for the request's object. Its operations are applied in order.
///
/// ```
/// # use celgate_sdk::{Patch, json};
/// let team = format!("/metadata/labels/{}", Patch::escape_key("example.com/team"));
/// let patch = Patch::new().add(team, "shop").remove("/spec/nodeName");
/// assert_eq!(json!(patch)[0]["path"], "/metadata/labels/example.com~1team");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Patch(Vec<Value>);

impl Patch {
    /// A patch that changes nothing.
    pub fn new() -> Patch {
        Patch::default()
    }

    /// Sets a field or inserts an item, and creates missing parents. A path that ends in `/-` appends.
    #[must_use]
    pub fn add(mut self, path: impl Into<String>, value: impl Into<Value>) -> Patch {
        self.0.push(json!({"op": "add", "path": path.into(), "value": value.into()}));
        self
    }

    /// Replaces a field or an item.
    #[must_use]
    pub fn replace(mut self, path: impl Into<String>, value: impl Into<Value>) -> Patch {
        self.0.push(json!({"op": "replace", "path": path.into(), "value": value.into()}));
        self
    }

    /// Removes a field or an item, if it is there.
    #[must_use]
    pub fn remove(mut self, path: impl Into<String>) -> Patch {
        self.0.push(json!({"op": "remove", "path": path.into()}));
        self
    }

    /// A key as one segment of a path.
    pub fn escape_key(key: &str) -> String {
        key.replace('~', "~0").replace('/', "~1")
    }
}
