//! A real etcd and kube-apiserver of the test's own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use super::{ApiProxy, Finished, KillOnDrop, root, run, signal, tool};

/// Stops when dropped. See `tests/control-plane` for what it lacks.
pub(crate) struct ControlPlane {
    script: Child,
    announcements: Mutex<BufReader<ChildStdout>>,
    kubectl: PathBuf,
    folder: TempDir,
}

impl ControlPlane {
    /// Returns once the API server is ready. `flags` are added to its own.
    pub(crate) fn start(flags: &[&str]) -> Self {
        let (kubectl, folder) = (tool("kubectl"), TempDir::new().unwrap());
        let mut command = Command::new(root().join("tests/control-plane"));
        let mut script =
            command.arg(folder.path()).args(flags).stdout(Stdio::piped()).spawn().unwrap();
        let announcements = Mutex::new(BufReader::new(script.stdout.take().unwrap()));
        let plane = ControlPlane { script, announcements, kubectl, folder };
        plane.await_ready();
        plane
    }

    /// Kills the API server, and returns once another is ready at the same address.
    pub(crate) fn restart_api_server(&self) {
        signal(&self.script, "USR1");
        self.await_ready();
    }

    fn await_ready(&self) {
        let mut line = String::new();
        self.announcements.lock().unwrap().read_line(&mut line).unwrap();
        assert!(line.starts_with("ready "), "the control plane did not start; see stderr");
    }

    /// Holds `kubeconfig`, the logs, and whatever the test puts there.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs kubectl as an administrator, with none of the user's settings or caches.
    pub(crate) fn kubectl(&self, arguments: &[&str], stdin: &str) -> Finished {
        let mut command = Command::new(&self.kubectl);
        command.env_clear().env("HOME", self.folder());
        command.env("KUBECONFIG", self.folder().join("kubeconfig"));
        run(command.args(arguments), stdin)
    }

    /// Runs kube-controller-manager with only these controllers, which are separated by commas.
    pub(crate) fn start_controllers(&self, controllers: &str) -> KillOnDrop {
        let log = self.folder().join("kube-controller-manager.log");
        let mut command = Command::new(tool("kube-controller-manager"));
        command.arg(format!("--kubeconfig={}", self.folder().join("kubeconfig").display()));
        command.arg(format!("--controllers={controllers}"));
        command.args(["--leader-elect=false", "--secure-port=0"]).stdout(Stdio::null());
        command.stderr(File::options().create(true).append(true).open(log).unwrap());
        KillOnDrop(command.spawn().unwrap())
    }

    /// A way to the API server for an administrator's plain HTTP requests.
    pub(crate) fn start_proxy(&self) -> ApiProxy {
        ApiProxy::start(&fs::read_to_string(self.folder().join("kubeconfig")).unwrap())
    }

    /// `kubectl apply` of YAML or JSON.
    pub(crate) fn apply(&self, manifests: &str) -> Finished {
        self.kubectl(&["apply", "--filename=-"], manifests)
    }

    /// A server-side dry run of a creation: admission runs, and stdout has the object as JSON.
    pub(crate) fn dry_run(&self, manifest: &str) -> Finished {
        self.kubectl(&["create", "--dry-run=server", "--output=json", "--filename=-"], manifest)
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        signal(&self.script, "TERM");
        let _ = self.script.wait();
    }
}
