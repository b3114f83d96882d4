//! Applies a list's label and field selectors to JSON objects.

use celgate_types::{FieldSelector, LabelSelector};
use serde_json::Value;

use super::LookupError;

pub(super) struct Selector<'a> {
    labels: LabelSelector<&'a str>,
    fields: FieldSelector<'a>,
}

impl<'a> Selector<'a> {
    pub(super) fn parse(labels: &'a str, fields: &'a str) -> Result<Selector<'a>, LookupError> {
        Ok(Selector {
            labels: LabelSelector::parse(labels)
                .map_err(|_| LookupError::LabelSelector(labels.to_owned()))?,
            fields: FieldSelector::parse(fields)
                .map_err(|_| LookupError::FieldSelector(fields.to_owned()))?,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.fields.is_empty()
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        self.labels.matches(|key| object["metadata"]["labels"][key].as_str())
            && self.fields.matches(|path, value| field_equals(object, path, value))
    }
}

fn field_equals(object: &Value, path: &str, value: &str) -> bool {
    match path.split('.').fold(object, |parent, key| &parent[key]) {
        // The API server leaves out a field that has its zero value.
        Value::Null => ["", "false", "0"].contains(&value),
        Value::String(text) => text == value,
        other => other.to_string().as_str() == value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_as_the_api_servers_do() {
        let pod = serde_json::json!({
            "metadata": {"name": "web", "labels": {"a.io/tier": "front", "empty": ""}},
            "spec": {"hostNetwork": true},
        });
        for (labels, fields, matches) in [
            (" ", "", true),
            ("a.io/tier = front, empty==,!team", "", true),
            ("a.io/tier=front,team", "", false),
            ("team=", "", false),
            ("team!=shop", "", true),
            ("a.io/tier in (back, front),team notin(shop)", "", true),
            ("a.io/tier notin (back,front)", "", false),
            ("", "metadata.name=web,spec.hostNetwork==true,spec.nodeName=", true),
            ("", "spec.nodeName!=", false),
            ("empty", "metadata.name!=web", false),
        ] {
            let selector = Selector::parse(labels, fields).unwrap();
            assert_eq!(selector.matches(&pod), matches, "{labels} / {fields}");
        }
    }

    #[test]
    fn what_is_not_understood_is_refused() {
        for text in ["a,", "a b", "=a", "a=b=c", "a in (b", "a of (b)", "a>1"] {
            let reason = format!("cannot read its label selector {text:?}");
            assert_eq!(
                Selector::parse(text, "").err().map(|error| error.to_string()),
                Some(reason)
            );
        }
        for text in ["a", "a in (b)", r"a=b\=c"] {
            let reason = format!("cannot read its field selector {text:?}");
            assert_eq!(
                Selector::parse("", text).err().map(|error| error.to_string()),
                Some(reason)
            );
        }
    }
}
