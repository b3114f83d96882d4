//! Which requests a lock holds up.

use celgate::{Access, Authorization, Cluster, LookupError, Operation, Request, State};
use serde_json::{Value, json};

use super::{
    as_manifest, denied, deployment, holding, lock, object, patching, quota, settings, template,
    update, with,
};
use crate::support::{engine, response, review, state, told};

const DELETION: &str = "fail deny: ResourceLock shop/held keeps this object from deletion";

fn raised() -> Value {
    with(&quota(), "/spec/hard/pods", json!(11))
}

/// The review of raising the quota, with `changes` made to its request.
fn quota_review(changes: Value) -> Vec<u8> {
    let mut request = json!({
        "kind": {"group": "", "version": "v1", "kind": "ResourceQuota"},
        "resource": {"group": "", "version": "v1", "resource": "resourcequotas"},
        "name": "it",
        "operation": "UPDATE",
        "object": raised(),
        "oldObject": quota(),
    });
    changes.as_object().unwrap().iter().for_each(|(key, value)| request[key] = value.clone());
    review(request)
}

fn deleting(lock: &str, object: &Value, user: &str, state: &State) -> Vec<String> {
    let request = Request::new(&as_manifest(object)).operation(Operation::Delete).user(user);
    told(&engine(lock).judge(&request, state).unwrap())
}

#[test]
fn a_review_and_a_file_get_one_answer_that_names_the_lock_and_the_field() {
    let (engine, state) = (engine(&holding(&quota(), &[])), State::default());
    let reviewed = engine.review(&quota_review(json!({})), &state).unwrap();
    let status = &response(&reviewed)["status"];
    assert_eq!(status["code"], 403);
    let message = "Policy held failed: ResourceLock shop/held holds this field (spec.hard.pods)";
    assert_eq!(status["message"], message);
    assert_eq!(response(&update(&engine, &quota(), &raised(), &state))["status"], *status);
    let assumed = "system:serviceaccount:shop:locker is taken to be allowed to patch what it locks";
    assert_eq!(reviewed.assumptions(), [assumed]);
}

#[test]
fn other_objects_and_operations_are_not_its_concern() {
    let engine = engine(&holding(&quota(), &[]));
    for changes in [
        json!({"name": "other"}),
        json!({"namespace": "other"}),
        json!({"operation": "CREATE"}),
        json!({"subResource": "status"}),
        json!({"kind": {"group": "", "version": "v1", "kind": "LimitRange"}}),
        json!({"resource": {"group": "example.com", "version": "v1", "resource": "resourcequotas"}}),
    ] {
        let decision = engine.review(&quota_review(changes.clone()), &State::default()).unwrap();
        assert!(decision.results().is_empty(), "{changes}");
    }
    let repairing = lock(json!({"enforcement": "Repair", "resources": [{"object": quota()}]}));
    assert!(deleting(&repairing, &quota(), "jane", &State::default()).is_empty());
}

#[test]
fn a_deletion_is_denied_even_as_part_of_a_collection() {
    let (lock, none) = (holding(&quota(), &[]), State::default());
    assert_eq!(deleting(&lock, &quota(), "jane", &none), [DELETION]);
    let of_all = quota_review(json!({"operation": "DELETE", "name": "", "object": null}));
    assert_eq!(told(&engine(&lock).review(&of_all, &none).unwrap()), [DELETION]);
    let patch = patching(&quota(), template(json!({"spec": {"hard": {"pods": 10}}})));
    assert_eq!(
        deleting(&patch, &quota(), "jane", &none),
        ["skip deny: a patch does not keep its target"]
    );
}

#[test]
fn repairs_garbage_collection_and_a_namespace_s_deletion_go_through() {
    let (lock, none) = (holding(&quota(), &[]), State::default());
    for (user, reason) in [
        ("system:serviceaccount:shop:locker", "the lock's own account"),
        ("system:serviceaccount:kube-system:generic-garbage-collector", "garbage collection"),
        ("system:serviceaccount:kube-system:namespace-controller", "garbage collection"),
        ("system:serviceaccount:other:locker", DELETION),
        ("system:serviceaccount:shop:namespace-controller", DELETION),
    ] {
        assert!(deleting(&lock, &quota(), user, &none)[0].ends_with(reason), "{user}");
    }
    let let_go = ["skip deny: no lock holds up a namespace's deletion"];
    let going = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, deletionTimestamp: '2030-01-01T00:00:00Z'}}";
    assert_eq!(deleting(&lock, &quota(), "jane", &state(going)), let_go);
    let namespace = object("v1", "Namespace", json!({}));
    assert_eq!(deleting(&holding(&namespace, &[]), &namespace, "jane", &none), let_go);
}

