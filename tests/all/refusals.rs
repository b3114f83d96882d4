//! celgate loads a ValidatingAdmissionPolicy or Binding exactly when the API server takes it.

use serde_json::{Value, json};

use crate::support::{ControlPlane, celgate, run};

fn document(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec})
}

fn policy() -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]});
    document("ValidatingAdmissionPolicy", spec)
}

fn binding() -> Value {
    document(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "p", "validationActions": ["Deny"]}),
    )
}

/// `base` with each of the `values` in turn at the dotted `path`.
fn variants(base: &Value, path: &str, values: Value) -> Vec<Value> {
    let variant = |value: &Value| {
        let mut document = base.clone();
        *path.split('.').fold(&mut document, |node, key| match key.parse::<usize>() {
            Ok(index) => &mut node[index],
            Err(_) => &mut node[key],
        }) = value.clone();
        document
    };
    values.as_array().unwrap().iter().map(variant).collect()
}

fn policies() -> Vec<Value> {
    let rule = |key: &str| format!("spec.matchConstraints.resourceRules.0.{key}");
    let named = |name: &str, expression: &str| json!({"name": name, "expression": expression});
    let annotation = |key: &str, value: &str| json!({"key": key, "valueExpression": value});
    let conditions =
        |count| Vec::from_iter((0..count).map(|index| named(&format!("c{index}"), "true")));
    let table = [
        ("metadata.name".to_owned(), json!(["a.b-c", "Upper", "a_b", "-a", ""])),
        ("spec.failurePolicy".to_owned(), json!(["Ignore", "fail", "", null])),
        ("spec.matchConstraints".to_owned(), json!([null, {}, {"resourceRules": []}])),
        ("spec.matchConstraints.matchPolicy".to_owned(), json!(["Exact", "exact", null])),
        (
            "spec.matchConstraints.objectSelector".to_owned(),
            json!([{}, {"matchLabels": {"a/b": ""}}, {"matchLabels": {"a b": "c"}}, {"matchLabels": {"a": "*"}},
                {"matchExpressions": [{"key": "a", "operator": "In"}]},
                {"matchExpressions": [{"key": "a", "operator": "Exists", "values": ["b"]}]},
                {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": ["b c"]}]}]),
        ),
        (rule("apiGroups"), json!([[], ["*", ""], ["Any thing"], null])),
        (rule("apiVersions"), json!([[], [""], ["*", "v1"]])),
        (rule("operations"), json!([[], ["*", "CREATE"], ["create"], ["CREATE", "CREATE"]])),
        (
            rule("resources"),
            json!([
                [],
                [""],
                ["*", "pods"],
                ["pods", "*"],
                ["*", "pods/exec"],
                ["*/*", "pods"],
                ["pods/*", "pods"],
                ["pods/*", "pods/exec"],
                ["pods/exec", "pods/*"],
                ["*/scale", "a/scale"],
                ["a/b/c"],
                ["Pods"],
                ["pods", "pods"]
            ]),
        ),
        (rule("resourceNames"), json!([["a"], ["a", "a"], [".."], ["a/b"], ["*"], [""]])),
        (rule("scope"), json!(["*", "Cluster", "cluster"])),
        (
            "spec.paramKind".to_owned(),
            json!([{"apiVersion": "v1", "kind": "ConfigMap"}, {"kind": "ConfigMap"}, {"apiVersion": "a/b/c", "kind": "A"},
                {"apiVersion": "A/v1", "kind": "A"}, {"apiVersion": "v1", "kind": "A_b"}, {"apiVersion": "a/", "kind": "A"}]),
        ),
        (
            "spec.validations".to_owned(),
            json!([[], null, [{}], [{"expression": " "}], [{"expression": "true", "nope": 1}]]),
        ),
        (
            "spec.validations.0.expression".to_owned(),
            json!([
                "true &&\ntrue",
                "1",
                "null",
                "dyn(true)",
                "namespaceObject.metadata.uid == ''",
                "namespaceObject.metadata.UID == ''",
                "request.options.x == 1",
                "authorizer.requestResource.check('a').allowed()"
            ]),
        ),
        ("spec.validations.0.message".to_owned(), json!(["", " ", "a\n", "a\nb", "a\rb"])),
        (
            "spec.validations.0.reason".to_owned(),
            json!(["Forbidden", "Unauthorized", "RequestEntityTooLarge", "NotFound", ""]),
        ),
        (
            "spec.validations.0.messageExpression".to_owned(),
            json!([
                "",
                " ",
                "1",
                "object.a",
                "string(object.a)",
                "authorizer.path('/').check('a').reason()"
            ]),
        ),
        (
            "spec.variables".to_owned(),
            json!([
                [named("a", "1"), named("a", "2")],
                [named("a-b", "1")],
                [named("if", "1")],
                [named("_a1", "1")],
                [named("", "1")],
                [named("a", "")],
                [named("a", "variables.b"), named("b", "1")],
                [named("a", "variables.a")],
                [named("a", "object.?x"), named("b", "variables.a == 1")],
                [named("a", "[1]"), named("b", "variables.a[0] == ''")]
            ]),
        ),
        (
            "spec.matchConditions".to_owned(),
            json!([
                conditions(64),
                conditions(65),
                [named("a", "true"), named("a", "true")],
                [named("a.b/c", "true")],
                [named("a b", "true")],
                [named("", "true")],
                [named("a", "object.x")],
                [named("a", "namespaceObject == null")],
                [named("a", "params == null")]
            ]),
        ),
        (
            "spec.auditAnnotations".to_owned(),
            json!([
                [annotation("k", "null")],
                [annotation("k", "1")],
                [annotation("k", "object.x")],
                [annotation("a/b", "''")],
                [annotation("", "''")],
                [annotation("k", "''"), annotation("k", "''")],
                [annotation("k", "true ? 'a' : null")],
                [annotation("k", &format!("'{}'", "a".repeat(5119)))],
                [annotation("k", "authorizer.path('/').check('a').reason()")]
            ]),
        ),
    ];
    table.into_iter().flat_map(|(path, values)| variants(&policy(), &path, values)).collect()
}

fn bindings() -> Vec<Value> {
    let references = json!([{"name": "a"}, {"name": "a", "parameterNotFoundAction": "Deny"}, {"parameterNotFoundAction": "Deny"},
        {"selector": {}, "parameterNotFoundAction": "Allow"}, {"name": "a", "selector": {}, "parameterNotFoundAction": "Deny"},
        {"name": "a/b", "parameterNotFoundAction": "Deny"}, {"name": "a", "namespace": "A b", "parameterNotFoundAction": "Deny"}]);
    let table = [
        ("spec.policyName", json!(["other", "", "A"])),
        (
            "spec.validationActions",
            json!([[], null, ["Deny", "Audit"], ["Deny", "Warn"], ["Warn", "Warn"], ["deny"]]),
        ),
        ("spec.matchResources", json!([{}, {"resourceRules": []}, {"resourceRules": [{}]}])),
        ("spec.paramRef", references),
    ];
    table.into_iter().flat_map(|(path, values)| variants(&binding(), path, values)).collect()
}

#[test]
#[ignore = "needs a control plane"]
fn celgate_refuses_what_the_api_server_refuses() {
    let plane = ControlPlane::start(&[]);
    let (mut differences, mut refused) = (Vec::new(), 0);
    let cases = policies()
        .into_iter()
        .map(|case| (case, binding()))
        .chain(bindings().into_iter().map(|case| (case, policy())));
    for (case, partner) in cases {
        let theirs = plane.dry_run(&case.to_string());
        let ours = run(
            celgate().args(["check", "--exit-zero", "-p", "-", "examples/manifests"]),
            &format!("{case}\n{partner}"),
        );
        refused += usize::from(theirs.code != Some(0));
        if (theirs.code == Some(0)) != (ours.code == Some(0)) {
            differences.push(format!(
                "{case}\nkube-apiserver: {}\ncelgate: {}",
                theirs.stderr, ours.stderr
            ));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(refused > 50, "only {refused} were refused");
}
