//! The benchmarks' mixed workload: policies of every format, and requests of several kinds.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{root, run};

pub(crate) struct MixedWorkload {
    /// The files of all policies but the plugin's.
    pub(crate) files: Vec<String>,
    pub(crate) packs: Vec<String>,
    pub(crate) state: Vec<String>,
    pub(crate) requests: Vec<MixedRequest>,
}

pub(crate) struct MixedRequest {
    /// `/validate` or `/mutate`.
    pub(crate) path: String,
    pub(crate) review: Value,
    pub(crate) is_allowed: bool,
}

impl MixedWorkload {
    pub(crate) fn write(folder: &Path) -> MixedWorkload {
        let mut command = Command::new(root().join("bench/write-mixed"));
        let written = run(command.arg(folder), "").succeeded().json();
        let texts = |key: &str| serde_json::from_value(written[key].clone()).unwrap();
        let requests = written["requests"].as_array().unwrap().iter().map(|request| MixedRequest {
            path: request["path"].as_str().unwrap().to_owned(),
            review: request["review"].clone(),
            is_allowed: request["is_allowed"] == true,
        });
        MixedWorkload {
            files: texts("files"),
            packs: texts("packs"),
            state: texts("state"),
            requests: requests.collect(),
        }
    }
}

impl MixedRequest {
    pub(crate) fn object(&self) -> &Value {
        &self.review["request"]["object"]
    }
}
