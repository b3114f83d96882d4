//! Generated JMESPath gives what the `jmespath` crate's own interpreter gives.
//!
//! Each query stands in a comparison, where a missing key is null to Kyverno too.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use super::*;

/// `$` stands for one smaller query and `%` for another.
const FORMS: &[&str] = &[
    "$.a",
    "$.list",
    "$.\"x/y\"",
    "$[0]",
    "$[-1]",
    "$[1:]",
    "$[]",
    "$[*].a",
    "$.*",
    "$[?%]",
    "$[].list[]",
    "$.[a, list]",
    "$.{a: a, b: text}",
    "[$, %]",
    "($ | %)",
    "($ || %)",
    "($ && %)",
    "(!$)",
    "($ == %)",
    "($ != %)",
    "($ < %)",
    "length($)",
    "keys($)",
    "values($)",
    "contains($, %)",
    "to_array($)",
    "type($)",
    "not_null($, %)",
    "max($)",
    "sort($)",
    "sort_by($, &a)",
    "min_by($, &a)",
    "map(&%, $)",
    "merge($, %)",
    "join('-', $)",
    "starts_with($, 'w')",
    "reverse(to_array($))",
];
const LEAVES: &[&str] =
    &["@", "a", "list", "items", "map", "text", "absent", "'web'", "`1`", "`[]`", "`null`"];

fn queries() -> impl Strategy<Value = String> {
    select(LEAVES).prop_map(str::to_owned).prop_recursive(4, 12, 2, |inner| {
        (select(FORMS), inner.clone(), inner).prop_map(|(form, first, second)| {
            let is_literal = first.ends_with(['`', '\'']);
            form.replace('%', &second)
                .replace('$', &if is_literal { format!("({first})") } else { first })
        })
    })
}

#[test]
fn a_translated_query_compiles_and_agrees_with_an_interpreter() {
    let spec = json!({
        "a": 2, "text": "web", "list": [3, 1, [2]], "map": {"a": {"a": 1}, "text": "", "x/y": "web"},
        "items": [{"a": 2, "list": ["b", "a"]}, {"a": 1, "text": "web"}, {"a": 3, "list": []}],
    });
    let object = manifest(&json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec}).to_string());
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&queries(), |query| {
        let expected = ::jmespath::compile(&query).unwrap().search(&spec);
        let json = expected.as_ref().map_or("null".to_owned(), |value| value.to_string());
        let key = json!(format!("{{{{ (request.object.spec | {query} ) == `{json} ` }}}}"));
        let policy = for_widgets(&format!(
            "validate: {{deny: {{conditions: [{{key: {key}, operator: Equals, value: false}}]}}}}"
        ));
        let told = check(&policy, &object);
        prop_assert!(expected.is_err() || told == ["pass deny"], "{query} is not {json}: {told:?}");
        Ok(())
    });
    assert_eq!(outcome, Ok(()));
}
