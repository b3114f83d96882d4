use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::from_node;
use crate::document::testing::node;
use crate::document::{Diagnostic, Source};

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    rules: Vec<Rule>,
    mode: Mode,
    labels: BTreeMap<String, String>,
    seconds: Option<u8>,
    extra: serde_json::Value,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: String,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
enum Mode {
    #[default]
    Fail,
    Ignore,
}

fn decode(text: &str) -> Result<Spec, Diagnostic> {
    from_node(&node(text), &Source::new("f", text))
}

#[test]
fn null_is_absent_except_in_free_form_values() {
    let spec = decode("rules:\nmode:\nlabels: {a: }\nseconds: 3\nextra: {b: null}").unwrap();
    let labels = BTreeMap::from([("a".to_owned(), String::new())]);
    assert_eq!(
        spec,
        Spec { labels, seconds: Some(3), extra: json!({"b": null}), ..Spec::default() }
    );
    assert_eq!(decode("mode: Ignore").unwrap().mode, Mode::Ignore);
}

#[test]
fn errors_name_the_path_and_the_place() {
    for (text, expected) in [
        ("rules:\n- nme: a", "2:3: unknown field `rules[0].nme`; did you mean `name`?"),
        ("rules: [{other: }]", "1:10: unknown field `rules[0].other`; the fields here are `name`"),
        ("rules:\n- name:", "2:3: missing field `rules[0].name`"),
        ("mode: fail", "1:7: `mode` must be one of `Fail`, `Ignore`; did you mean `Fail`?"),
        (
            "labels: {a/b: yes}",
            "1:15: `labels['a/b']` must be a string, not a boolean; put it in quotes",
        ),
        ("rules:\n  name: a", "1:1: `rules` must be a list, not a map"),
        ("seconds: '3'", "1:10: `seconds` must be an integer, not a string"),
        ("seconds: 300", "1:10: `seconds` must be between 0 and 255"),
        ("[]", "1:1: the document must be a map, not a list"),
    ] {
        assert_eq!(decode(text).unwrap_err().to_string(), format!("f:{expected}"));
    }
}
