//! What sets Kyverno's policies and ours apart.

use celgate::{Operation, Request, State};

use crate::support::*;

const DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, labels: {outer: x}},
    spec: {template: {metadata: {labels: {inner: x}}, spec: {hostPID: true}}}}";

#[test]
fn kyverno_stops_at_the_first_failure_and_ours_goes_on() {
    let spec = format!("{PODS}, {}", rules(&["true", "1 > 2", "2 > 3"]));
    assert_eq!(
        check(&kyverno(&spec), &plain_pod()),
        ["fail deny: CEL expression validation failed at index 1"]
    );
    assert_eq!(
        check(&ours(&spec), &plain_pod()),
        ["fail deny: failed expression: 1 > 2", "fail deny: failed expression: 2 > 3"]
    );
}

#[test]
fn ignore_covers_only_conditions_in_kyverno() {
    let spec = format!("{PODS}, failurePolicy: Ignore, {}", rules(&["object.nope == 1"]));
    assert_eq!(check(&kyverno(&spec), &plain_pod()), ["error deny: error: no such key: nope"]);
    assert!(check(&ours(&spec), &plain_pod())[0].starts_with("error audit"));
    let condition =
        format!("{spec}, matchConditions: [{{name: c, expression: 'object.nope == 1'}}]");
    assert_eq!(check(&kyverno(&condition), &plain_pod()), ["skip deny: no such key: nope"]);
    assert_eq!(
        check(&kyverno(&condition.replace("Ignore", "Fail")), &plain_pod()),
        ["error deny: failed to load context: no such key: nope"]
    );
}

#[test]
fn kyverno_has_empty_maps_for_absent_objects_and_an_eager_or_value() {
    assert_eq!(
        check(
            &kyverno(&format!(
                "{PODS}, {}",
                rules(&["oldObject == {}", "request.object.kind == 'Pod'"])
            )),
            &plain_pod()
        ),
        ["pass deny"]
    );
    let lazy = format!(
        "{PODS}, {}",
        rules(&["object.?kind.orValue(object.nope) == 'Pod'", "oldObject == null"])
    );
    assert_eq!(check(&ours(&lazy), &plain_pod()), ["pass deny"]);
    assert_eq!(check(&kyverno(&lazy), &plain_pod()), ["error deny: error: no such key: nope"]);
}

#[test]
fn every_version_of_kyvernos_kind_loads() {
    for version in ["v1", "v1beta1", "v1alpha1"] {
        let policy = document(
            &format!("policies.kyverno.io/{version}"),
            "ValidatingPolicy",
            "p",
            &format!("{PODS}, {}", rules(&["true"])),
        );
        assert_eq!(check(&policy, &plain_pod()), ["pass deny"]);
    }
}

#[test]
fn a_template_is_seen_as_a_pod_with_the_controllers_name() {
    let rule = "[object.kind, object.metadata.name, object.metadata.namespace, dyn(request.kind.kind)] == ['Pod', 'web', 'shop', 'Deployment'] \
                && object.metadata.labels == {'inner': 'x'} && object['spec'].hostPID";
    assert_eq!(
        check(&kyverno(&format!("{PODS}, {}", rules(&[rule]))), &manifest(DEPLOYMENT)),
        ["pass deny"]
    );
}

#[test]
fn controllers_are_covered_unless_the_policy_says_otherwise() {
    let covers = |policy: String| !check(&policy, &manifest(DEPLOYMENT)).is_empty();
    let spec = format!("{PODS}, {}", rules(&["false"]));
    assert!(covers(kyverno(&spec)) && covers(ours(&spec)) && !covers(denying(&spec)));
    assert!(!covers(kyverno(&format!("{spec}, autogen: {{podControllers: {{controllers: []}}}}"))));
    assert!(!covers(ours(&format!(
        "{spec}, autogen: {{podControllers: {{controllers: [jobs]}}}}"
    ))));

    let with_debugging = spec.replace("[pods]", "[pods, pods/ephemeralcontainers]");
    assert!(covers(ours(&with_debugging)) && !covers(kyverno(&with_debugging)));
    let selecting = |label: &str| {
        spec.replace(
            "{resourceRules",
            &format!("{{objectSelector: {{matchLabels: {{{label}: x}}}}, resourceRules"),
        )
    };
    assert!(covers(ours(&selecting("inner"))) && !covers(ours(&selecting("outer"))));
}

#[test]
fn a_namespaced_policy_sees_only_its_namespace() {
    let policy = |namespace: &str| {
        let rule = rules(&["resource.Get('v1', 'configmaps', 'here') == null"]);
        document(
            "policies.kyverno.io/v1",
            "NamespacedValidatingPolicy",
            &format!("p, namespace: {namespace}"),
            &format!("{PODS}, {rule}"),
        )
    };
    let state = state("{apiVersion: v1, kind: ConfigMap, metadata: {name: here, namespace: shop}}");
    assert!(check_in(&policy("shop"), &manifest(DEPLOYMENT), &state)[0].starts_with("fail deny"));
    assert!(check_in(&policy("other"), &manifest(DEPLOYMENT), &state).is_empty());
}

#[test]
fn json_mode_judges_payloads_and_no_objects() {
    let engine = engine(&kyverno(&format!(
        "evaluation: {{mode: JSON}}, {}",
        rules(&["object.stages.all(s, s.user != 'root')"])
    )));
    let decision = engine
        .judge(
            &Request::payload(&manifest("stages: [{user: app}, {user: root}]")),
            &State::default(),
        )
        .unwrap();
    assert_eq!(
        (decision.allowed(), decision.results()[0].fields()[0].path.as_str()),
        (false, "stages[1].user")
    );
    assert!(engine.check(&plain_pod(), &State::default()).unwrap().results().is_empty());
}

#[test]
fn each_of_our_validations_may_have_its_own_action() {
    let policy = ours(&format!(
        "{PODS}, validationActions: [Audit], validations: [{{expression: 'false', message: a, action: Warn}}, {{expression: 'false', message: b}}]"
    ));
    assert_eq!(check(&policy, &plain_pod()), ["fail warn: a", "fail audit: b"]);
}

#[test]
fn a_policy_that_is_off_at_admission_only_audits() {
    let policy = kyverno(&format!(
        "{PODS}, evaluation: {{admission: {{enabled: false}}}}, validations: [{{expression: 'false', message: a}}]"
    ));
    assert_eq!(check(&policy, &plain_pod()), ["fail audit: a"]);
}

#[test]
fn a_request_carries_its_user_and_operation() {
    let rule = "request.operation == 'DELETE' && object == null && oldObject.kind == 'Pod' && request.userInfo.groups == \
                ['system:serviceaccounts', 'system:serviceaccounts:ci', 'system:authenticated']";
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&[rule]))));
    let request = Request::new(&plain_pod())
        .operation(Operation::Delete)
        .user("system:serviceaccount:ci:bot");
    assert_eq!(told(&engine.judge(&request, &State::default()).unwrap()), ["pass deny"]);
}

#[test]
fn only_our_format_looks_into_an_optional_variable() {
    let spec = format!(
        "{PODS}, variables: [{{name: maybe, expression: 'object.?metadata'}}], {}",
        rules(&["variables.maybe.?name.orValue('') != 'web'"])
    );
    let engine = engine(&ours(&spec));
    let decision = engine.check(&plain_pod(), &State::default()).unwrap();
    assert_eq!(decision.results()[0].fields()[0].path, "metadata.name");
    assert_eq!(check(&denying(&spec), &plain_pod()), ["pass deny"], "as in kube-apiserver");
}
