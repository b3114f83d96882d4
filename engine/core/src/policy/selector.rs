//! Label selectors.

use celgate_cel::Value;

use crate::document::at;

/// Requirements that must all hold. With none it selects everything.
#[derive(Clone, Default)]
pub(crate) struct Selector(pub(crate) Vec<Requirement>);

#[derive(Clone)]
pub(crate) struct Requirement {
    pub(crate) key: String,
    /// The values that count; with none, any does.
    pub(crate) values: Vec<String>,
    /// Whether the label must be there with such a value, or must not.
    pub(crate) wanted: bool,
}

impl Selector {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it selects `object`, going by its `metadata.labels`.
    pub(crate) fn selects(&self, object: Value<'_>) -> bool {
        let labels = at(object, &["metadata", "labels"]);
        self.0.iter().all(|requirement| {
            requirement.holds(labels.field(&requirement.key).and_then(Value::as_str))
        })
    }
}

impl Requirement {
    pub(crate) fn holds(&self, label: Option<&str>) -> bool {
        let counts =
            |label: &str| self.values.is_empty() || self.values.iter().any(|value| value == label);
        label.is_some_and(counts) == self.wanted
    }
}
