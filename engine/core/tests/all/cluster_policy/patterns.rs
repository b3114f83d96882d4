//! `pattern` and `anyPattern`.

use super::*;

/// Each case has a pattern for a Widget's `spec`, that `spec`, and the outcome.
#[track_caller]
fn assert_outcomes(cases: &[(&str, &str, &str)]) {
    let wrong = Vec::from_iter(cases.iter().filter_map(|case @ (pattern, spec, expected)| {
        let policy = for_widgets(&format!("validate: {{pattern: {{spec: {{{pattern}}}}}}}"));
        Some(outcome(&policy, &widget(spec))).filter(|it| it != expected).map(|it| (case, it))
    }));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn scalars_compare_as_durations_then_quantities_then_text() {
    assert_outcomes(&[
        ("a: '*'", "a: 0", "pass"),
        ("a: '*'", "b: 0", "fail"),
        ("a: '?*'", "a: ''", "fail"),
        ("a: 'web-?'", "a: web-1", "pass"),
        ("a: 'web-?'", "a: web-12", "fail"),
        ("a: true", "a: 'true'", "fail"),
        ("a: 'true'", "a: true", "pass"),
        ("a: 3", "a: '3'", "pass"),
        ("a: null", "a: 0", "pass"),
        ("a: null", "b: 1", "pass"),
        ("a: null", "a: x", "fail"),
        ("a: 'x | z'", "a: z", "pass"),
        ("a: '!x & !z'", "a: z", "fail"),
        ("a: '!x'", "b: y", "fail"),
        ("a: '<=1Gi'", "a: 1024Mi", "pass"),
        ("a: '<1Gi'", "a: 1024Mi", "fail"),
        ("a: '<1Gi'", "b: 1", "pass"),
        ("a: '>=90s'", "a: 1m30s", "pass"),
        ("a: '>1h'", "a: 59m", "fail"),
        ("a: 1-5", "a: 5", "pass"),
        ("a: '1!-5'", "a: 5", "fail"),
        ("a: '1!-5'", "a: 6", "pass"),
    ]);
}

#[test]
fn a_list_s_first_pattern_is_for_every_element_and_a_wrong_shape_fails() {
    assert_outcomes(&[
        ("a: [{b: 1}]", "a: [{b: 1}, {b: 1, c: 2}]", "pass"),
        ("a: [{b: 1}]", "a: [{b: 1}, {b: 2}]", "fail"),
        ("a: [{b: 1}]", "a: []", "pass"),
        ("a: [{b: 1}]", "a: {b: 1}", "fail"),
        ("a: {b: 1}", "a: [1]", "fail"),
        ("a: '>0'", "a: [1, 0]", "fail"),
    ]);
}

#[test]
fn each_anchor_with_its_key_absent_matching_and_differing() {
    assert_outcomes(&[
        ("(a): 1, b: 1", "b: 2", "skip"),
        ("(a): 1, b: 1", "a: 2, b: 2", "skip"),
        ("(a): 1, b: 1", "a: 1, b: 2", "fail"),
        ("(a): 1, b: 1", "a: 1, b: 1", "pass"),
        ("<(a): 1, b: 1", "b: 2", "fail"),
        ("<(a): 1, b: 1", "a: 2, b: 2", "skip"),
        ("=(a): 1", "b: 2", "pass"),
        ("=(a): 1", "a: 2", "fail"),
        ("X(a): 'null'", "b: 2", "pass"),
        ("X(a): 'null'", "a: false", "fail"),
        ("^(a): [{b: 1}]", "c: 1", "pass"),
        ("^(a): [{b: 1}]", "a: [{b: 2}, {b: 1}]", "pass"),
        ("^(a): [{b: 1}, {b: 3}]", "a: [{b: 2}, {b: 1}]", "fail"),
        ("a: [{(b): 1, c: 1}]", "a: [{b: 2}, {b: 1, c: 1}]", "pass"),
        ("a: [{(b): 1, c: 1}]", "a: [{b: 2}, {b: 1, c: 2}]", "fail"),
        ("a: [{(b): 1, c: 1}]", "a: [{b: 2}]", "skip"),
    ]);
}

#[test]
fn variables_work_in_keys_and_values() {
    assert_outcomes(&[
        ("a: '{{ request.object.spec.b }}'", "a: 2, b: 2", "pass"),
        ("a: '<{{ request.object.spec.b }}'", "a: 2Gi, b: 1Gi", "fail"),
        ("a: '{{ request.object.metadata.name }}-*'", "a: w-1", "pass"),
        ("'{{ request.object.metadata.name }}': 1", "w: 2", "fail"),
        ("a: '{{@}}'", "a: X", "pass"),
        ("a: '{{ request.object.spec.b }}'", "a: 2", "error"),
    ]);
}

#[test]
fn any_pattern_passes_if_one_does_and_skips_only_if_all_do() {
    let policy =
        for_widgets("validate: {anyPattern: [{spec: {(k): x, a: 1}}, {spec: {(k): '?*', b: 1}}]}");
    for (spec, expected) in
        [("k: x, b: 1", "pass"), ("k: x", "fail"), ("k: z, a: 1", "fail"), ("a: 1", "skip")]
    {
        assert_eq!(outcome(&policy, &widget(spec)), expected, "{spec}");
    }
}

#[test]
fn a_key_with_a_wildcard_is_for_every_label_that_matches() {
    let policy = validating("pattern: {metadata: {labels: {'team/*': 'a*'}}}");
    let labelled = |labels| {
        manifest(&format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: web, labels: {{{labels}}}}}, spec: {{containers: [{{name: a, image: a}}]}}}}"
        ))
    };
    assert_eq!(outcome(&policy, &labelled("team/x: ab, other: z")), "pass");
    assert_eq!(outcome(&policy, &labelled("team/x: ab, team/y: z")), "fail");
    assert_eq!(outcome(&policy, &labelled("other: ab")), "fail");
}
