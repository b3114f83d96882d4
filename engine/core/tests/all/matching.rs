//! Which requests a policy is for.

#![allow(clippy::unwrap_used)]

use celgate::State;
use serde_json::{Value, json};

use crate::support::*;

const PRODUCTION: &str = "namespaceSelector: {matchLabels: {tier: production}}";

fn policy(constraints: &str, groups: &str, versions: &str, resources: &str) -> String {
    let rule = format!(
        "{{apiGroups: [{groups}], apiVersions: [{versions}], operations: ['*'], resources: [{resources}]}}"
    );
    denying(&format!(
        "matchConstraints: {{resourceRules: [{rule}], {constraints}}}, validations: [{{expression: 'false', message: matched}}]"
    ))
}

fn reviewed(policies: &str, changes: Value, state: &State) -> String {
    told(&engine(policies).review(&review(changes), state).unwrap()).concat()
}

fn matches(constraints: &str, resources: &str, changes: Value) -> bool {
    reviewed(&policy(constraints, "'*'", "'*'", resources), changes, &State::default())
        == "fail deny: matched"
}

#[test]
fn resources_and_subresources_are_compared_apart() {
    for (resources, plain, exec) in [
        ("'*'", true, false),
        ("pods", true, false),
        ("pods/*", true, true),
        ("'*/exec'", false, true),
        ("services", false, false),
    ] {
        assert_eq!(
            [json!({}), json!({"subResource": "exec"})]
                .map(|changes| matches("", resources, changes)),
            [plain, exec],
            "{resources}"
        );
    }
}

#[test]
fn exclusions_win_and_names_are_exact() {
    let excluding = |name| {
        format!(
            "excludeResourceRules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: [pods], resourceNames: [{name}]}}]"
        )
    };
    assert!(!matches(&excluding("web"), "pods", json!({})));
    assert!(matches(&excluding("we"), "pods", json!({})));
}

#[test]
fn an_object_selector_takes_the_new_or_the_old_object() {
    let selector = "objectSelector: {matchLabels: {keep: 'true'}}";
    assert!(!matches(selector, "pods", json!({})));
    assert!(matches(
        selector,
        "pods",
        json!({"operation": "UPDATE", "oldObject": {"metadata": {"labels": {"keep": "true"}}}})
    ));
}

#[test]
fn policies_cannot_block_their_own_repair() {
    let resource = json!({"group": "admissionregistration.k8s.io", "version": "v1", "resource": "validatingadmissionpolicybindings"});
    assert!(!matches("", "'*'", json!({"resource": resource})));
}

#[test]
fn a_namespace_selector_reads_the_namespace() {
    let with = |tier| {
        state(&format!(
            "{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, labels: {{tier: {tier}}}}}}}"
        ))
    };
    let policy = policy(PRODUCTION, "''", "v1", "pods");
    assert_eq!(
        ["production", "test"].map(|tier| reviewed(&policy, json!({}), &with(tier))),
        ["fail deny: matched", ""]
    );
}

#[test]
fn an_unknown_namespace_is_an_error_in_a_review_and_an_assumption_for_a_file() {
    let policy = policy(PRODUCTION, "''", "v1", "pods");
    let error = "error deny: failed to configure policy: the namespace 'shop' is not known; add it to the state";
    assert_eq!(reviewed(&policy, json!({}), &State::default()), error);
    assert!(
        matches(
            "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}",
            "pods",
            json!({})
        ),
        "the name needs no lookup"
    );

    let engine = engine(&policy);
    let decision = engine.check(&plain_pod(), &State::default()).unwrap();
    assert!(decision.allowed());
    assert_eq!(
        decision.assumptions(),
        [
            "the namespace 'default' is not in the state, so it is taken to have no labels but its name"
        ]
    );
}

#[test]
fn other_served_versions_are_equivalent() {
    let autoscaler = manifest(&document(
        "autoscaling/v1",
        "HorizontalPodAutoscaler",
        "h",
        "maxReplicas: 3, targetCPUUtilizationPercentage: 55",
    ));
    let for_v2 = policy("", "autoscaling", "v2", "horizontalpodautoscalers");
    let converted = for_v2.replace("'false'", "\"object.apiVersion == 'autoscaling/v2' && object.spec.metrics[0].resource.target.averageUtilization == 55\"");
    assert_eq!(check(&converted, &autoscaler), ["pass deny"]);
    assert!(
        check(
            &policy("matchPolicy: Exact", "autoscaling", "v2", "horizontalpodautoscalers"),
            &autoscaler
        )
        .is_empty()
    );
    assert!(
        check(&policy("", "'*'", "v1beta1", "'*'"), &plain_pod()).is_empty(),
        "no such version is served"
    );
}

#[test]
fn a_crd_gives_the_plural_the_scope_and_the_served_versions() {
    let versions =
        "versions: [{name: v1, served: true}, {name: v2, served: true}, {name: v3, served: false}]";
    let spec = format!(
        "group: example.com, scope: Cluster, names: {{kind: Mouse, plural: mice}}, {versions}"
    );
    let state = state(&document(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "mice.example.com",
        &spec,
    ));
    let mouse = manifest(&document("example.com/v1", "Mouse", "m", ""));
    let matched = ["v1", "v2", "v3"]
        .map(|version| check_in(&policy("", "example.com", version, "mice"), &mouse, &state).len());
    assert_eq!(matched, [1, 1, 0]);
    assert_eq!(
        engine(&policy("", "'*'", "'*'", "mice"))
            .check(&mouse, &state)
            .unwrap()
            .subject()
            .namespace,
        ""
    );
}

#[test]
fn without_a_crd_the_plural_is_guessed_and_that_is_said() {
    let engine = engine(&policy("", "example.com", "v1", "gateways"));
    let decision = engine
        .check(&manifest(&document("example.com/v1", "Gateway", "g", "")), &State::default())
        .unwrap();
    assert!(!decision.allowed());
    let said = "no CRD is known for Gateway in example.com/v1, so it is taken to be the namespaced resource 'gateways', with no defaults";
    assert_eq!(decision.assumptions(), [said]);
}

#[test]
fn a_kind_that_no_cluster_can_have_is_an_error() {
    let error = engine(&policy("", "apps", "v1", "deployments"))
        .check(&manifest(&document("v1", "Deployment", "d", "")), &State::default())
        .unwrap_err();
    assert_eq!(error.message, "Kubernetes has no kind Deployment in v1");
}
