//! `serve --journal` and `replay`, together.

mod cluster;
mod locks;
mod losses;
mod mutation;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finished, celgate, run};

/// A policy for the creation and update of core resources.
fn policy(name: &str, resources: &[&str], validation: Value) -> String {
    let rule = json!({
        "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources,
    });
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "autogen": {"podControllers": {"controllers": []}},
        "validations": [validation],
    });
    let (api_version, kind) = ("celgate.dev/v1", "ValidatingPolicy");
    let whole =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    format!("---\n{whole}\n")
}

fn pod_policy(name: &str, expression: &str) -> String {
    policy(name, &["pods"], json!({"expression": expression}))
}

fn pod(name: &str, image: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "default", "name": name},
        "spec": {"containers": [{"name": "app", "image": image}]},
    })
}

/// `replay -o json` of this candidate.
fn replay(candidate: &str, arguments: &[&str]) -> Finished {
    run(celgate().args(["replay", "--policy=-", "--output=json"]).args(arguments), candidate)
}

fn journal_flag(folder: &Path) -> String {
    format!("--journal={}", folder.display())
}

/// Each group of a section as `POLICY USER NAME`.
fn listed(report: &Value, section: &str) -> Vec<String> {
    let line = |group: &Value| {
        let words = [&group["policy"], &group["user"], &group["resource"]["name"]];
        words.map(|word| word.as_str().unwrap()).join(" ")
    };
    report[section].as_array().unwrap().iter().map(line).collect()
}

fn gaps(report: &Value) -> &[Value] {
    report["coverage"]["gaps"].as_array().unwrap()
}

/// All that is in a folder's files.
fn contents(folder: &Path) -> String {
    let read =
        |file: fs::DirEntry| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
    fs::read_dir(folder).unwrap().flatten().map(read).collect()
}
