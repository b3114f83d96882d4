//! What the fuzz targets share. Each target also fails on a panic, overflow, hang or runaway
//! memory.

use std::sync::LazyLock;

use celgate::{Decision, Engine, Manifest, Request, Source, State};
use celgate_cel::{Arena, Budget, Env, Library, Program, Type, json};
use serde_json::{Value, json};

/// Rules that read most parts of a Pod, and of the controllers that hold one.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let policies = Source::new("policies.yaml", include_str!("../../bench/policies.yaml"));
    Engine::builder().pack("pod-security/restricted").source(policies).build().unwrap()
});

pub static POD: LazyLock<Manifest> =
    LazyLock::new(|| include_str!("../../bench/pod.yaml").parse().unwrap());

/// Every function but the YAML reader, with the global `object`.
pub static ENV: LazyLock<Env> = LazyLock::new(|| {
    let library = Library::kubernetes().with_kyverno(false).with_descendants();
    Env::new(library).with_global("object", 0, Type::Dyn)
});

/// Runs `program` on the JSON text `object`. Returns the result as JSON, or the error's message.
pub fn run(program: &Program, object: &str) -> Result<String, String> {
    let (arena, budget) = (Arena::new(), Budget::new(u64::MAX));
    let scope = [json::parse(object, &arena).unwrap()];
    let value = program.run(&scope, &arena, &budget).map_err(|error| error.to_string())?;
    json::to_string(value, 1 << 20).ok_or_else(|| "too large".to_owned())
}

/// Checks that serde_json can parse the AdmissionReview, and that it has the decision's verdict.
pub fn assert_answers(decision: &Decision<'_>) {
    let answer: serde_json::Value = serde_json::from_str(&decision.to_admission_review()).unwrap();
    assert_eq!(answer["response"]["allowed"], decision.allowed());
    assert_eq!(decision.allowed(), !decision.results().iter().any(|result| result.denies()));
}

/// The first YAML document of `text`.
pub fn yaml(text: &str) -> Option<Value> {
    Source::new("input", text).whole_documents().into_iter().next()?.ok()?.decode().ok()
}

/// An enforced ClusterPolicy whose one rule for Pods has `body` under `key`.
pub fn cluster_policy(key: &str, body: Value) -> String {
    let rule =
        json!({"name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, key: body});
    let spec = json!({"validationFailureAction": "Enforce", "rules": [rule]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": spec}).to_string()
}

/// Judges the Pod by a policy, and by its conversion, which must load.
pub fn judge_and_convert(policy: &str) {
    let judge = |engine: Engine| {
        assert_answers(&engine.judge(&Request::new(&POD).explained(), &State::default()).unwrap());
    };
    let Ok(engine) = Engine::builder().source(Source::new("input", policy)).build() else { return };
    judge(engine);
    for converted in celgate::internal::convert(&[policy.parse().unwrap()]).policies {
        judge(
            Engine::builder().source(Source::new("converted", converted.policies)).build().unwrap(),
        );
    }
}
