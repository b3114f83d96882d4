//! Plugins, from an empty folder to a cluster's denial.

mod authoring;
mod commands;
mod corners;
mod kubewarden;
mod languages;
mod registry;
mod shipped;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::admission::register;
use crate::support::{ControlPlane, Finished, celgate, root, run};

/// An empty folder outside the checkout, with a cache and Docker settings of its own.
struct TestDir(TempDir);

impl TestDir {
    fn new() -> TestDir {
        TestDir(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("NO_PROXY", "127.0.0.1");
        command
            .env("CELGATE_CACHE_DIR", self.path("cache"))
            .env("DOCKER_CONFIG", self.path("docker"));
        command
    }

    /// The binary, with arguments that are separated by spaces.
    fn celgate(&self, arguments: &str) -> Command {
        let mut command = self.command(celgate().get_program());
        command.args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        run(&mut self.celgate(arguments), "")
    }

    /// Copies in the guest that passes only if the Namespace "shop" exists.
    fn with_frozen_guest(self) -> TestDir {
        fs::copy(root().join("engine/wasm/tests/guests/v1.wasm"), self.path("v1.wasm")).unwrap();
        self
    }
}

/// A Plugin named "tested", and a policy on Pods.
pub(crate) fn documents(plugin: Value, mut policy: Value) -> String {
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    policy["matchConstraints"] = json!({"resourceRules": [pods]});
    [("Plugin", plugin), ("ValidatingPolicy", policy)]
        .map(|(kind, spec)| json!({"apiVersion": "celgate.dev/v1", "kind": kind, "metadata": {"name": "tested"}, "spec": spec}))
        .map(|document| format!("---\n{document}\n"))
        .concat()
}

/// Documents that run the frozen guest's check from this source.
fn shop_policy(mut plugin: Value) -> String {
    plugin["lookups"] = json!([{"apiVersion": "v1", "kind": "Namespace"}]);
    documents(plugin, json!({"validations": [{"plugin": {"name": "tested"}}]}))
}

fn pod(name: &str, labels: Value) -> String {
    let spec = json!({"containers": [{"name": "app", "image": "nginx"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec})
        .to_string()
}

/// Puts the policy of a new plugin behind a real API server.
fn assert_a_cluster_enforces(dir: &TestDir, plugin: &str) {
    let plane = ControlPlane::start(&[]);
    let folder = dir.path(plugin);
    fs::copy(folder.join("plugin.wasm"), plane.folder().join("plugin.wasm")).unwrap();
    let _webhook = register(&plane, &fs::read_to_string(folder.join("policy.yaml")).unwrap());
    plane.apply(&pod("good", json!({"team": "shop"}))).succeeded();
    plane
        .apply(&pod("bad", json!({"teem": "shop"})))
        .failed_with("'teem' looks like a typo of 'team'");
}

/// Asserts the exit code, and that stdout or stderr holds these words.
#[track_caller]
fn assert_exit(finished: &Finished, code: i32, words: &str) {
    let output = format!("{}{}", finished.stdout, finished.stderr);
    assert!(
        finished.code == Some(code) && output.contains(words),
        "{:?}, {words:?}:\n{output}",
        finished.code
    );
}
