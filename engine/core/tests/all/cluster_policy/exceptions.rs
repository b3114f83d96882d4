//! The PolicyException of `kyverno.io`, as written and converted.

use super::*;

const OFFENDER: &str = "hostPID: true, containers: [{name: a, image: a}]";

fn exception(rules: &str, more: &str) -> String {
    let spec = format!("exceptions: [{{policyName: p, ruleNames: [{rules}]}}], {more}");
    document("kyverno.io/v2", "PolicyException", "e, namespace: default", &spec)
}

#[test]
fn an_exception_lifts_only_the_rules_that_it_lists_for_what_it_matches() {
    let named = |name: &str| {
        format!(
            "name: {name}, {FOR_PODS}, validate: {{message: {name}, pattern: {{spec: {{X(hostPID): 'null'}}}}}}"
        )
    };
    let policy = with_rules("validationFailureAction: Enforce", &[&named("one"), &named("two")]);
    let for_name = |name| {
        format!("match: {{any: [{{resources: {{kinds: [Pod, Deployment], names: ['{name}']}}}}]}}")
    };
    let if_name = |name| {
        format!(
            "{}, conditions: {{all: [{{key: '{{{{ request.object.metadata.name }}}}', operator: Equals, value: {name}}}]}}",
            for_name("*")
        )
    };
    for (rules, filter, expected) in [
        ("one", for_name("w*"), [1, 2]),
        ("one, autogen-two", for_name("web"), [1, 1]),
        ("'*'", for_name("web"), [0, 0]),
        ("'*'", for_name("db"), [2, 2]),
        ("'*'", if_name("web"), [0, 0]),
        ("'*'", if_name("db"), [2, 2]),
    ] {
        let written = policy.clone() + &exception(rules, &filter);
        for policies in [&written, &converted(&written)] {
            let failures = [pod(OFFENDER), deployment(OFFENDER)]
                .map(|it| outcome(policies, &it).matches("fail").count());
            assert_eq!(failures, expected, "{policies}");
        }
    }
}

#[test]
fn an_exception_for_one_control_leaves_the_others() {
    let lifted = format!("{FOR_PODS}, podSecurity: [{{controlName: Host Namespaces}}]");
    let policies = validating("podSecurity: {level: baseline}") + &exception("r", &lifted);
    assert!(!outcome(&policies, &pod(OFFENDER)).contains("fail"));
    let with_path = pod(&format!("{OFFENDER}, volumes: [{{name: v, hostPath: {{path: /}}}}]"));
    assert_eq!(outcome(&policies, &with_path).matches("fail").count(), 1);
    assert_has(
        &try_converting(&policies).1.join("\n"),
        &["`spec.podSecurity` cannot be converted"],
    );
}
