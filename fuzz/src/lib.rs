//! What the fuzz targets share. Each target also fails on a panic, overflow, hang or runaway
//! memory.

use std::sync::LazyLock;

use celgate::{Decision, Engine, Source};
use celgate_cel::{Arena, Budget, Env, Library, Program, Type, json};

/// Rules that read most parts of a Pod, and of the controllers that hold one.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let policies = Source::new("policies.yaml", include_str!("../../bench/policies.yaml"));
    Engine::builder().pack("pod-security/restricted").source(policies).build().unwrap()
});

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
