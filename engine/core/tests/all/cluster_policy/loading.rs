//! What is refused, and what is left out.

use super::*;

const GENERATE: &str =
    "name: quota, match: {resources: {kinds: [Namespace]}}, generate: {kind: ResourceQuota}";

#[test]
fn what_is_unsupported_or_wrong_is_refused_by_name() {
    let with_key = |key: &str| {
        format!("deny: {{conditions: [{{key: \"{key}\", operator: Equals, value: 1}}]}}")
    };
    for (body, reason) in [
        ("manifests: {attestors: [{count: 1}]}".to_owned(), "manifests"),
        ("pattern: {spec: {a: '$(./../b)'}}".to_owned(), "$("),
        (with_key("{{ path_canonicalize('a') }}"), "path_canonicalize"),
        (with_key("{{ length() }}"), "length"),
        (with_key("{{ request.object.[ }}"), "JMESPath"),
        (with_key("{{ regex_match('(', 'a') }}"), "conditions[0]"),
        (with_key(&format!("{{{{ {}a }}}}", "!".repeat(5000))), "conditions[0].key"),
        ("deny: {conditions: [{key: a, operator: Equal5, value: 1}]}".to_owned(), "Equals"),
        ("patern: {}".to_owned(), "did you mean `pattern`"),
        ("pattern: {a: 1}, deny: {}".to_owned(), "one of"),
        (
            "podSecurity: {level: baseline, exclude: [{controlName: Ports}]}".to_owned(),
            "controlName",
        ),
    ] {
        let error = builder(&validating(&body)).build().expect_err(&body);
        assert_has(&error.to_string(), &["policy.yaml:2:", reason]);
    }
}

#[test]
fn every_served_version_loads() {
    assert_eq!(
        outcome(
            &validating("deny: {}").replace("kyverno.io/v1", "kyverno.io/v2beta1"),
            &plain_pod()
        ),
        "fail"
    );
    assert_has(
        &refusal(&validating("deny: {}").replace("kyverno.io/v1", "kyverno.io/v9")),
        &["kyverno.io/v9"],
    );
}

#[test]
fn skipping_leaves_out_only_what_is_unsupported_and_names_it() {
    let policies =
        with_rules("", &[GENERATE, &format!("name: r, {FOR_PODS}, validate: {{deny: {{}}}}")])
            + &document("kyverno.io/v2", "ClusterCleanupPolicy", "old-jobs", "");
    assert_has(
        &refusal(&policies),
        &["rule 'quota'", "generate", "ClusterCleanupPolicy 'old-jobs'"],
    );
    let engine = builder(&policies).skip_unsupported().build().unwrap();
    let mut skipped = Vec::from_iter(engine.skipped());
    skipped.sort_unstable();
    assert_eq!(skipped, ["ClusterCleanupPolicy 'old-jobs'", "rule 'quota' of ClusterPolicy 'p'"]);
    assert_eq!(outcomes(&engine, &plain_pod(), &State::default()), "fail");

    let misspelt = builder(&validating("patern: {}")).skip_unsupported().build().unwrap_err();
    assert_has(&misspelt.to_string(), &["patern"]);
}

#[test]
fn in_a_cluster_a_broken_rule_is_an_error_and_its_siblings_still_run() {
    let broken =
        format!("name: a, {FOR_PODS}, validate: {{manifests: {{attestors: [{{count: 1}}]}}}}");
    let sound = format!("name: b, {FOR_PODS}, validate: {{pattern: {{kind: Pod}}}}");
    let policies = with_rules("validationFailureAction: Enforce", &[&broken, &sound, GENERATE]);
    let engine = builder(&policies).build_leniently();
    assert_eq!(outcomes(&engine, &plain_pod(), &State::default()), "error pass");
    assert!(!engine.check(&plain_pod(), &State::default()).unwrap().allowed());
    assert_eq!(outcomes(&engine, &widget(""), &State::default()), "");
}
