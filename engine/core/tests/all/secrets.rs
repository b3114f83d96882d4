//! A Secret's values appear in no output.

#![allow(clippy::unwrap_used)]

use celgate::{Request, State, evaluate};
use serde_json::json;

use crate::support::*;

const SECRET: &str = r#"
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"hunter2"}}'
stringData: {password: hunter2}
"#;

/// Expressions that give a string with the value, or a part or disguise of it, in it.
const LEAKS: [&str; 12] = [
    "IT.data.password",
    "string(base64.decode(IT.data.password)).upperAscii().substring(0, 6)",
    "json.marshal(IT)",
    "'%s'.format([IT.data])",
    "'%s'.format([IT.metadata])",
    "IT.data.map(k, IT.data[k]).join()",
    "IT.data.transformList(k, v, v).join()",
    "IT.descendants('password').join()",
    "[IT].map(s, s.?data.?password.orValue('')).join()",
    "{'a': IT.data}.a.password",
    "{IT.data.password: 1}.map(k, k).join()",
    "IT.metadata.annotations.transformList(k, v, v).join()",
];

#[track_caller]
fn assert_hidden(output: &str, context: &str) {
    assert!(
        ["hunter", "HUNTER", "aHVudGVy"].iter().all(|value| !output.contains(value)),
        "{context}\n{output}"
    );
}

#[test]
fn no_message_error_annotation_or_explanation_shows_them() {
    let state = state(SECRET);
    let in_request = LEAKS.map(|leak| (leak.replace("IT", "object"), manifest(SECRET)));
    let looked_up = LEAKS.map(|leak| {
        (leak.replace("IT", "resource.Get('v1', 'secrets', 'default', 'db')"), plain_pod())
    });
    for (leak, object) in in_request.into_iter().chain(looked_up) {
        let spec = json!({
            "variables": [{"name": "leak", "expression": leak}],
            "validations": [
                {"expression": "variables.leak == ''", "messageExpression": "'it is ' + variables.leak", "message": "plain"},
                {"expression": "object.metadata[variables.leak] == 1"},
                {"expression": format!("ip({leak}).family() == 4")},
            ],
            "auditAnnotations": [{"key": "k", "valueExpression": leak}],
        });
        let engine =
            engine(&ours(&format!("{ANYTHING}, {}", spec.to_string().trim_matches(['{', '}']))));
        let decision = engine.judge(&Request::new(&object).explained(), &state).unwrap();
        assert_eq!(
            (decision.results().len(), decision.results()[0].message()),
            (3, "plain"),
            "{leak}"
        );
        assert_hidden(&format!("{decision:?} {}", decision.to_admission_review()), &leak);
    }
}

#[test]
fn keys_and_other_fields_are_still_shown() {
    let rule = "validations: [{expression: \"!('password' in object.data)\", messageExpression: \"object.metadata.name + ' has ' + object.data.map(k, k).join()\"}]";
    let engine = engine(&ours(&format!("{ANYTHING}, {rule}")));
    let decision = engine.check(&manifest(SECRET), &State::default()).unwrap();
    let (result, field) = (&decision.results()[0], &decision.results()[0].fields()[0]);
    assert_eq!(
        (result.message(), field.path.as_str(), field.value.as_deref()),
        ("db has password", "data.password", Some("\"[redacted]\""))
    );
    assert_eq!(field.location.as_ref().map(|at| (at.line, &at.excerpt)), Some((8, &None)));
}

#[test]
fn a_line_that_a_secret_shares_is_not_quoted() {
    let list = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {name: web}}, {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: hunter2}}]}";
    let pod = celgate::Source::new("list.json", list).manifests().remove(0).unwrap();
    let engine = engine(&ours(&format!("{PODS}, {}", rules(&["object.metadata.name != 'web'"]))));
    let decision = engine.check(&pod, &State::default()).unwrap();
    assert_eq!(decision.results()[0].fields().len(), 1);
    assert_hidden(&format!("{decision:?}"), list);
}

#[test]
fn an_expression_on_its_own_redacts_them_too() {
    let secret = State::default().as_admitted(&manifest(SECRET)).unwrap();
    assert_eq!(evaluate("object.data", Some(&secret)).unwrap(), r#"{"password":"[redacted]"}"#);
    assert_eq!(evaluate("object.metadata.name", Some(&secret)).unwrap(), r#""db""#);
    for leak in
        LEAKS.into_iter().chain(["IT", "[IT]", "int(IT.data.password)", "{}[IT.data.password]"])
    {
        assert_hidden(
            &format!("{:?}", evaluate(&leak.replace("IT", "object"), Some(&secret))),
            leak,
        );
    }
}

#[test]
fn a_copy_of_the_data_is_hidden_wherever_it_is_kept() {
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"a": "hunter2"},
    });
    let annotated = |mut object: serde_json::Value, key: &str, value: &str| {
        object["metadata"]["annotations"] = json!({key: value});
        object
    };
    let lock = json!({
        "apiVersion": "celgate.dev/v1", "kind": "ResourceLock", "metadata": {"name": "db"},
        "spec": {"resources": [{"object": secret}]},
    });
    let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
    for object in [
        annotated(secret.clone(), "openshift.io/token-secret.value", "hunter2"),
        annotated(secret.clone(), "kapp.k14s.io/original", "eyJhHUNTER"),
        annotated(lock.clone(), last_applied, &lock.to_string()),
        json!({"apiVersion": "v1", "kind": "SecretList", "metadata": {}, "items": [{"data": {"a": "aHVudGVyMg=="}}]}),
    ] {
        let body = review(json!({"object": object}));
        for leak in [
            "json.marshal(object)",
            "dyn(object).metadata.annotations.transformList(k, v, v).join()",
            "dyn(object).items[0].data.a",
        ] {
            let rule = json!([{"expression": format!("{leak} == ''"), "messageExpression": leak}]);
            let engine = engine(&ours(&format!("{ANYTHING}, validations: {rule}")));
            let decision = engine.review(&body, &State::default()).unwrap();
            assert!(!decision.allowed());
            assert_hidden(&format!("{decision:?} {}", decision.to_admission_review()), leak);
        }
    }
}
