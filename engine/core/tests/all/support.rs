//! Short ways to write policies and objects.

#![allow(clippy::unwrap_used)]

use celgate::{Decision, Engine, EngineBuilder, Manifest, Source, State};
use serde_json::{Value, json};

pub(crate) const PODS: &str = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}]}";
pub(crate) const ANYTHING: &str = "matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}]}";

/// A document whose `spec` is the inside of a YAML flow map.
pub(crate) fn document(api_version: &str, kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
    )
}

pub(crate) fn ours(spec: &str) -> String {
    document("celgate.dev/v1", "ValidatingPolicy", "p", spec)
}

pub(crate) fn kyverno(spec: &str) -> String {
    document("policies.kyverno.io/v1", "ValidatingPolicy", "p", spec)
}

/// A ValidatingAdmissionPolicy `p` and its binding `b`.
pub(crate) fn bound(spec: &str, binding: &str) -> String {
    let version = "admissionregistration.k8s.io/v1";
    document(version, "ValidatingAdmissionPolicy", "p", spec)
        + &document(
            version,
            "ValidatingAdmissionPolicyBinding",
            "b",
            &format!("policyName: p, {binding}"),
        )
}

pub(crate) fn denying(spec: &str) -> String {
    bound(spec, "validationActions: [Deny]")
}

/// `validations` with these expressions.
pub(crate) fn rules(expressions: &[&str]) -> String {
    format!(
        "validations: {}",
        json!(Vec::from_iter(expressions.iter().map(|text| json!({"expression": text}))))
    )
}

pub(crate) fn builder(policies: &str) -> EngineBuilder {
    Engine::builder().source(Source::new("policy.yaml", policies))
}

pub(crate) fn engine(policies: &str) -> Engine {
    builder(policies).build().unwrap_or_else(|error| unreachable!("{error}"))
}

/// Why the policies do not load.
pub(crate) fn refusal(policies: &str) -> String {
    builder(policies).build().unwrap_err().to_string()
}

pub(crate) fn manifest(text: &str) -> Manifest {
    text.parse().unwrap()
}

pub(crate) fn pod(spec: &str) -> Manifest {
    manifest(&document("v1", "Pod", "web", spec))
}

pub(crate) fn plain_pod() -> Manifest {
    pod("containers: [{name: web, image: 'web:1'}]")
}

pub(crate) fn state(objects: &str) -> State {
    let mut state = State::default();
    for object in Source::new("state.yaml", objects).manifests() {
        assert!(state.add(&object.unwrap()));
    }
    state
}

/// Each result as `outcome action: message`.
pub(crate) fn told(decision: &Decision<'_>) -> Vec<String> {
    let lines = decision
        .results()
        .iter()
        .map(|result| format!("{} {}: {}", result.outcome(), result.action(), result.message()));
    lines.map(|line| line.trim_end_matches(": ").to_owned()).collect()
}

pub(crate) fn check(policies: &str, object: &Manifest) -> Vec<String> {
    check_in(policies, object, &State::default())
}

pub(crate) fn check_in(policies: &str, object: &Manifest, state: &State) -> Vec<String> {
    told(&engine(policies).check(object, state).unwrap())
}

/// The review for creating a Pod in `shop`, with `changes` made to its request.
pub(crate) fn review(changes: Value) -> Vec<u8> {
    let mut request = json!({
        "uid": "7",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "name": "web",
        "namespace": "shop",
        "operation": "CREATE",
        "userInfo": {"username": "jane", "groups": ["dev"]},
        "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"hostPID": true}},
    });
    changes.as_object().unwrap().iter().for_each(|(key, value)| request[key] = value.clone());
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
        .into_bytes()
}

/// The `response` that the webhook would give.
pub(crate) fn response(decision: &Decision<'_>) -> Value {
    serde_json::from_str::<Value>(&decision.to_admission_review()).unwrap()["response"].take()
}

/// Runs the calling test again in a process of its own, which the system ends at 512 MiB of data or
/// a minute of CPU time. Only that process runs `test`.
pub(crate) fn capped(test: impl FnOnce()) {
    const CHILD: &str = "CELGATE_TEST_IS_CAPPED";
    if std::env::var_os(CHILD).is_some() {
        return test();
    }
    let mut child = std::process::Command::new("sh");
    child.args(["-c", "ulimit -d 524288 && ulimit -t 60 && exec \"$0\" --exact \"$1\""]);
    child.arg(std::env::current_exe().unwrap()).arg(std::thread::current().name().unwrap());
    let output = child.env(CHILD, "1").output().unwrap();
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(shown.contains("1 passed"), "{}\n{shown}", output.status);
}