#[test]
fn it_prevents_only_what_its_account_may_write() {
    struct Authorizer(Result<bool, LookupError>);
    impl Cluster for Authorizer {
        fn authorize(&self, asked: &Access<'_>) -> Result<Authorization, LookupError> {
            let what = [asked.user, asked.verb, asked.resource, asked.namespace, asked.name];
            assert_eq!(
                what.join(" "),
                "system:serviceaccount:shop:locker patch resourcequotas shop it"
            );
            self.0.clone().map(|allowed| Authorization::new(allowed, ""))
        }
    }
    let engine = engine(&holding(&quota(), &[]));
    for (answer, start) in [
        (Ok(true), "fail deny: ResourceLock"),
        (Ok(false), "skip deny: the lock's account may not patch"),
        (Err(LookupError::Failed("down".into())), "error deny: cannot ask"),
    ] {
        let decision = engine.review(&quota_review(json!({})), &Authorizer(answer)).unwrap();
        assert!(
            told(&decision)[0].starts_with(start) && decision.assumptions().is_empty(),
            "{decision:?}"
        );
    }
}

#[test]
fn scaling_is_held_only_by_a_patch_on_the_replicas() {
    let scale = review(json!({
        "kind": {"group": "autoscaling", "version": "v1", "kind": "Scale"},
        "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
        "subResource": "scale",
        "name": "it",
        "operation": "UPDATE",
        "oldObject": {"spec": {"replicas": 2}},
        "object": {"spec": {}},
    }));
    let allows = |lock: &str| engine(lock).review(&scale, &State::default()).unwrap().allowed();
    let held = patching(&deployment(), template(json!({"spec": {"replicas": 2, "paused": true}})));
    assert!(!allows(&held));
    assert_eq!(engine(&held).interests()[0].resources, ["deployments/scale", "deployments"]);
    assert!(allows(&patching(&deployment(), template(json!({"spec": {"paused": true}})))));
    assert!(allows(&holding(&deployment(), &[])));
}

#[test]
fn an_object_that_is_not_known_is_no_pass() {
    let engine = engine(&holding(&quota(), &[]));
    let request =
        Request::new(&as_manifest(&quota())).operation(Operation::Update).unknown("object");
    assert!(engine.judge(&request, &State::default()).unwrap().results()[0].is_undetermined());
}

#[test]
fn a_patch_is_named_as_the_rule_of_its_result() {
    let changed = with(&settings(), "/data/mode", json!("2"));
    let patch = patching(&settings(), template(json!({"data": {"mode": "1"}})));
    for (lock, rule) in [(patch, Some("p")), (holding(&settings(), &[]), None)] {
        let engine = engine(&lock);
        let decision = update(&engine, &settings(), &changed, &State::default());
        let [result] = decision.results() else { unreachable!("{decision:?}") };
        assert_eq!((result.policy(), result.rule(), result.denies()), ("held", rule, true));
    }
}

#[test]
fn no_exception_applies_to_a_lock() {
    let exception = json!({"apiVersion": "celgate.dev/v1", "kind": "PolicyException", "metadata": {"name": "e"},
        "spec": {"reason": "a test", "policyRefs": [{"kind": "ResourceLock", "name": "held"}]}});
    let documents = format!("{}\n{exception}", holding(&settings(), &[]));
    let changed = with(&settings(), "/data/mode", json!("2"));
    assert_eq!(denied(&documents, &settings(), &changed), ["data.mode"]);
    let warning = engine(&documents).warnings()[0].message.clone();
    assert!(warning.ends_with("names no ResourceLock that it can apply to"), "{warning}");
}
