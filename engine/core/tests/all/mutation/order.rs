//! The one order, and what an error does to it.

use super::*;

#[test]
fn the_api_server_s_policies_come_first_and_the_others_by_name_however_they_are_loaded() {
    let append = |letter: &str| {
        [label("seen", &format!("object.metadata.?labels.?seen.orValue('') + '{letter}'"))]
    };
    let theirs = format!("{PODS}, mutations: {}", json!(append("b")));
    let mut policies = [
        mutating("a", PODS, &append("a")),
        document("policies.kyverno.io/v1", "MutatingPolicy", "b", &theirs),
        mutating("c", PODS, &append("c")),
        in_api_server("z", &append("z")),
    ];
    for _ in 0..policies.len() {
        policies.rotate_left(1);
        assert_eq!(mutated(&policies.concat(), &plain_pod())["metadata"]["labels"]["seen"], "zabc");
    }
}

#[test]
fn a_change_names_the_policy_whose_value_it_overrides() {
    let set = |name: &str, value| mutating(name, PODS, &[label("team", value)]);
    let engine = engine(&[set("c", "'blue'"), set("a", "'red'"), set("b", "'red'")].concat());
    let decision = engine.check(&plain_pod(), &State::default()).unwrap();
    let changes =
        Vec::from_iter(decision.changes().iter().map(|it| (it.policy, &*it.path, it.overrides)));
    assert_eq!(changes, [("a", "metadata.labels", None), ("c", "metadata.labels.team", Some("a"))]);
}

#[test]
fn if_needed_runs_a_policy_again_after_a_later_one_s_change() {
    let count = [label("containers", "string(size(object.spec.containers))")];
    let sidecar = apply(
        "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'proxy', image: 'p:1'}]}}",
    );
    for (reinvocation, expected) in [("Never", "1"), ("IfNeeded", "2")] {
        let policies =
            mutating("a", &format!("{PODS}, reinvocationPolicy: {reinvocation}"), &count)
                + &mutating("b", PODS, std::slice::from_ref(&sidecar));
        assert_eq!(mutated(&policies, &plain_pod())["metadata"]["labels"]["containers"], expected);
    }
}

#[test]
fn an_error_denies_or_drops_the_whole_policy() {
    let mutations =
        [label("a", "'1'"), patch("[JSONPatch{op: 'remove', path: '/spec/nothing/here'}]")];
    let engine = engine(&mutating("p", PODS, &mutations));
    let decision = engine.review_mutating(&review(json!({})), &State::default()).unwrap();
    let answer = response(&decision);
    assert_eq!((&answer["allowed"], answer.get("patch")), (&json!(false), None));
    assert!(
        answer["status"]["message"].as_str().unwrap().contains("/spec/nothing/here"),
        "{answer}"
    );

    let ignoring = mutating("p", &format!("{PODS}, failurePolicy: Ignore"), &mutations);
    assert_eq!(patch_for(&ignoring, json!({})), json!([]));
}

#[test]
fn a_patch_that_the_api_server_could_not_decode_is_never_sent() {
    for (path, value, reason) in [
        ("/spec/hostPID", "'yes'", "hostPID"),
        ("/spec/hostPid", "true", "hostPid"),
        ("/kind", "'Secret'", "cannot change `kind`"),
        ("/metadata/namespace", "'other'", "cannot change `metadata.namespace`"),
    ] {
        let mutation = patch(&format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]"));
        let engine = engine(&mutating("p", PODS, &[mutation]));
        let decision = engine.review_mutating(&review(json!({})), &State::default()).unwrap();
        assert!(
            decision.patch().is_none() && told(&decision)[0].contains(reason),
            "{:?}",
            told(&decision)
        );
    }
}

#[test]
fn an_exception_spares_an_object() {
    let spec = "reason: old, policyRefs: [{kind: MutatingPolicy, name: p}], matchConditions: [{name: c, expression: \"object.metadata.name == 'web'\"}]";
    let policies = mutating(
        "p",
        &format!("{PODS}, params: {{team: red}}"),
        &[label("team", "string(params.team)")],
    ) + &document("celgate.dev/v1", "PolicyException", "e", spec);
    assert_eq!(mutated(&policies, &plain_pod()), to_json(&plain_pod()));
    let other = manifest(&document("v1", "Pod", "other", "containers: [{name: a}]"));
    assert_eq!(mutated(&policies, &other)["metadata"]["labels"], json!({"team": "red"}));
}

#[test]
fn a_brief_review_has_the_same_patch_and_only_the_overriding_changes() {
    let set = |name: &str, key, value| mutating(name, PODS, &[label(key, value)]);
    let engine = engine(
        &[set("a", "team", "'red'"), set("b", "tier", "'web'"), set("c", "team", "'blue'")]
            .concat(),
    );
    let (body, state) = (review(json!({})), State::default());
    let whole = engine.review_mutating(&body, &state).unwrap();
    let brief = engine.review_mutating_briefly(&body, &state).unwrap();
    assert_eq!((brief.patch(), brief.changes()), (whole.patch(), &whole.changes()[2..]));
}
