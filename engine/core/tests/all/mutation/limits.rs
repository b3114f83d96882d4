//! The limits on what one request's patches may write, each just under and just over.

use super::*;

const WIDGETS: &str = "matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], \
    operations: [CREATE], resources: [widgets]}]}";

/// The errors of a JSON patch on a Widget whose `spec.from` is `from`. Without one, it must change.
fn errors(expression: &str, from: &Value) -> Vec<String> {
    let engine = engine(&mutating("p", WIDGETS, &[patch(expression)]));
    let object = manifest(&document("example.com/v1", "Widget", "w", &format!("from: {from}")));
    let decision = engine.mutate(&Request::new(&object), &State::default()).unwrap();
    assert_eq!(decision.allowed(), decision.mutated().is_some());
    let errors = decision.results().iter().filter(|result| result.is_violation());
    errors.map(|result| result.message().to_owned()).collect()
}

fn errors_of_copying(from: Value) -> Vec<String> {
    errors("[JSONPatch{op: 'add', path: '/spec/to', value: object.spec.from}]", &from)
}

#[track_caller]
fn assert_limit(under: Vec<String>, over: Vec<String>, cause: &str) {
    assert_eq!(under, [""; 0]);
    assert!(over.len() == 1 && over[0].contains(cause), "{over:?}");
}

#[test]
fn patches_may_write_3_mib() {
    let text = |length| errors_of_copying(json!("a".repeat(length)));
    capped(|| assert_limit(text((3 << 20) - 100), text((3 << 20) + 1), "limit of 3 MiB"));
}

#[test]
fn a_patch_may_nest_128_deep() {
    let nested = |depth| errors_of_copying((0..depth).fold(json!(1), |inner, _| json!([inner])));
    // `spec` and `to` are two levels.
    capped(|| assert_limit(nested(126), nested(127), "deeper than the limit of 128"));
}

#[test]
fn patches_may_take_a_million_steps() {
    // Each insertion copies the list.
    let inserting = |count: usize| {
        let insert = "JSONPatch{op: 'add', path: '/spec/from/0', value: n}";
        errors(&format!("lists.range({count}).map(n, {insert})"), &json!(vec![0; 10_000]))
    };
    capped(|| assert_limit(inserting(98), inserting(100), "limit of 1,000,000 steps"));
}
