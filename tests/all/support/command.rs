//! Finding programs and running them.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;

use serde_json::Value;

use super::root;

/// What a program left behind.
#[derive(Debug)]
pub(crate) struct Finished {
    /// `None` if a signal ended it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Finished {
    /// Asserts exit code 0.
    #[track_caller]
    pub(crate) fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts a failure, and that stderr gives the reason.
    #[track_caller]
    pub(crate) fn failed_with(self, reason: &str) -> Self {
        assert!(self.code != Some(0) && self.stderr.contains(reason), "no {reason:?} in {self:?}");
        self
    }

    /// Stdout as JSON.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

pub(crate) struct KillOnDrop(pub(crate) Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a command to its end.
pub(crate) fn run(command: &mut Command, stdin: &str) -> Finished {
    // A file, since a pipe would fill up while the program waits for its output to be read.
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(stdin.as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = command.stdin(input).output().unwrap();
    Finished {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Sends a signal, such as `TERM`.
pub(crate) fn signal(child: &Child, name: &str) {
    run(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", child.id())), "");
}

/// The path of an outside tool that `tests/tools` knows.
pub(crate) fn tool(name: &str) -> PathBuf {
    run(Command::new(root().join("tests/tools")).arg(name), "").succeeded().stdout.trim().into()
}

/// A command for `$CELGATE_BINARY`, or else a fresh build, to be run in the repository's root.
pub(crate) fn celgate() -> Command {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("CELGATE_BINARY").map_or_else(build, PathBuf::from));
    let mut command = Command::new(&*BINARY);
    command.current_dir(root()).env("KUBECONFIG", "/dev/null");
    command.env("CELGATE_CACHE_DIR", root().join("target/test-cache"));
    command
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package=celgate-cli", "--message-format=json-render-diagnostics"]);
    // Build scripts watch these, so inheriting this package's would rebuild their crates each time.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let built = run(cargo.current_dir(root()), "").succeeded();
    let messages = built.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut binaries =
        messages.filter_map(|message| message["executable"].as_str().map(Into::into));
    binaries.next_back().unwrap()
}
