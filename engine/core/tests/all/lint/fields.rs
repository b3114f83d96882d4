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
        finds(policy("pods", expression), &texts);
    }
    let variables = json!({"variables": named(&[("spec", "object.spec")])});
    finds(
        policy_with("pods", "!has(variables.spec.hostPid)", variables),
        &["«hostPid»", "`hostPID`"],
    );
}

#[test]
fn the_help_knows_where_the_field_is() {
    let misplaced = "!has(object.spec.hostPID)";
    finds(policy("apps:deployments", misplaced), &["did you mean `spec.template.spec.hostPID`?"]);
    finds(policy("pods", "!has(object.spec.containers.image)"), &["it is a list"]);
    finds(
        policy("example.com:widgets", "!has(object.spec.mood)"),
        &["in Widget has no field `mood`"],
    );
    finds(policy("*:*", "has(object.metadata.lables)"), &["did you mean `labels`?"]);
    finds(
        policy("pods", "object.descendants('secretKeyRf') == []"),
        &["did you mean `secretKeyRef`?"],
    );
}

#[test]
fn parameters_have_fields_too() {
    let params = json!({"params": {"most": 1, "fields": ["hostPID", "hostIPCC"]}});
    finds(
        policy_with("pods", "params.mots > 0", params.clone()),
        &["«mots»", "did you mean `most`?"],
    );
    finds(policy_with("pods", "params.fields.all(f, !(f in object.spec))", params), &["`hostIPC`"]);
}

#[test]
fn what_has_no_schema_is_let_be() {
    is_clean(policy("example.com:widgets", "!has(object.spec.?extra.anything.at_all)"));
    let report = lint(&[policy("example.org:gadgets", "object.spec.anything == 1")]);
    assert_eq!(report.findings, []);
    assert!(report.notes[0].contains("no CRD is known for gadgets in example.org"), "{report:?}");
}

#[test]
fn each_kind_is_judged_by_its_own_branch() {
    let both = "pods apps:deployments";
    for spec in [
        "(object.kind == 'Pod' ? object.spec : object.spec.template.spec)",
        "(['Job', 'Deployment'].all(kind, object.kind != kind) ? object.spec : object.spec.template.spec)",
        "(object.kind.lowerAscii() == 'pod' ? object.spec : object.spec.template.spec)",
        "(has(object.spec.template) ? object.spec.template.spec : object.spec)",
        "object.spec.?template.?spec.orValue(object.spec)",
    ] {
        is_clean(policy(both, &format!("!{spec}.?hostPID.orValue(false)")));
    }
    finds(policy(both, "object.spec.containers.size() < 3"), &["unknown-field", "in Deployment"]);
    let texts = ["unchecked-kind", "matches deployments but passes them all"];
    finds(policy(both, "!object.spec.?hostPID.orValue(false)"), &texts);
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
        finds(policy(resources, expression), &["impossible-comparison", help]);
    }
}

#[test]
fn a_comparison_that_can_hold_is_let_be() {
    for expression in [
        "object.spec.?preemptionPolicy.orValue('unset') == 'unset'",
        "object.spec.restartPolicy in ['Never', '', 'Sometimes']",
        "object.spec.?priority.orValue(0) < 1.5",
        "object.spec.?overhead.?cpu.orValue('') != '500m'",
        "request.operation != 'DELETE' && object.kind != 'Deployment'",
        "object.spec.?hostPID != optional.of(true)",
    ] {
        is_clean(policy("pods", expression));
    }
}
