//! Label and field selectors in the text form of `kubectl get -l` and `--field-selector`.

use serde_json::Value;

pub(super) struct Selector<'a> {
    labels: Vec<Requirement<'a>>,
    fields: Vec<Requirement<'a>>,
}

struct Requirement<'a> {
    key: &'a str,
    /// `None` for any value.
    values: Option<Vec<&'a str>>,
    is_negated: bool,
}

impl<'a> Selector<'a> {
    pub(super) fn parse(labels: &'a str, fields: &'a str) -> Result<Selector<'a>, String> {
        let read =
            |what: &str, text: &'a str, requirement: fn(&'a str) -> Option<Requirement<'a>>| {
                let requirements: Option<_> = terms(text).map(requirement).collect();
                requirements.ok_or_else(|| format!("cannot read its {what} selector {text:?}"))
            };
        Ok(Selector {
            labels: read("label", labels, label)?,
            fields: read("field", fields, field)?,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.fields.is_empty()
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let label_holds = |wanted: &Requirement<'_>| {
            let label = object["metadata"]["labels"][wanted.key].as_str();
            label.is_some_and(|label| wanted.lists(label)) != wanted.is_negated
        };
        let field_holds = |wanted: &Requirement<'_>| {
            let is_listed = match wanted.key.split('.').fold(object, |parent, key| &parent[key]) {
                // The API server leaves out a field that has its zero value.
                Value::Null => ["", "false", "0"].iter().any(|zero| wanted.lists(zero)),
                Value::String(text) => wanted.lists(text),
                other => wanted.lists(&other.to_string()),
            };
            is_listed != wanted.is_negated
        };
        self.labels.iter().all(label_holds) && self.fields.iter().all(field_holds)
    }
}

impl Requirement<'_> {
    fn lists(&self, value: &str) -> bool {
        self.values.as_ref().is_none_or(|values| values.contains(&value))
    }
}

/// What stands between the commas that are outside parentheses.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let is_end = move |character| {
        is_inside = character == '(' || is_inside && character != ')';
        character == ',' && !is_inside
    };
    text.split(is_end).map(str::trim).filter(move |_| !text.trim().is_empty())
}

fn label(term: &str) -> Option<Requirement<'_>> {
    let requirement = comparison(term).or_else(|| set(term)).unwrap_or(Requirement {
        key: term.strip_prefix('!').unwrap_or(term).trim(),
        values: None,
        is_negated: term.starts_with('!'),
    });
    let values_are_valid = requirement.values.iter().flatten().all(|value| is_word(value));
    (is_key(requirement.key) && values_are_valid).then_some(requirement)
}

fn field(term: &str) -> Option<Requirement<'_>> {
    comparison(term).filter(|requirement| is_key(requirement.key) && !term.contains('\\'))
}

fn comparison(term: &str) -> Option<Requirement<'_>> {
    let (key, value) = ["!=", "==", "="].into_iter().find_map(|sign| term.split_once(sign))?;
    let values = Some(vec![value.trim()]);
    Some(Requirement { key: key.trim(), values, is_negated: term.contains("!=") })
}

fn set(term: &str) -> Option<Requirement<'_>> {
    let (head, values) = term.strip_suffix(')')?.split_once('(')?;
    let [key, operator @ ("in" | "notin")] = Vec::from_iter(head.split_whitespace())[..] else {
        return None;
    };
    let values = Some(values.split(',').map(str::trim).collect());
    Some(Requirement { key, values, is_negated: operator == "notin" })
}

fn is_key(text: &str) -> bool {
    !text.is_empty() && is_word(text)
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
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
            assert_eq!(Selector::parse(text, "").err(), Some(reason));
        }
        for text in ["a", "a in (b)", r"a=b\=c"] {
            let reason = format!("cannot read its field selector {text:?}");
            assert_eq!(Selector::parse("", text).err(), Some(reason));
        }
    }
}
