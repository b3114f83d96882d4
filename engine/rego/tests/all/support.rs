//! Templates and requests for the tests.

use std::sync::Arc;

use celgate::{Decision, Engine, EngineBuilder, Outcome, Source, State};
use serde_json::{Value, json};

/// A template of the kind `T`, and its constraint `c` with `spec`. Version 1 is chosen by an import.
pub(crate) fn documents(rego: &str, libs: &[&str], spec: Value) -> String {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let template = json!({
        "apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate", "metadata": {"name": "t"},
        "spec": {
            "crd": {"spec": {"names": {"kind": "T"}, "validation": {"openAPIV3Schema": schema}}},
            "targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": rego, "libs": libs}],
        },
    });
    let constraint = json!({
        "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "T", "metadata": {"name": "c"}, "spec": spec,
    });
    format!("---\n{template}\n---\n{constraint}\n")
}

pub(crate) fn builder(policies: &str) -> EngineBuilder {
    Engine::builder().rego(Arc::new(celgate_rego::Compiler)).source(Source::new("t.yaml", policies))
}

/// `rules` start on line 1.
pub(crate) fn engine(rules: &str) -> Engine {
    let policies = documents(&format!("package t {rules}"), &[], json!({}));
    builder(&policies).build().unwrap_or_else(|error| unreachable!("{error}"))
}

/// A rule `violation` with this body, which assigns `msg`.
pub(crate) fn violation(body: &str) -> String {
    format!("violation[{{\"msg\": msg}}] {{ {body} }}")
}

pub(crate) fn pod() -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "web", "namespace": "shop", "labels": {"app": "web"}},
        "spec": {"containers": [{"name": "a", "image": "a:1"}, {"name": "b", "image": "b", "tty": true}]},
    })
}

/// That of creating `object`, which is in the core group.
pub(crate) fn request(object: &Value) -> Value {
    let kind = object["kind"].as_str().unwrap();
    json!({
        "uid": "7", "operation": "CREATE", "name": "web", "namespace": "shop",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": kind.to_lowercase() + "s"},
        "userInfo": {"username": "jane"}, "object": object,
    })
}

pub(crate) fn review<'e>(engine: &'e Engine, request: &Value, state: &State) -> Decision<'e> {
    engine.review(&admission_review(request), state).unwrap()
}

pub(crate) fn admission_review(request: &Value) -> Vec<u8> {
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    review.to_string().into_bytes()
}

/// The message of each violation, in order. Any other result but a pass starts with its outcome.
pub(crate) fn told(decision: &Decision<'_>) -> Vec<String> {
    let each = decision.results().iter().filter_map(|result| match result.outcome() {
        _ if result.is_undetermined() => Some(format!("undetermined: {}", result.message())),
        Outcome::Pass => None,
        Outcome::Fail => Some(result.message().to_owned()),
        other => Some(format!("{other}: {}", result.message())),
    });
    let mut all = Vec::from_iter(each);
    all.sort();
    all
}

/// What `rules` say about creating `object`.
pub(crate) fn run(rules: &str, object: &Value) -> Vec<String> {
    told(&review(&engine(rules), &request(object), &State::default()))
}

pub(crate) fn state(objects: &[Value]) -> State {
    let mut state = State::default();
    objects.iter().for_each(|it| assert!(state.add(&it.to_string().parse().unwrap())));
    state
}
