//! Reads of optional fields and of absent objects, and the guards that make them safe.

use super::*;

#[test]
fn an_optional_field_needs_a_guard() {
    let texts =
        ["unguarded-read «affinity»", "`spec.affinity` in Pod may be absent", "`.?affinity`"];
    for expression in [
        "object.spec.affinity.nodeAffinity != null",
        "has(object.spec.affinity.nodeAffinity)",
        "has(object.spec.affinity) || has(object.spec.affinity.nodeAffinity)",
        "!has(object.spec.os) || has(object.spec.affinity.nodeAffinity)",
        "has(oldObject.?spec.affinity) ? has(object.spec.affinity.nodeAffinity) : true",
    ] {
        assert_finding(policy("pods", expression), &texts);
    }
    assert_finding(
        policy("pods", "object.metadata.?labels.orValue({})['a'] == 'b'"),
        &["may lack the key 'a'"],
    );
    let ignoring = json!({"failurePolicy": "Ignore"});
    assert_finding(
        policy_with("pods", "!object.spec.hostPID", ignoring),
        &["Ignore` lets through"],
    );
    assert_finding(
        policy("rbac.authorization.k8s.io:roles", "object.?rules.orValue([]).size() < 9"),
        &["may be null"],
    );
    assert_finding(
        policy("apps:deployments/scale=UPDATE", "object.spec.replicas < 9"),
        &["in Scale may be absent"],
    );
}

#[test]
fn the_usual_guards_are_recognized() {
    for expression in [
        "!has(object.spec.os) || object.spec.os.name == 'linux'",
        "object.spec.os.name == 'linux' || !has(object.spec.os)",
        "has(object.spec.os) && object.spec.os.name == 'linux'",
        "has(object.spec.os) == false || object.spec.os.name == 'linux'",
        "has(object.spec.os) ? object.spec.os.name == 'linux' : true",
        "!object.spec.?os.hasValue() || object.spec.os.name == 'linux'",
        "object.spec.?os.?name.orValue('') == '' || object.spec.os.name == 'linux'",
        "size(object.spec.?volumes.orValue([])) == 0 || object.spec.volumes[0].name == 'a'",
        "has(object.metadata.labels) && 'a' in object.metadata.labels && object.metadata.labels['a'] == 'b'",
        "object.metadata.?labels.orValue({}).all(key, object.metadata.labels[key] != '')",
        "object.spec.?volumes.orValue([]).filter(v, has(v.hostPath)).all(v, v.hostPath.path != '/')",
        "object.spec.?volumes.orValue([]).map(v, has(v.hostPath), v.hostPath.path) == []",
        "[object.metadata.?labels.orValue({}), object.spec.?nodeSelector.orValue({})].all(m, m.all(k, m[k] != ''))",
        "object.spec.dnsPolicy == 'Default' && object.metadata.name + object.metadata.namespace != ''",
    ] {
        assert_clean(policy("pods", expression));
    }
    let subjects =
        "object.?subjects.orValue([]).all(s, s.kind != 'ServiceAccount' || s.namespace != 'a')";
    assert_clean(policy("rbac.authorization.k8s.io:rolebindings", subjects));
    assert_clean(policy("example.com:widgets", "object.spec.mode == 'Safe'"));
}

#[test]
fn a_guard_elsewhere_in_the_policy_is_recognized() {
    let (read, test) = ("object.spec.os.name == 'linux'", "has(object.spec.os)");
    assert_clean(policy_with("pods", read, json!({"matchConditions": named(&[("set", test)])})));
    let validations = json!({"validations": [{"expression": test}, {"expression": read}]});
    assert_clean(policy_with("pods", "", validations));
    let variables = json!({"variables": named(&[("set", test), ("linux", read)])});
    assert_clean(policy_with("pods", "!variables.set || variables.linux", variables.clone()));
    assert_finding(
        policy_with("pods", "variables.set || variables.linux", variables),
        &["unguarded-read «os»"],
    );

    let mut selecting = policy("pods", "object.metadata.labels.team != 'a'");
    let exists = json!({"matchExpressions": [{"key": "team", "operator": "Exists"}]});
    selecting["spec"]["matchConstraints"]["objectSelector"] = exists;
    assert_clean(selecting);
}

#[test]
fn reading_an_object_that_the_request_lacks_is_reported() {
    let texts = ["absent-object", "there is no `object` on DELETE", "read `oldObject`"];
    assert_finding(policy("services=CREATE,DELETE", "object.metadata.name != 'a'"), &texts);
    assert_finding(policy("services=DELETE", "object.?metadata.?name.orValue('') != 'a'"), &texts);
    assert_finding(
        policy("services", "object.spec == oldObject.spec"),
        &["no `oldObject` on CREATE"],
    );
    assert_finding(
        policy("nodes", "namespaceObject.metadata.name != 'a'"),
        &["no `namespaceObject` for nodes"],
    );
    for expression in [
        "request.operation == 'DELETE' || object.metadata.name != 'a'",
        "request.operation.matches('^DEL') || object.metadata.name != 'a'",
        "object == null || object.metadata.name != 'a'",
        "(object == null ? oldObject : object).metadata.name != 'a'",
        "object.?metadata.or(oldObject.?metadata).?name.orValue('') != 'a'",
    ] {
        assert_clean(policy("services=CREATE,DELETE", expression));
    }
}

#[test]
fn an_optional_variable_has_no_fields_in_kyvernos_format() {
    let variables = json!({"variables": named(&[("os", "object.spec.?os")])});
    let mut policy = policy_with("pods", "variables.os.?name.orValue('') != 'windows'", variables);
    assert_clean(policy.clone());
    policy["apiVersion"] = "policies.kyverno.io/v1".into();
    assert_finding(policy, &["closed-optional", "`variables.os` is an optional"]);
}
