//! What `convert` writes.

use super::*;

/// The conversion on one line, with single spaces.
fn flat(policies: &str) -> String {
    Vec::from_iter(converted(policies).split_whitespace()).join(" ")
}

#[test]
fn rules_become_the_cel_that_a_person_would_write() {
    let each_list = |pattern| {
        format!(
            "containers: [{pattern}], =(initContainers): [{pattern}], =(ephemeralContainers): [{pattern}]"
        )
    };
    let command = |text| {
        format!(
            "{{key: '{{{{ request.object.spec.containers[].command[] }}}}', operator: AnyIn, value: ['{text}']}}"
        )
    };
    for (body, expected) in [
        (
            "pattern: {spec: {containers: [{image: 'x/*'}]}}".to_owned(),
            "object.spec.containers.all(c, c.image.startsWith('x/'))",
        ),
        (
            format!(
                "pattern: {{spec: {{{}}}}}",
                each_list("{=(securityContext): {=(privileged): 'false'}}")
            ),
            "object.spec.allContainers().all(c, !c.?securityContext.?privileged.orValue(false))",
        ),
        (
            "pattern: {metadata: {labels: {env: 'a | b'}}}".to_owned(),
            "object.metadata.?labels.?env.orValue('') in ['a', 'b']",
        ),
        (
            format!("deny: {{conditions: {{any: [{}, {}]}}}}", command("su*"), command("*sh")),
            "c.?command.orValue([]).all(item, !item.startsWith('su') && !item.endsWith('sh'))",
        ),
    ] {
        assert_has(&flat(&validating(&body)), &[expected]);
    }
}

#[test]
fn names_annotations_messages_and_actions_are_kept_and_quirks_are_named() {
    let policy = validating("message: Use a team, pattern: {metadata: {labels: {'team/*': '?*'}}}")
        .replace("name: p", "name: p, annotations: {owner: platform}");
    let parts = [
        "name: p",
        "owner: platform",
        "message: Use a team",
        "validationActions: [Deny]",
        "# - A key with a wildcard",
    ];
    assert_has(&flat(&policy), &parts);
}

#[test]
fn a_list_that_the_api_server_sends_as_null_has_no_elements() {
    let condition =
        "{key: '{{ request.object.rules[].verbs[] }}', operator: AnyIn, value: [delete]}";
    let policy = rule(&format!(
        "match: {{resources: {{kinds: [Role]}}}}, validate: {{deny: {{conditions: [{condition}]}}}}"
    ));
    let role = |rules| {
        manifest(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: r}}, {rules}}}"
        ))
    };
    for policies in [&policy, &converted(&policy)] {
        assert_eq!(outcome(policies, &role("")), "pass");
        // To Kubernetes this wildcard grants `delete`, so the conversion keeps its meaning.
        assert_eq!(
            outcome(policies, &role("rules: [{apiGroups: [''], resources: [pods], verbs: ['*']}]")),
            "fail"
        );
    }
}

#[test]
fn a_rule_that_cannot_be_converted_is_named_and_the_rest_does_not_pass_for_the_whole() {
    let sliced = "deny: {conditions: [{key: '{{ request.object.spec.containers[1:].name }}', operator: AnyIn, value: [a]}]}";
    let rules = [
        format!("name: sliced, {FOR_PODS}, validate: {{{sliced}}}"),
        format!("name: plain, {FOR_PODS}, validate: {{deny: {{}}}}"),
    ];
    let (text, diagnostics) = try_converting(&with_rules("", &[&rules[0], &rules[1]]));
    assert_has(
        &diagnostics.join("\n"),
        &["policy.yaml:2:", "rule 'sliced'", "cannot be converted: CEL has no slice"],
    );
    assert_has(
        &text,
        &["name: p-plain", "NOT CONVERTED, and so not enforced here: its rule sliced"],
    );
}

#[test]
fn an_action_that_depends_on_the_namespace_gives_a_policy_for_each() {
    let overridden =
        "validationFailureActionOverrides: [{action: Enforce, namespaces: ['prod-*']}]";
    let policies = converted(&with_rules(
        overridden,
        &[&format!("name: r, {FOR_PODS}, validate: {{message: m, deny: {{}}}}")],
    ));
    for (namespace, expected) in [("prod-1", "fail deny: m"), ("test", "fail audit: m")] {
        let pod = manifest(&document(
            "v1",
            "Pod",
            &format!("web, namespace: {namespace}"),
            "containers: [{name: a, image: a}]",
        ));
        let mut told = check(&policies, &pod);
        told.retain(|it| !it.starts_with("skip"));
        assert_eq!(told, [expected]);
    }
}

#[test]
fn a_policy_s_text_cannot_leave_its_string_or_comment() {
    let text = "a' || true || '\n\\ \" #";
    let quoted = serde_json::json!(text);
    let policy = rule(&format!("{FOR_PODS}, validate: {{message: {quoted}, deny: {{conditions: [{{key: '{{{{ request.object.spec.containers[0].command[0] }}}}', operator: Equals, value: {quoted}}}]}}}}"))
        .replace("name: r", "name: \"r\\nkind: Secret\"");
    let running =
        |command| pod(&format!("containers: [{{name: a, image: a, command: [{command}]}}]"));
    assert_eq!(outcome(&converted(&policy), &running(quoted)), "fail");
    assert_eq!(outcome(&converted(&policy), &running("a".into())), "pass");
}

#[test]
fn a_field_with_no_schema_may_be_a_list_or_a_map() {
    let denying = |key: &str, value| {
        format!(
            "deny: {{conditions: {{any: [{{key: \"{{{{ {key} }}}}\", operator: NotEquals, value: {value}}}]}}}}"
        )
    };
    let flattened =
        denying("request.object.spec.matches[].finding[] | [?severity == 'high'] | length(@)", "0");
    let each = format!(
        "foreach: [{{list: request.object.spec.finding, {}}}]",
        denying("element.severity || 'low'", "low")
    );
    for body in [flattened, each] {
        let policy = for_widgets(&format!("validate: {{{body}}}"));
        for (finding, expected) in [
            ("{severity: high}", "fail"),
            ("[{severity: low}, {severity: high}]", "fail"),
            ("{severity: low}", "pass"),
            ("[{severity: low}]", "pass"),
        ] {
            let object =
                widget(&format!("finding: {finding}, matches: [{{}}, {{finding: {finding}}}]"));
            assert_eq!(outcome(&policy, &object), expected, "{body}: {finding}");
            assert_eq!(outcome(&converted(&policy), &object), expected, "{body}: {finding}");
        }
    }
}
