//! Messages, rule names and fields, and the bodies `cel` and `podSecurity`.

use serde_json::json;

use super::*;

const PINNED: &str = "message: Pin it, pattern: {spec: {containers: [{image: '!*:latest'}]}}";
const CONTAINERS: &str = "containers: [{name: a, image: 'a:1'}, {name: b, image: 'b:latest'}]";

/// The first result's rule, message and fields.
fn first(policies: &str, object: &Manifest) -> String {
    let engine = engine(policies);
    let decision = engine.check(object, &State::default()).unwrap();
    let result = &decision.results()[0];
    let fields = Vec::from_iter(result.fields().iter().map(|field| &*field.path));
    format!("{}: {} {fields:?}", result.rule().unwrap(), result.message())
}

#[test]
fn a_failure_has_kyverno_s_wording_and_points_at_the_field() {
    assert_eq!(
        first(&validating(PINNED), &pod(CONTAINERS)),
        r#"r: validation error: Pin it. rule r failed at path /spec/containers/1/image/ ["spec.containers[1].image"]"#
    );
    assert_eq!(
        first(&validating(PINNED), &deployment(CONTAINERS)),
        r#"autogen-r: validation error: Pin it. rule autogen-r failed at path /spec/template/spec/containers/1/image/ ["spec.template.spec.containers[1].image"]"#
    );
    let condition = "{key: '{{ request.object.spec.containers[].image }}', operator: AnyIn, value: ['*:latest'], message: a tag moves}";
    assert_eq!(
        first(
            &validating(&format!("message: Pin it, deny: {{conditions: {{any: [{condition}]}}}}")),
            &pod(CONTAINERS)
        ),
        r#"r: Pin it; a tag moves ["spec.containers[1].image"]"#
    );
}

#[test]
fn the_webhook_lists_denials_by_policy_and_rule() {
    let engine = engine(&validating("message: 'no: PIDs', pattern: {spec: {=(hostPID): false}}"));
    let decision = engine.review(&review(json!({})), &State::default()).unwrap();
    let status = response(&decision)["status"].take();
    assert_eq!(status["code"], 400);
    assert_eq!(
        status["message"],
        "\n\nresource Pod/shop/web was blocked due to the following policies \n\np:\n  \
         r: 'validation error: no: PIDs. rule r failed at path /spec/hostPID/ (spec.hostPID)'\n"
    );
}

#[test]
fn a_cel_body_gives_its_first_failure_and_an_error_fails() {
    let policy = validating(
        "cel: {variables: [{name: all, expression: object.spec.containers}], expressions: \
         [{expression: 'size(variables.all) < 2', message: one}, {expression: object.spec.hostPID, message: two}]}",
    );
    assert_eq!(check(&policy, &pod(CONTAINERS)), ["fail deny: one"]);
    assert_has(&check(&policy, &plain_pod())[0], &["fail deny", "no such key: hostPID"]);
}

#[test]
fn pod_security_runs_the_pack_less_its_exclusions() {
    let policy = |exclude: &str| {
        validating(&format!(
            "podSecurity: {{level: baseline, version: latest, exclude: [{exclude}]}}"
        ))
    };
    let offender = pod(
        "containers: [{name: a, image: 'net:1', securityContext: {capabilities: {add: [NET_ADMIN]}}}]",
    );
    let with_value = |value| {
        format!(
            "{{controlName: Capabilities, images: ['*'], restrictedField: 'spec.containers[*].securityContext.capabilities.add', values: [{value}]}}"
        )
    };
    assert_has(
        &first(&policy(""), &offender),
        &["violates PodSecurity \"baseline:latest\"", "securityContext.capabilities.add[0]"],
    );
    for (exclude, is_allowed) in [
        ("{controlName: Capabilities, images: ['net:*']}", true),
        ("{controlName: Capabilities, images: ['other:*']}", false),
        ("{controlName: Host Namespaces}", false),
        (&with_value("NET_ADMIN"), true),
        (&with_value("SYS_TIME"), false),
    ] {
        let engine = engine(&policy(exclude));
        assert_eq!(
            engine.check(&offender, &State::default()).unwrap().allowed(),
            is_allowed,
            "{exclude}"
        );
    }
}

#[test]
fn lint_finds_blind_spots_and_points_at_the_user_s_own_lines() {
    let policy = "apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: p}
spec:
  rules:
  - name: r
    match: {resources: {kinds: [Pod]}}
    validate:
      pattern:
        spec:
          containers:
          - image: '!*:latest'
          =(hostPid): false
";
    let report = engine(policy).lint(&State::default());
    let lines = report
        .findings
        .iter()
        .map(|it| (it.diagnostic.location.as_ref().unwrap().line, format!("{it:?}")));
    let lines = Vec::from_iter(lines);
    assert!(
        lines
            .iter()
            .any(|(line, text)| (11..=12).contains(line) && text.contains("initContainers")),
        "{lines:#?}"
    );
    assert!(lines.iter().any(|(line, text)| *line == 13 && text.contains("hostPID")), "{lines:#?}");
    assert!(
        lines.iter().all(|(_, text)| !text.contains("kyverno.matches") && !text.contains(".all(")),
        "{lines:#?}"
    );
}
