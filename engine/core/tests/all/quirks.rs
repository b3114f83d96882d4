//! kube-apiserver's quirks hold for a ValidatingAdmissionPolicy, and for no other format.

use crate::support::{PODS, check, denying, ours, pod, refusal, rules};

/// The result as a ValidatingAdmissionPolicy, and in our own format.
fn both(spec: &str, object: &str) -> [String; 2] {
    let spec = format!("{PODS}, {spec}");
    [denying(&spec), ours(&spec)].map(|policy| check(&policy, &pod(object)).join("; "))
}

#[test]
fn expressions_have_them_only_in_kubernetes_format() {
    for (expression, says) in [
        ("quantity('3') == quantity('4').sub(1)", "resulted in error: no such overload"),
        ("!(quantity('3') != quantity('1').add(2))", "fail deny"),
        ("string(([0] + object.spec.free)[1]) == 'x'", "no such overload: string(string)"),
    ] {
        let [theirs, own] = both(&rules(&[expression]), "free: [x]");
        assert!(theirs.contains(says), "{expression}: {theirs}");
        assert_eq!(own, "pass deny", "{expression}");
    }
    let by_int = format!("{PODS}, {}", rules(&["duration(size(object.spec)) > duration('0s')"]));
    assert!(check(&denying(&by_int), &pod(""))[0].contains("type conversion error from 'int'"));
    assert!(refusal(&ours(&by_int)).contains("no matching overload for 'duration'"));
}

#[test]
fn a_result_that_is_no_bool_fails_a_validation_and_meets_a_condition() {
    let text = "([false] + object.spec.free)[1]";
    let condition =
        format!("matchConditions: [{{name: c, expression: '{text}'}}], {}", rules(&["false"]));
    for spec in [rules(&[text]), condition] {
        let [theirs, own] = both(&spec, "free: [x]");
        assert!(theirs.starts_with("fail deny"), "{theirs}");
        assert!(own.contains("expected a bool, got string"), "{own}");
    }
}

#[test]
fn messages_and_optionals_cost_what_the_api_server_charges() {
    let object = format!("text: {}, times: {:?}", "a".repeat(50_000), [0; 300]);
    let search = "string(object.spec.text).contains(string(object.spec.text)) ? 'a' : 'b'";
    let message =
        format!(r#"validations: [{{expression: 'true', messageExpression: "{search}"}}]"#);
    let optionals = rules(&["object.spec.times.all(n, object.spec.?text == object.spec.?text)"]);
    for (spec, says) in [(message, "failed messageExpression"), (optionals, "cost limit exceeded")]
    {
        let [theirs, own] = both(&spec, &object);
        assert!(theirs.contains(says), "{theirs}");
        assert_eq!(own, "pass deny");
    }
}
