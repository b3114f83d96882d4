//! A stored policy that celgate cannot decode still guards its scope.

#![allow(clippy::unwrap_used)]

use celgate::State;

use crate::support::*;

fn allows(policy: &str, object: &celgate::Manifest) -> bool {
    builder(policy).build_leniently().check(object, &State::default()).unwrap().allowed()
}

#[test]
fn an_unknown_field_anywhere_fails_under_the_failure_policy() {
    let config_map = manifest("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    for format in [ours, kyverno] {
        for spec in [
            format!("{PODS}, evaluation: {{novel: true}}"),
            format!("{PODS}, evaluation: {{admission: {{novel: true}}}}"),
            format!("{PODS}, evaluation: {{mode: Novel}}"),
            format!("{PODS}, autogen: {{novel: true}}"),
            format!("{PODS}, validationActions: [Novel]"),
            PODS.replace("resourceRules", "novel: 1, resourceRules"),
            PODS.replace("resources:", "novel: 1, resources:"),
            PODS.replace("operations: ['*']", "operations: [NOVEL]"),
            PODS.replace("resourceRules", "objectSelector: {novel: 1}, resourceRules"),
        ] {
            let spec = format!("{spec}, {}", rules(&["true"]));
            let cause = refusal(&format(&spec));
            assert!(cause.contains("novel") || cause.contains("must be"), "{cause}");
            assert!(!allows(&format(&spec), &plain_pod()), "{spec}");
            assert!(allows(&format(&spec), &config_map), "{spec}");
            assert!(
                allows(&format(&format!("{spec}, failurePolicy: Ignore")), &plain_pod()),
                "{spec}"
            );
        }
    }
}

#[test]
fn kyverno_s_format_takes_any_reason() {
    let spec =
        format!("{PODS}, validations: [{{expression: 'false', message: never, reason: Novel}}]");
    assert_eq!(check(&kyverno(&spec), &plain_pod()), ["fail deny: never"]);
    assert!(refusal(&ours(&spec)).contains("reason"));
}

#[test]
fn kyverno_s_policies_for_envoy_and_http_are_passed_over() {
    for mode in ["Envoy", "HTTP"] {
        let spec =
            format!("evaluation: {{mode: {mode}}}, {}", rules(&["envoy.Denied(403).Response()"]));
        let other = document(
            "celgate.dev/v1",
            "ValidatingPolicy",
            "other",
            &format!("{PODS}, {}", rules(&["true"])),
        );
        let engine = engine(&(kyverno(&spec) + &other));
        assert_eq!(Vec::from_iter(engine.policy_names()), ["other"]);
        assert!(engine.warnings()[0].message.contains("so the document is passed over"));
    }
}
