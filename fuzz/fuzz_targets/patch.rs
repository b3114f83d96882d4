//! Any YAML as a JSON patch or a strategic merge patch. Another library must be able to apply the
//! webhook's answer.
#![no_main]

use celgate::{Engine, Source, State};
use celgate_fuzz::{assert_answers, cluster_policy, yaml};
use serde_json::{Value, json};

const REVIEW: &str = include_str!("../../bench/review.json");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mutate = match yaml(text) {
        None => return,
        Some(Value::Array(_)) => json!({"patchesJson6902": text}),
        Some(patch) => json!({"patchStrategicMerge": patch}),
    };
    let policy = Source::new("input", cluster_policy("mutate", mutate));
    let Ok(engine) = Engine::builder().source(policy).build() else { return };
    let decision = engine.review_mutating(REVIEW.as_bytes(), &State::default()).unwrap();
    assert_answers(&decision);
    if let Some(patch) = decision.patch() {
        let mut pod = REVIEW.parse::<Value>().unwrap()["request"]["object"].take();
        json_patch::patch(&mut pod, &serde_json::from_str::<json_patch::Patch>(patch).unwrap())
            .unwrap();
    }
});
