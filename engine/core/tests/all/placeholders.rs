//! What SOPS encrypted, and `${VAR}` where the type is not text, is an unknown value.

#![allow(clippy::unwrap_used)]

use celgate::State;

use crate::support::{
    ANYTHING, PODS, check, check_in, document, engine, manifest, ours, pod, refusal, rules, state,
};

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: db}, sops: {version: 3.9.0},
    data: {password: 'ENC[AES256_GCM,data:aGk=,type:str]'}, stringData: {user: 'ENC[AES256_GCM,data:aGk=,type:str]'}}";

#[test]
fn only_a_rule_that_reads_an_encrypted_value_is_undetermined() {
    let unknown = "error deny: the value that SOPS encrypted on line 2 is not known";
    for (expression, expected) in [
        ("'password' in object.data && 'user' in object.data && !has(object.sops)", "pass deny"),
        ("object.data.password != ''", unknown),
        ("size(object.data.user) > 0", unknown),
    ] {
        let policy = ours(&format!("{ANYTHING}, failurePolicy: Ignore, {}", rules(&[expression])));
        assert_eq!(check(&policy, &manifest(SECRET)), [expected], "{expression}");
    }
}

#[test]
fn what_follows_from_a_variable_is_unknown_too_in_a_pod_and_in_a_template() {
    let spec = "hostNetwork: '${HOST:=false}', containers: [{name: a, image: 'a:${TAG}',
        ports: [{containerPort: 80}], resources: {limits: {memory: '${SIZE}Gi'}}}]";
    let deployment =
        document("apps/v1", "Deployment", "web", &format!("template: {{spec: {{{spec}}}}}"));
    for (expression, says) in [
        ("object.spec.containers[0].image == 'a:${TAG}'", "pass"),
        ("!object.spec.?hostNetwork.orValue(false)", "${HOST} on line 2 is not known"),
        ("object.spec.containers[0].ports.all(p, p.?hostPort.orValue(0) == 0)", "${HOST}"),
        ("object.spec.containers[0].resources.requests.memory == '1Gi'", "${SIZE}"),
        ("object.status.qosClass == 'Burstable'", "${SIZE}"),
    ] {
        for object in [pod(spec), manifest(&deployment)] {
            let results = check(&ours(&format!("{PODS}, {}", rules(&[expression]))), &object);
            assert!(results[0].contains(says), "{expression}: {results:?}");
        }
    }
}

#[test]
fn a_crd_tells_where_a_variable_is_not_text() {
    let definition = "group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
        versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec:
        {type: object, properties: {size: {type: integer}, note: {type: string}}}}}}}]";
    let state = state(&document(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "widgets.example.com",
        definition,
    ));
    let widget = manifest(&document("example.com/v1", "Widget", "a", "size: '${N}', note: '${N}'"));
    let policy = ours(&format!(
        "{ANYTHING}, {}",
        rules(&["object.spec.note == '${N}'", "object.spec.size != 1"])
    ));
    assert_eq!(
        check_in(&policy, &widget, &state),
        ["error deny: the value of ${N} on line 2 is not known"]
    );
}

#[test]
fn what_matching_reads_and_what_a_lock_writes_must_be_known() {
    let engine = engine(&ours(&format!("{ANYTHING}, {}", rules(&["true"]))));
    for object in [
        SECRET.replace(
            "{name: db}",
            "{name: db, labels: {tier: 'ENC[AES256_GCM,data:aGk=,type:str]'}}",
        ),
        document("apps/v1", "Deployment", "web", "template: {metadata: {labels: '${LABELS}'}}"),
    ] {
        let error = engine.check(&manifest(&object), &State::default()).unwrap_err();
        assert!(error.message.contains("decide which policies apply"), "{error}");
    }
    let locked = "resources: [{object: {apiVersion: apps/v1, kind: Deployment,
        metadata: {name: a, namespace: a}, spec: {replicas: '${N}'}}}]";
    let error = refusal(&document("celgate.dev/v1", "ResourceLock", "a, namespace: a", locked));
    assert!(error.contains("must be filled in first"), "{error}");
}
