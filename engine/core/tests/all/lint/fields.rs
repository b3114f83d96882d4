//! Fields that do not exist, and comparisons that never hold.

use super::*;

#[test]
fn a_field_that_does_not_exist_is_an_error_however_it_is_reached() {
    for expression in [
        "!object.spec.?hostNetwrk.orValue(false)",
        "!has(object.spec.hostNetwrk)",
        "!object.spec.hostNetwrk",
        "!('hostNetwrk' in object.spec)",
        "!object.spec[?'hostNetwrk'].orValue(false)",
        "[object.spec].all(spec, !has(spec.hostNetwrk))",
        "{'pod': object.spec}.all(_, spec, !has(spec.hostNetwrk))",
        "!object.?spec.optMap(spec, has(spec.hostNetwrk)).orValue(false)",
        "oldObject == null || !has(oldObject.spec.hostNetwrk)",
        "!has(request.object.spec.hostNetwrk)",
        "!has(resource.Get('v1', 'pods', 'a', 'b').spec.hostNetwrk)",
        "resource.List('v1', 'pods', 'a').items.all(pod, !has(pod.spec.hostNetwrk))",
    ] {
        let texts =
            ["unknown-field «", "hostNetwrk", "`spec` in Pod has no field", "mean `hostNetwork`"];
        assert_finding(policy("pods", expression), &texts);
    }
    let variables = json!({"variables": named(&[("spec", "object.spec")])});
    assert_finding(
        policy_with("pods", "!has(variables.spec.hostPid)", variables),
        &["«hostPid»", "`hostPID`"],
    );
}

#[test]
fn the_help_suggests_the_intended_field() {
    let misplaced = "!has(object.spec.hostPID)";
    assert_finding(
        policy("apps:deployments", misplaced),
        &["did you mean `spec.template.spec.hostPID`?"],
    );
    assert_finding(policy("pods", "!has(object.spec.containers.image)"), &["it is a list"]);
    assert_finding(
        policy("example.com:widgets", "!has(object.spec.mood)"),
        &["in Widget has no field `mood`"],
    );
    assert_finding(policy("*:*", "has(object.metadata.lables)"), &["did you mean `labels`?"]);
    assert_finding(
        policy("pods", "object.descendants('secretKeyRf') == []"),
        &["did you mean `secretKeyRef`?"],
    );
}

#[test]
fn keys_and_field_names_in_params_are_checked() {
    let params = json!({"params": {"most": 1, "fields": ["hostPID", "hostIPCC"]}});
    assert_finding(
        policy_with("pods", "params.mots > 0", params.clone()),
        &["«mots»", "did you mean `most`?"],
    );
    assert_finding(
        policy_with("pods", "params.fields.all(f, !(f in object.spec))", params),
        &["`hostIPC`"],
    );
}

#[test]
fn fields_without_a_schema_are_not_reported() {
    assert_clean(policy("example.com:widgets", "!has(object.spec.?extra.anything.at_all)"));
    let report = lint(&[policy("example.org:gadgets", "object.spec.anything == 1")]);
    assert_eq!(report.findings, []);
    assert!(report.notes[0].contains("no CRD is known for gadgets in example.org"), "{report:?}");
}

#[test]
fn each_kind_is_checked_only_in_its_own_branch() {
    let both = "pods apps:deployments";
    for spec in [
        "(object.kind == 'Pod' ? object.spec : object.spec.template.spec)",
        "(['Job', 'Deployment'].all(kind, object.kind != kind) ? object.spec : object.spec.template.spec)",
        "(object.kind.lowerAscii() == 'pod' ? object.spec : object.spec.template.spec)",
        "(has(object.spec.template) ? object.spec.template.spec : object.spec)",
        "object.spec.?template.?spec.orValue(object.spec)",
    ] {
        assert_clean(policy(both, &format!("!{spec}.?hostPID.orValue(false)")));
    }
    assert_finding(
        policy(both, "object.spec.containers.size() < 3"),
        &["unknown-field", "in Deployment"],
    );
    let texts = ["unchecked-kind", "matches deployments but passes them all"];
    assert_finding(policy(both, "!object.spec.?hostPID.orValue(false)"), &texts);
}

#[test]
fn a_comparison_that_never_holds_is_an_error() {
    for (resources, expression, help) in [
        ("pods", "object.spec.?hostPID.orValue(false) != 'true'", "`true`, without quotes"),
        ("pods", "object.spec.?hostPID != dyn(true)", "add `.orValue(…)`"),
        ("pods", "object.spec.restartPolicy != 'never'", "did you mean `Never`?"),
        ("pods", "!(object.spec.restartPolicy in ['Never', 'OnFailur'])", "`OnFailure`"),
        ("pods", "object.metadata.?labels.?a.orValue('') != dyn(true)", "did you mean `'true'`?"),
        ("pods", "object.spec.?overhead.?cpu.orValue('') != '0.5'", "did you mean `500m`?"),
        ("pods", "object.spec.?overhead.?memory.orValue('0') < '2Gi'", "`quantity(…)`"),
        ("pods", "!('a' in object.spec.?volumes.orValue([]))", "one of its fields"),
        ("pods", "request.operation != 'create'", "did you mean `CREATE`?"),
        ("services", "object.spec.type != 'Public'", "it is one of ClusterIP, ExternalName"),
        ("services", "object.kind != 'Servic'", "did you mean `Service`?"),
        ("example.com:widgets", "object.spec.mode != 'Fest'", "did you mean `Fast`?"),
    ] {
        assert_finding(policy(resources, expression), &["impossible-comparison", help]);
    }
}

#[test]
fn a_comparison_that_can_hold_is_not_reported() {
    for expression in [
        "object.spec.?preemptionPolicy.orValue('unset') == 'unset'",
        "object.spec.restartPolicy in ['Never', '', 'Sometimes']",
        "object.spec.?priority.orValue(0) < 1.5",
        "object.spec.?overhead.?cpu.orValue('') != '500m'",
        "request.operation != 'DELETE' && object.kind != 'Deployment'",
        "object.spec.?hostPID != optional.of(true)",
    ] {
        assert_clean(policy("pods", expression));
    }
}
