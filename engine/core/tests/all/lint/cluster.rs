//! `never-sent` and `blocks-cleanup`.

use super::*;

/// The summaries of one check's findings.
fn found(check: &str, documents: &[Value]) -> Vec<String> {
    let summaries = Vec::from_iter(lint(documents).findings.iter().map(summary));
    summaries.into_iter().filter(|summary| summary.starts_with(check)).collect()
}

fn admission_policy(resources: &str, expression: &str, action: &str) -> [Value; 2] {
    let mut policy = policy(resources, expression);
    policy["apiVersion"] = "admissionregistration.k8s.io/v1".into();
    policy["kind"] = "ValidatingAdmissionPolicy".into();
    let mut binding = policy.clone();
    binding["kind"] = "ValidatingAdmissionPolicyBinding".into();
    binding["spec"] = json!({"policyName": "rule", "validationActions": [action]});
    [policy, binding]
}

#[test]
fn a_resource_that_no_webhook_is_sent_is_named() {
    let rule = "object.metadata.name != 'a'";
    let webhooks = "admissionregistration.k8s.io:validatingwebhookconfigurations";
    for resource in [webhooks, "admissionregistration.k8s.io:validatingadmissionpolicies"] {
        let found = found("never-sent", &[policy(&format!("configmaps {resource}"), rule)]);
        let plural = resource.split_once(':').unwrap().1;
        assert!(
            found.len() == 1 && found[0].contains(&format!("a request for {plural};")),
            "{found:?}"
        );
    }
    assert_eq!(found("never-sent", &[policy("*:*", rule)]), [""; 0]);
    assert_eq!(found("never-sent", &admission_policy(webhooks, rule, "Deny")), [""; 0]);
}

#[test]
fn an_admission_policy_that_would_keep_an_offender_is_reported() {
    let rule = "!object.spec.?hostPID.orValue(false)";
    let blocking = found("blocks-cleanup", &admission_policy("pods", rule, "Deny"));
    assert!(
        blocking.len() == 1 && blocking[0].contains("offending pods that already exist"),
        "{blocking:?}"
    );
    for harmless in [
        admission_policy("pods", rule, "Warn"),
        admission_policy("pods=CREATE", rule, "Deny"),
        admission_policy("pods", &format!("oldObject != null || {rule}"), "Deny"),
    ] {
        assert_eq!(found("blocks-cleanup", &harmless), [""; 0]);
    }
    assert_eq!(found("blocks-cleanup", &[policy("pods", rule)]), [""; 0]);
}
