//! Any text as JMESPath in a ClusterPolicy's condition and message.
#![no_main]

use celgate_fuzz::{cluster_policy, judge_and_convert};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let variable = format!("{{{{ {text} }}}}");
    let conditions = json!({"any": [{"key": variable, "operator": "NotEquals", "value": "a"}]});
    let validate = json!({"message": variable, "deny": {"conditions": conditions}});
    judge_and_convert(&cluster_policy("validate", validate));
});
