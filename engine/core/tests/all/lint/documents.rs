//! Unknown resources, unused variables, bindings, exceptions and silencing annotations.

use super::*;

#[test]
fn a_resource_that_does_not_exist_is_an_error() {
    for (resources, texts) in [
        ("pod", ["«\"pod\"»", "did you mean `pods`?"]),
        ("apps:Deployment", ["no `Deployment`", "did you mean `deployments`?"]),
        ("deployments", ["in the API group ''", "did you mean the group 'apps'?"]),
        ("networking.k8s.com:ingresses", ["«\"networking.k8s.com\"»", "'networking.k8s.io'"]),
        ("app:*", ["no API group 'app'", "'apps'"]),
        ("pods/ephemeralContainers", ["no subresource", "did you mean `ephemeralcontainers`?"]),
        ("pods/exec", ["never gets any of these operations", "it gets CONNECT"]),
        ("example.com:widget", ["no `widget`", "did you mean `widgets`?"]),
    ] {
        assert_finding(policy(resources, "true"), &["unknown-resource", texts[0], texts[1]]);
    }
    let mut old = policy("batch:cronjobs", "true");
    old["spec"]["matchConstraints"]["resourceRules"][0]["apiVersions"] = json!(["v1beta1"]);
    assert_finding(old, &["cronjobs are not served as v1beta1", "there is v1"]);
    assert_finding(
        policy("pods", "resource.Get('v1', 'configmap', 'a', 'b') != null"),
        &["mean `configmaps`?"],
    );
    assert_clean(policy("example.com:gadgets pods/exec=CONNECT pods/* *:*", "true"));
}

#[test]
fn a_variable_that_only_unused_ones_use_is_unused() {
    let variables = named(&[("a", "1"), ("b", "variables.a"), ("c", "'said'")]);
    let validations = json!([{"expression": "true", "messageExpression": "variables.c"}]);
    let report = lint(&[policy_with(
        "pods",
        "",
        json!({"variables": variables, "validations": validations}),
    )]);
    let unused = ["a", "b"].map(|name| {
        format!(
            "unused-variable «\"{name}\"» the variable `{name}` is never used; use it or remove it"
        )
    });
    assert_eq!(Vec::from_iter(report.findings.iter().map(summary)), unused);
}

#[test]
fn a_policy_needs_a_binding_and_is_linted_within_it() {
    let mut policy = policy("pods apps:deployments", "object.spec.containers.size() < 9");
    policy["apiVersion"] = "admissionregistration.k8s.io/v1".into();
    policy["kind"] = "ValidatingAdmissionPolicy".into();
    let checks = |report: Report| Vec::from_iter(report.findings.iter().map(|it| it.check));
    assert_eq!(checks(lint(&[policy.clone()])), ["unbound-policy", "unknown-field"]);

    let pods = &policy["spec"]["matchConstraints"]["resourceRules"][0];
    let binding = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": "rule"},
        "spec": {"policyName": "rule", "validationActions": ["Deny"], "matchResources": {"resourceRules": [pods]}},
    });
    assert_eq!(checks(lint(&[policy, binding])), ["blocks-cleanup"]);
}

#[test]
fn an_exception_is_linted_against_its_policys_kinds() {
    let exception = json!({
        "apiVersion": "celgate.dev/v1",
        "kind": "PolicyException",
        "metadata": {"name": "old", "namespace": "shop"},
        "spec": {
            "policyRefs": [{"kind": "ValidatingPolicy", "name": "rule"}],
            "reason": "it is being moved",
            "expiresAt": "2001-01-01T00:00:00Z",
            "matchConditions": named(&[("plain", "!has(object.spec.hostPid)")]),
        },
    });
    let findings = lint(&[policy("pods", "false"), exception]).findings;
    let found = Vec::from_iter(findings.iter().map(|it| (it.check, it.document)));
    assert_eq!(found, [("expired-exception", 1), ("unknown-field", 1)]);
    assert!(summary(&findings[0]).contains("expired at 2001-01-01T00:00:00Z"));
}

#[test]
fn an_annotation_silences_a_finding_only_with_a_reason() {
    let annotated = |key: &str, reason: &str| {
        let mut policy = policy("pods", "!object.spec.hostPID && !object.spec.hostIPC");
        policy["metadata"]["annotations"] = json!({format!("lint.celgate.dev/{key}"): reason});
        let findings = lint(&[policy]).findings;
        Vec::from_iter(findings.iter().filter(|it| it.silenced.is_none()).map(summary)).join("\n")
    };
    assert_eq!(annotated("unguarded-read", "a mutation sets them"), "");
    let left = annotated("unguarded-read.hostPID", "a mutation sets it");
    assert!(left.contains("«hostIPC»") && !left.contains("«hostPID»"), "{left}");
    let left = annotated("unguarded-read", " ");
    assert!(left.contains("gives no reason") && left.contains("«hostPID»"), "{left}");
    assert!(annotated("unguarded-reads", "a reason").contains("did you mean `unguarded-read`?"));
}

#[test]
fn a_compile_error_is_a_finding_that_cannot_be_silenced() {
    let finding = assert_finding(
        policy("pods", "objet.spec == 1"),
        &["invalid «objet»", "did you mean `object`?"],
    );
    assert_eq!(finding.annotation, None);
}

#[test]
fn a_policy_over_the_work_budget_is_reported_as_too_large() {
    let variables = json!({"variables": named(&[("names", "object.descendants('name')")])});
    let expression = ["size(variables.names) > 0"; 2000].join(" && ");
    let findings = lint(&[policy_with("apps:* batch:*", &expression, variables)]).findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.check)), ["too-large"]);
}
