//! Any YAML as a ClusterPolicy's pattern.
#![no_main]

use celgate_fuzz::{cluster_policy, judge_and_convert, yaml};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(pattern) = yaml(text) else { return };
    judge_and_convert(&cluster_policy("validate", json!({"pattern": pattern})));
});
