//! The Helm chart on a [`ControlPlane`], with processes where its Pods would be.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::service::{Endpoint, Service};
use super::{
    ApiProxy, ControlPlane, Finished, KillOnDrop, Webhook, celgate, eventually, root, run, tool,
};

/// The name of the release, of its namespace and of its ServiceAccount.
const NAME: &str = "celgate";

/// The release `celgate` in the namespace `celgate`. It has no replica until one is started.
pub(crate) struct Release<'p> {
    plane: &'p ControlPlane,
    service: Service,
    _aggregator: KillOnDrop,
}

impl<'p> Release<'p> {
    /// A real `helm install`. `values` is YAML or JSON, and may be empty.
    pub(crate) fn install(plane: &'p ControlPlane, values: &str) -> Self {
        let arguments = ["install", NAME, "deploy/chart", "--create-namespace", "--values=-"];
        helm(plane.folder(), &arguments, values).succeeded();
        Release::installed(plane)
    }

    /// For one that was installed in another way.
    pub(crate) fn installed(plane: &'p ControlPlane) -> Self {
        let aggregator = plane.start_controllers("clusterrole-aggregation-controller");
        let release = Release { plane, service: Service::start(), _aggregator: aggregator };
        let host = release.service.address.ip();
        let patch = json!({"spec": {"type": "ExternalName", "externalName": host}}).to_string();
        release.kubectl(&["patch", "service", NAME, "--patch", &patch]).succeeded();
        release
    }

    /// `helm upgrade`. Replicas that are running keep their arguments.
    pub(crate) fn upgrade(&self, values: &str) {
        let arguments = ["upgrade", NAME, "deploy/chart", "--values=-"];
        helm(self.plane.folder(), &arguments, values).succeeded();
    }

    pub(crate) fn uninstall(&self) {
        helm(self.plane.folder(), &["uninstall", NAME], "").succeeded();
    }

    /// kubectl as an administrator, in the release's namespace.
    pub(crate) fn kubectl(&self, arguments: &[&str]) -> Finished {
        self.plane.kubectl(&[&["--namespace", NAME], arguments].concat(), "")
    }

    /// An object, such as `lease/celgate`.
    #[track_caller]
    pub(crate) fn get(&self, object: &str) -> Value {
        self.kubectl(&["get", object, "--output=json"]).succeeded().json()
    }

    /// Starts a replica, and waits until it is ready and celgate is registered.
    pub(crate) fn start_replica(&self) -> Replica {
        let replica = self.spawn_replica(&[]);
        eventually("the replica is ready", || replica.is_ready());
        let registration = "validatingwebhookconfiguration/celgate";
        eventually("celgate is registered", || self.get(registration)["webhooks"].is_array());
        replica
    }

    /// Starts a replica with the Deployment's arguments and `more`, and does not wait for readiness.
    pub(crate) fn spawn_replica(&self, more: &[&str]) -> Replica {
        self.spawn(more, &self.kubeconfig_of(&NAME.into()))
    }

    /// A way to the API server for replicas, under their account.
    pub(crate) fn start_proxy(&self) -> ApiProxy {
        ApiProxy::start(&self.kubeconfig_of(&NAME.into()))
    }

    /// Starts a replica that reaches the API server through `proxy`, and does not wait for readiness.
    pub(crate) fn spawn_replica_behind(&self, proxy: &ApiProxy) -> Replica {
        self.spawn(&[], &proxy.kubeconfig())
    }

    fn spawn(&self, more: &[&str], config: &str) -> Replica {
        let pod = self.get("deployment/celgate")["spec"]["template"]["spec"].take();
        assert_eq!(pod["serviceAccountName"], NAME);
        let (container, folder) = (&pod["containers"][0], TempDir::new().unwrap());
        let mounts = self.mount_volumes(&pod, folder.path());
        let localize = |text: &Value| {
            let moved = |text: String, path: &String| {
                text.replace(path, &format!("{}{path}", folder.path().display()))
            };
            mounts.iter().fold(text.as_str().unwrap().replace("$$", "$"), moved)
        };
        let mut command = celgate();
        for argument in container["args"].as_array().unwrap().iter().map(localize) {
            command.arg(match argument.split_once('=') {
                Some((flag @ ("--listen" | "--ops-listen"), _)) => format!("{flag}=127.0.0.1:0"),
                _ => argument,
            });
        }
        if self.service.address.port() != 443 {
            command.arg(format!("--webhook-url=https://{}/validate", self.service.address));
        }
        for variable in container["env"].as_array().unwrap() {
            command.env(variable["name"].as_str().unwrap(), localize(&variable["value"]));
        }
        let kubeconfig = folder.path().join("kubeconfig");
        fs::write(&kubeconfig, config).unwrap();
        command.args(more).env("KUBECONFIG", kubeconfig).current_dir(&folder);

        let webhook = Webhook::spawn(command);
        Replica { endpoint: self.service.add(&webhook), webhook, _folder: folder }
    }

