//! A one-node cluster of the test's own. See `tests/node` for what it lacks.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::build_image;
use crate::support::{Finished, celgate, eventually, root, run, tool};

/// The chart's default image.
const IMAGE: &str = concat!("celgate:", env!("CARGO_PKG_VERSION"));
pub(super) const DENIED: &str = "Policy host-namespaces failed";

/// Stops when dropped.
pub(super) struct Node {
    script: Child,
    kubectl: PathBuf,
    folder: TempDir,
}

impl Node {
    /// With the image of the binary under test, and one for each of `others`.
    pub(super) fn start(others: &[(&Path, &str)]) -> Node {
        let (folder, current) = (TempDir::new().unwrap(), celgate());
        let images =
            [(Path::new(current.get_program()), IMAGE)].into_iter().chain(others.iter().copied());
        let mut command = Command::new(root().join("tests/node"));
        command
            .arg(folder.path())
            .args(images.map(|(binary, name)| build_image(binary, name, folder.path())));
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n", "the node did not start; see stderr");
        Node { script, kubectl: tool("kubectl"), folder }
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A command in the cluster's network, with none of the user's settings.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.folder()).env("KUBECONFIG", self.folder().join("kubeconfig"));
        command
            .args(["--net", "--target", &self.script.id().to_string()])
            .arg(program)
            .current_dir(root());
        command
    }

    /// `arguments` are separated by spaces.
    pub(super) fn attempt(&self, arguments: &str, stdin: &str) -> Finished {
        run(self.command(&self.kubectl).args(arguments.split(' ')), stdin)
    }

    #[track_caller]
    pub(super) fn kubectl(&self, arguments: &str) -> String {
        self.attempt(arguments, "").succeeded().stdout
    }

    #[track_caller]
    pub(super) fn apply(&self, manifests: &str) {
        self.attempt("apply --filename=-", manifests).succeeded();
    }

    /// Installs or upgrades the release `celgate`, and waits until only its new Pods are left.
    #[track_caller]
    pub(super) fn helm(&self, chart: &Path, flags: &[&str], values: &str) {
        let mut helm = self.command(tool("helm"));
        helm.args(["upgrade", "--install", "celgate"]).arg(chart).args(flags);
        helm.args([
            "--namespace=celgate",
            "--create-namespace",
            "--wait",
            "--timeout=3m",
            "--values=-",
        ]);
        run(&mut helm, values).succeeded();
        eventually("the old Pods are gone", || {
            !self.kubectl("get pods --namespace=celgate").contains("Terminating")
        });
    }

    /// A dry run. The baseline pack denies a Pod with `host_pid`.
    pub(super) fn try_pod(&self, name: &str, host_pid: bool) -> Finished {
        self.attempt(
            "create --dry-run=server --validate=false --filename=-",
            &pod(name, host_pid).to_string(),
        )
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if thread::panicking() {
            for command in [
                "get pods,events --all-namespaces",
                "logs --namespace=celgate --selector=app.kubernetes.io/instance --tail=30 --prefix",
            ] {
                eprintln!("{}", self.attempt(command, "").stdout);
            }
        }
        // This closes its stdin first.
        let _ = self.script.wait();
    }
}

pub(super) fn pod(name: &str, host_pid: bool) -> Value {
    let spec =
        json!({"hostPID": host_pid, "containers": [{"name": "app", "image": "localhost/pause:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}
