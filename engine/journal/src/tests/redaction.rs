//! Sensitive values never reach the disk, and on replay a rule that reads one is undetermined.

use super::*;

const PLAINTEXT: &str = "hunter2-value";
const ENCODED: &str = "aHVudGVyMi12YWx1ZQ==";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What happens to the values of ConfigMaps and environment variables.
#[derive(Clone, Copy, PartialEq)]
enum OptionalValues {
    Keep,
    Redact,
}

/// Records one object. Returns whether the test value reached the disk, and the entry.
fn record(kind: &str, fields: &Value, optional: OptionalValues) -> (bool, Entry) {
    let keep = optional == OptionalValues::Keep;
    let mut folder = Folder::new();
    folder.settings.keep_config_maps = keep;
    folder.settings.keep_env = keep;
    folder.record(&engine("true"), &State::default(), &[review(kind, "a", fields.clone())]);
    let text = folder.text();
    (text.contains(PLAINTEXT) || text.contains(ENCODED), folder.read().0.remove(0))
}

fn annotated(key: &str, text: &str) -> Value {
    json!({"metadata": {"annotations": {key: text, "owner": "team"}}, "data": {"k": ENCODED}})
}

#[test]
fn a_secret_s_values_are_never_written() {
    let secret = json!({"kind": "Secret", "data": {"k": ENCODED}});
    let copy = json!({"data": {"old": PLAINTEXT}}).to_string();
    let patch = json!({"targetObjectRef": {"kind": "Secret"}, "patchTemplate": PLAINTEXT});
    for (kind, fields, path) in [
        ("Secret", json!({"data": {"a.'b\n": ENCODED}}), r#"data["a.'b\n"]"#),
        ("Secret", json!({"stringData": {"k": PLAINTEXT}}), "stringData.k"),
        ("Secret", json!({"kind": null, "data": {"k": ENCODED}}), "data.k"),
        ("Secret", json!({"data": {"k": [PLAINTEXT]}}), "data.k"),
        ("Secret", json!({"data": PLAINTEXT}), "data"),
        (
            "Secret",
            annotated(LAST_APPLIED, PLAINTEXT),
            &format!("metadata.annotations['{LAST_APPLIED}']"),
        ),
        ("Secret", annotated("copy", &copy), "metadata.annotations.copy"),
        ("Secret", annotated("token", &format!("is {PLAINTEXT}")), "metadata.annotations.token"),
        ("Secret", annotated("token", ENCODED), "metadata.annotations.token"),
        ("Secret", annotated("upper", &PLAINTEXT.to_uppercase()), "metadata.annotations.upper"),
        ("ResourceLock", json!({"spec": {"patches": [patch]}}), "spec.patches[0].patchTemplate"),
        ("Bundle", json!({"spec": {"texts": [secret.to_string()]}}), "spec.texts[0]"),
        ("Bundle", json!({"spec": {"manifests": [secret]}}), "spec.manifests[0].data.k"),
        ("SecretList", json!({"items": [{"data": {"k": ENCODED}}]}), "items[0].data.k"),
        ("TokenReview", json!({"spec": {"token": PLAINTEXT}}), "spec.token"),
    ] {
        let (is_written, entry) = record(kind, &fields, OptionalValues::Keep);
        assert!(!is_written, "{fields}");
        let rule = format!("object.{path} != 'x'");
        assert_eq!(outcome(&entry, &rule, &State::default()), "undetermined", "{rule}");
    }
}

#[test]
fn config_maps_and_env_values_are_written_only_if_asked_for() {
    let env = json!([{"name": "A", "value": PLAINTEXT}]);
    for (kind, fields, path) in [
        ("ConfigMap", json!({"data": {"k": PLAINTEXT}}), "data.k"),
        ("ConfigMap", json!({"binaryData": {"k": ENCODED}}), "binaryData.k"),
        ("Pod", json!({"spec": {"containers": [{"env": env}]}}), "spec.containers[0].env[0].value"),
        ("Workflow", json!({"spec": {"extraEnvs": env}}), "spec.extraEnvs[0].value"),
    ] {
        for (optional, expected) in
            [(OptionalValues::Redact, "undetermined"), (OptionalValues::Keep, "pass")]
        {
            let (is_written, entry) = record(kind, &fields, optional);
            assert_eq!(is_written, optional == OptionalValues::Keep, "{fields}");
            assert_eq!(
                outcome(&entry, &format!("object.{path} != 'x'"), &State::default()),
                expected
            );
        }
    }
    let applied = json!({"metadata": {"annotations": {LAST_APPLIED: PLAINTEXT}}});
    assert!(!record("Pod", &applied, OptionalValues::Keep).0);
}

#[test]
fn all_else_is_judged_as_it_was() {
    let env = json!([{"name": "A", "value": PLAINTEXT}, {"name": "B", "valueFrom": {"x": "y"}}]);
    let spec = json!({"env": env, "whole": 3, "real": 3.0, "text": "é\"\n\u{7f}", "none": null});
    let labels = json!({"kind": "Secret", "data": "yes"});
    let pod = json!({"metadata": {"labels": labels}, "spec": spec});
    for (kind, fields, rule) in [
        ("Secret", &annotated("note", "plain"), "object.data.all(k, k == 'k')"),
        ("Secret", &annotated("note", "plain"), "'owner' in object.metadata.annotations"),
        ("Bundle", &annotated(LAST_APPLIED, "{}"), "object.metadata.annotations.owner == 'team'"),
        ("Pod", &pod, "object.spec.env.map(e, has(e.value)) == [true, false]"),
        ("Pod", &pod, "object.spec.env[1].valueFrom.x == 'y' && object.spec.none == null"),
        ("Pod", &pod, "type(object.spec.whole) == int && type(object.spec.real) == double"),
        ("Pod", &pod, r#"object.spec.text == 'é"\n\x7f' && object.metadata.labels.data == 'yes'"#),
    ] {
        assert_eq!(
            outcome(&record(kind, fields, OptionalValues::Redact).1, rule, &State::default()),
            "pass",
            "{rule}"
        );
    }
}

#[test]
fn the_deepest_review_is_recorded() {
    let nested = format!("{}{}", "[".repeat(505), "]".repeat(505));
    let body = String::from_utf8(review("Pod", "deep", json!({"spec": "HERE"}))).unwrap();
    let folder = Folder::new();
    folder.record(&engine("true"), &State::default(), &[body.replace("\"HERE\"", &nested).into()]);
    assert_eq!(outcome(&folder.read().0[0], "size(object.spec) == 1", &State::default()), "pass");
}
