//! Faults in a lock, found when it loads.

use serde_json::{Value, json};

use super::{
    JSON_PATCH, deployment, holding, lock, object, patching, quota, settings, template, typed, with,
};
use crate::support::{builder, engine, refusal};

#[test]
fn a_resource_locker_moves_over_by_its_api_version_and_kind() {
    let locker = "
apiVersion: redhatcop.redhat.io/v1alpha1
kind: ResourceLocker
metadata: {name: old, namespace: shop}
spec:
  serviceAccountRef: {name: locker}
  resources:
  - excludedPaths: [.metadata, .status, .spec.replicas]
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}
  patches:
  - id: one
    patchType: application/apply-patch+yaml
    patchTemplate: 'data: {a: {{ index . 0 }}}'
    targetObjectRef: {apiVersion: v1, kind: ConfigMap, name: b, namespace: shop}
    sourceObjectRefs: [{apiVersion: v1, kind: Namespace, name: shop, fieldPath: $.metadata.uid}]";
    assert!(refusal(locker).contains("make it a ResourceLock of celgate.dev/v1"));
    let renamed = locker.replace("ResourceLocker", "ResourceLock");
    assert!(refusal(&renamed).contains("celgate runs the ResourceLock of celgate.dev/v1"));
    let engine = engine(&renamed.replace("redhatcop.redhat.io/v1alpha1", "celgate.dev/v1"));
    assert!(engine.warnings().is_empty() && engine.judges_objects());
    assert_eq!(Vec::from_iter(engine.policy_names()), ["old"]);
}

#[test]
fn each_fault_is_named_with_its_field() {
    let changed = |pointer, value| holding(&with(&quota(), pointer, value), &[]);
    let patched = |patch: Value| patching(&settings(), patch);
    let text = |text: &str| patched(json!({"patchTemplate": text}));
    let unkeyed = json!({"spec": {"template": {"spec": {"containers": [{"image": "a"}]}}}});
    for (lock, reason) in [
        (lock(json!({"resource": []})), "did you mean `resources`"),
        (lock(json!({"enforcement": "Warn"})), "Prevent"),
        (
            lock(json!({"resources": [{"object": quota()}, {"object": quota()}]})),
            "same object as an earlier",
        ),
        (lock(json!({"resources": vec![json!({"object": {}}); 257]})), "limit of 256 objects"),
        (
            changed("/metadata/name", Value::Null),
            "`spec.resources[0].object.metadata.name` must be given",
        ),
        (changed("/metadata/name", json!("a?watch=1")), "object.metadata.name` must be given"),
        (changed("/metadata/namespace", json!("../a")), "must be the name of a namespace"),
        (changed("/apiVersion", json!("a/b/c")), "object.apiVersion` must be given"),
        (changed("/kind", json!("Quota")), "is no kind of Kubernetes' v1"),
        (changed("/spec/hard/pods", json!("many")), "`spec.hard.pods` must be a quantity"),
        (holding(&quota(), &["..hard"]), "`spec.resources[0].excludedPaths[0]` must be a path"),
        (patched(json!({})), "must have one of `patchTemplate` and `patchExpression`"),
        (patched(json!({"patchExpression": "source[0]"})), "did you mean `sources`"),
        (text("{{ if }}"), "`spec.patches[0].patchTemplate` is not valid"),
        (text("{{ toJSON . }}"), "there is no function `toJSON`"),
        (text("{{ define \"a\" }}{{ end }}"), "are not supported"),
        (text("a: [b"), "the patch is not YAML"),
        (text(""), "must be a map"),
        (text("[]"), "a list is a patch only with"),
        (text("$patch: delete"), "cannot delete its target"),
        (patching(&deployment(), template(unkeyed)), "lacks its key `name`"),
        (patched(typed(JSON_PATCH, json!({}))), "must be a list of operations"),
        (
            patched(typed(JSON_PATCH, json!([{"op": "remove", "path": "/metadata/finalizers/0"}]))),
            "`test` the item first",
        ),
    ] {
        let refusal = refusal(&lock);
        assert!(
            refusal.contains(reason) && refusal.starts_with("policy.yaml:1:"),
            "{reason}: {refusal}"
        );
    }
}

#[test]
fn an_excluded_key_with_dots_outside_brackets_is_warned_of() {
    let engine = engine(&holding(&quota(), &[".spec.hard.requests.cpu"]));
    assert!(engine.warnings()[0].message.ends_with("write a key with dots as ['requests.cpu']"));
}

#[test]
fn no_fault_quotes_a_secret() {
    let secret = object("v1", "Secret", json!({"data": {"a": "hunter2!"}}));
    let patch = json!({"patchTemplate": "stringData: {a: hunter2"});
    for lock in [holding(&secret, &[]), patching(&secret, patch)] {
        let shown = format!("{:?}", builder(&lock).build().unwrap_err());
        assert!(shown.contains("ResourceLock 'held'") && !shown.contains("hunter2"), "{shown}");
    }
}
