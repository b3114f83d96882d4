//! The values that a Kyverno test gives in place of lookups and of parts of the request.

use serde_json::{Map, Value as Json};

/// Their keys may have dots, as in `request.namespace`.
#[derive(Clone, Default)]
pub(crate) struct TestValues {
    pub(crate) global: Map<String, Json>,
    pub(crate) by_rule: Vec<RuleValues>,
}

#[derive(Clone)]
pub(crate) struct RuleValues {
    pub(crate) policy: String,
    pub(crate) rule: String,
    pub(crate) values: Map<String, Json>,
    pub(crate) by_element: Map<String, Json>,
}

impl TestValues {
    /// The values for a rule that has `names`, as nested maps, and those by element as they are.
    pub(crate) fn for_rule(&self, policy: &str, names: &[&str]) -> [Map<String, Json>; 2] {
        let own = self
            .by_rule
            .iter()
            .filter(|it| it.policy == policy && names.contains(&it.rule.as_str()));
        let values = self.global.iter().chain(own.clone().flat_map(|it| &it.values));
        [nested(values), own.flat_map(|it| it.by_element.clone()).collect()]
    }
}

/// Turns the key `a.b` into a map within a map.
pub(super) fn nested<'v>(
    values: impl Iterator<Item = (&'v String, &'v Json)>,
) -> Map<String, Json> {
    let mut all = Json::Object(Map::new());
    for (key, value) in values {
        json_patch::merge(
            &mut all,
            &split_key(key).rev().fold(value.clone(), |inner, key| serde_json::json!({key: inner})),
        );
    }
    if let Json::Object(map) = all { map } else { Map::new() }
}

/// A part in double quotes may have dots of its own.
fn split_key(key: &str) -> impl DoubleEndedIterator<Item = &str> {
    let parts = key.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split('.').collect(),
        _ => vec![part],
    });
    Vec::from_iter(parts.filter(|part| !part.is_empty())).into_iter()
}
