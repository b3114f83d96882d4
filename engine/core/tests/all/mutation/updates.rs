//! An update never gets a patch that the API server would refuse.

use super::*;

fn stored(metadata: Value) -> Value {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a:1"}]}});
    pod["metadata"]["name"] = "web".into();
    pod
}

fn paths(policy: &str, old: Value, new: Value) -> Vec<String> {
    let patch = patch_for(
        policy,
        json!({"operation": "UPDATE", "oldObject": stored(old), "object": stored(new)}),
    );
    patch.as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_pod_s_immutable_fields_are_left_out() {
    let spec = "Object{spec: Object.spec{hostname: 'h', containers: [
        Object.spec.containers{name: 'a', image: 'a:2', tty: true}, Object.spec.containers{name: 'proxy', image: 'p:1'}]}}";
    let policy = mutating("p", PODS, &[apply(spec), label("a", "'b'")]);
    assert_eq!(
        paths(&policy, json!({}), json!({})),
        ["/metadata/labels", "/spec/containers/0/image"]
    );
}

#[test]
fn an_object_that_is_being_deleted_gets_no_new_finalizer_but_is_still_mutated() {
    let policy = mutating(
        "p",
        PODS,
        &[
            apply("Object{metadata: Object.metadata{finalizers: ['a.example/new']}}"),
            label("a", "'b'"),
        ],
    );
    let deleting =
        json!({"deletionTimestamp": "2030-01-01T00:00:00Z", "finalizers": ["a.example/old"]});
    let mut annotated = deleting.clone();
    annotated["annotations"] = json!({"x": "y"});
    assert_eq!(paths(&policy, deleting.clone(), annotated), ["/metadata/labels"]);
    assert_eq!(
        paths(&policy, deleting, json!({"deletionTimestamp": "2030-01-01T00:00:00Z"})),
        [""; 0]
    );
    let mut paths = paths(&policy, json!({}), json!({"annotations": {"x": "y"}}));
    paths.sort();
    assert_eq!(paths, ["/metadata/finalizers", "/metadata/labels"]);
}

#[test]
fn a_deletion_gets_no_patch() {
    let changes = json!({"operation": "DELETE", "object": null, "oldObject": stored(json!({}))});
    assert_eq!(patch_for(&mutating("p", PODS, &[label("a", "'b'")]), changes), json!([]));
}
