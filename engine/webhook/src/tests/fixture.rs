//! A server on a folder of policies, and a cluster whose lookups can stall or panic.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use axum::http::Version;
use celgate::{Cluster, Collection, Engine, LookupError, Object};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use super::client::{Client, Reply};
use crate::server::Server;
use crate::{Config, ServeError, Tls};

/// Reviews in this namespace stall until [`Stall::release`].
pub(super) const STALLS: &str = "stalls";
/// Reviews in this namespace panic.
pub(super) const PANICS: &str = "panics";

/// Denies the Pod of the given name. Its selector makes every review look up its namespace.
pub(super) fn policy_against(name: &str) -> String {
    format!(
        "\
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: no-{name}}}
spec:
  matchConstraints:
    namespaceSelector: {{matchExpressions: [{{key: exempt, operator: DoesNotExist}}]}}
    resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]
  validations: [{{expression: object.metadata.name != '{name}', message: {name} is taken}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: no-{name}}}
spec: {{policyName: no-{name}, validationActions: [Deny]}}
"
    )
}

pub(super) fn review(namespace: &str, name: &str) -> String {
    let metadata = json!({"namespace": namespace, "name": name});
    let request = json!({
        "uid": format!("uid-{name}"),
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "operation": "CREATE",
        "namespace": namespace,
        "name": name,
        "userInfo": {"username": "developer"},
        "object": {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

/// Awaits `future` with a generous timeout, which is only there to stop a broken test from hanging.
pub(super) async fn with_timeout<T>(future: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), future).await.expect("gave up waiting")
}

pub(super) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            sleep(Duration::from_millis(5)).await;
        }
    };
    with_timeout(polling).await;
}

/// Plain HTTP on free ports, with quick reloads.
pub(super) fn config() -> Config {
    let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    Config {
        listen: any_port,
        ops_listen: Some(any_port),
        tls: Tls::Off,
        poll_interval: Duration::from_millis(20),
        ..Config::default()
    }
}

pub(super) struct Fixture {
    pub(super) server: Server,
    pub(super) stall: Arc<Stall>,
    pub(super) folder: TempDir,
}

impl Fixture {
    /// Starts a server with one file, `policy.yaml`, which denies the Pod named `bad`.
    pub(super) fn start(config: Config) -> Self {
        Fixture::try_start(config).unwrap()
    }

    pub(super) fn try_start(config: Config) -> Result<Self, ServeError> {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("policy.yaml"), policy_against("bad")).unwrap();
        Fixture::on(folder, config)
    }

    pub(super) fn on(folder: TempDir, config: Config) -> Result<Self, ServeError> {
        let path = folder.path().to_owned();
        let stall = Arc::new(Stall::default());
        let cluster = FaultyCluster(stall.clone());
        let server = Server::from_files(&config, vec![path.clone()], move |_| {
            let engine = Engine::builder().path(&path).build();
            Ok((engine.map_err(|error| error.diagnostics().to_vec())?, cluster.clone()))
        })?;
        Ok(Fixture { server, stall, folder })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.server.webhook_address()
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) async fn connect(&self, version: Version) -> Client {
        Client::plain(self.address(), version).await
    }

    pub(super) async fn allows(&self, name: &str) -> bool {
        self.connect(Version::HTTP_11).await.create("default", name).await.allowed()
    }

    pub(super) async fn ops(&self, path: &str) -> Reply {
        Client::plain(self.server.ops_address().unwrap(), Version::HTTP_11).await.get(path).await
    }

    pub(super) async fn await_metric(&self, line: &str) {
        eventually(async || self.ops("/metrics").await.text.lines().any(|each| each == line)).await;
    }
}

/// Lays files out in `folder` as the kubelet does in a mounted volume, in the kubelet's order.
#[cfg(unix)]
pub(super) fn mount(folder: &Path, version: &str, files: &[(&str, &str)]) {
    use std::fs;
    use std::os::unix::fs::symlink;

    let data = folder.join("..data");
    let version = format!("..{version}");
    let previous = fs::read_link(&data).map(|previous| folder.join(previous));
    fs::create_dir(folder.join(&version)).unwrap();
    for (name, text) in files {
        fs::write(folder.join(&version).join(name), text).unwrap();
    }
    symlink(&version, folder.join("..data_tmp")).unwrap();
    fs::rename(folder.join("..data_tmp"), &data).unwrap();
    for (name, _) in files.iter().filter(|(name, _)| !folder.join(name).is_symlink()) {
        symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
    }
    let Ok(previous) = previous else { return };
    for name in fs::read_dir(&previous).unwrap().map(|entry| entry.unwrap().file_name()) {
        if !data.join(&name).exists() {
            fs::remove_file(folder.join(name)).unwrap();
        }
    }
    fs::remove_dir_all(previous).unwrap();
}

/// Blocks review threads as a slow rule would, until the test releases them.
#[derive(Default)]
pub(super) struct Stall {
    /// How many reviews have stalled, and whether they are released.
    state: Mutex<(usize, bool)>,
    changed: Condvar,
}

impl Stall {
    fn hold(&self) {
        let mut state = self.state.lock().unwrap();
        state.0 += 1;
        drop(self.changed.wait_while(state, |(_, released)| !*released));
    }

    pub(super) async fn await_holding(&self, count: usize) {
        eventually(async || self.state.lock().unwrap().0 >= count).await;
    }

    pub(super) fn release(&self) {
        self.state.lock().unwrap().1 = true;
        self.changed.notify_all();
    }
}

#[derive(Clone)]
struct FaultyCluster(Arc<Stall>);

impl Cluster for FaultyCluster {
    fn get(&self, _: &Collection<'_>, name: &str) -> Result<Option<Object>, LookupError> {
        match name {
            STALLS => self.0.hold(),
            PANICS => panic!("on purpose"),
            _ => {}
        }
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        Ok(Some(serde_json::from_value(namespace).unwrap()))
    }
}