    /// Starts the lock controller with its Deployment's arguments and account.
    pub(crate) fn start_controller(&self) -> Webhook {
        let pod = self.get("deployment/celgate-locks")["spec"]["template"]["spec"].take();
        let arguments = pod["containers"][0]["args"].as_array().unwrap().iter();
        let arguments = arguments.map(|argument| argument.as_str().unwrap());
        let kubeconfig = self.plane.folder().join("locks.kubeconfig");
        if !kubeconfig.exists() {
            fs::write(&kubeconfig, self.kubeconfig_of(&pod["serviceAccountName"])).unwrap();
        }
        let mut command = celgate();
        command.args(arguments.filter(|argument| !argument.starts_with("--ops-listen=")));
        command.arg("--ops-listen=127.0.0.1:0").env("KUBECONFIG", kubeconfig);
        Webhook::spawn(command)
    }

    /// Makes the container's mounts under `folder`, and gives their paths in the container.
    fn mount_volumes(&self, pod: &Value, folder: &Path) -> Vec<String> {
        let mount = |mount: &Value| {
            let path = mount["mountPath"].as_str().unwrap();
            let local = folder.join(path.trim_start_matches('/'));
            fs::create_dir_all(&local).unwrap();
            let mut volumes = pod["volumes"].as_array().unwrap().iter();
            let volume = volumes.find(|volume| volume["name"] == mount["name"]).unwrap();
            if let Some(name) = volume["configMap"]["name"].as_str() {
                for (key, text) in self.get(&format!("cm/{name}"))["data"].as_object().unwrap() {
                    fs::write(local.join(key), text.as_str().unwrap()).unwrap();
                }
            }
            path.to_owned()
        };
        pod["containers"][0]["volumeMounts"].as_array().unwrap().iter().map(mount).collect()
    }

    fn kubeconfig_of(&self, account: &Value) -> String {
        let token = self.kubectl(&["create", "token", account.as_str().unwrap()]).succeeded();
        let admin = fs::read_to_string(self.plane.folder().join("kubeconfig")).unwrap();
        let mut config: Value = serde_json::from_str(&admin).unwrap();
        config["users"] = json!([{"name": account, "user": {"token": token.stdout.trim()}}]);
        config["contexts"][0]["context"]["user"] = account.clone();
        config.to_string()
    }
}

/// One Pod's process. Dropping it is SIGKILL.
pub(crate) struct Replica {
    endpoint: Arc<Endpoint>,
    webhook: Webhook,
    _folder: TempDir,
}

impl Replica {
    pub(crate) fn is_ready(&self) -> bool {
        self.endpoint.is_ready()
    }

    pub(crate) fn leads(&self) -> bool {
        self.metric("celgate_leader") == Some(1.0)
    }

    /// The value of a series, which is named with its labels.
    pub(crate) fn metric(&self, series: &str) -> Option<f64> {
        let metrics = self.probe("/metrics");
        metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}

impl Deref for Replica {
    type Target = Webhook;

    fn deref(&self) -> &Webhook {
        &self.webhook
    }
}

impl DerefMut for Replica {
    fn deref_mut(&mut self) -> &mut Webhook {
        &mut self.webhook
    }
}

/// Runs helm in the repository's root, with the `kubeconfig` in `home` if there is one.
pub(crate) fn helm(home: &Path, arguments: &[&str], stdin: &str) -> Finished {
    let mut command = Command::new(tool("helm"));
    command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
    // With no cluster in the kubeconfig, helm would try localhost:8080.
    assert!(home.join("kubeconfig").exists() || ["lint", "template"].contains(&arguments[0]));
    run(command.current_dir(root()).args(arguments).args(["--namespace", NAME]), stdin)
}
