//! The chart, installed as a user would.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::node::{DENIED, Node, pod};
use crate::support::mutation::injecting;
use crate::support::registry::{LOGIN, Registry};
use crate::support::{celgate, eventually, guest, run, tool};

pub(super) const CHART: &str = "deploy/chart";
pub(super) const LOCKS: &str =
    "locks: {enabled: true, serviceAccounts: [{namespace: default, name: default}]}";
pub(super) const LOCK: &str = "
{apiVersion: celgate.dev/v1, kind: ResourceLock, metadata: {name: held}, spec: {resources: [{object:
  {apiVersion: v1, kind: ConfigMap, metadata: {name: held}, data: {key: kept}}}]}}";
const EVERYTHING: &str = "
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: everything}
spec:
  matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*/*']}]}
  validations: [{expression: 'true'}]
";

/// The Plugin `guest`, and a policy `uses-guest` that every Pod passes only if the plugin runs.
pub(super) fn plugin_documents(source: &str) -> String {
    format!(
        "---
{{apiVersion: celgate.dev/v1, kind: Plugin, metadata: {{name: guest}}, spec: {{source: '{source}', limits: {{timeout: 5s}}}}}}
---
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {{name: uses-guest}}
spec:
  matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}}]}}
  validations: [{{plugin: {{name: guest, check: pass}}}}]
"
    )
}

pub(super) fn hold_a_config_map(node: &Node) {
    node.kubectl("create rolebinding locker --clusterrole=edit --serviceaccount=default:default");
    node.apply(LOCK);
    eventually("the lock prevents a deletion", || {
        node.attempt("delete configmap/held --dry-run=server", "")
            .stderr
            .contains("keeps this object from deletion")
    });
}

fn deployment(name: &str) -> String {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": pod(name, false)["spec"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

#[test]
#[ignore = "needs root"]
fn it_installs_denies_and_comes_back_after_losing_every_pod() {
    let node = Node::start(&[]);
    node.helm(Path::new(CHART), &[], "packs: [pod-security/baseline]");
    eventually("a bad Pod is denied", || node.try_pod("bad", true).stderr.contains(DENIED));
    node.apply(&deployment("web"));
    node.kubectl("rollout status deployment/web --timeout=90s");

    node.apply(EVERYTHING);
    node.kubectl("wait validatingpolicy/everything --for=condition=Ready --timeout=90s");
    node.kubectl("scale deployment/celgate --namespace=celgate --replicas=0");
    eventually("it is down", || {
        node.try_pod("good", false).stderr.contains("failed calling webhook")
    });
    node.kubectl("scale deployment/celgate --namespace=celgate --replicas=2");
    node.kubectl("rollout status deployment/celgate --namespace=celgate --timeout=90s");

    let pods = || node.kubectl("get pods --namespace=celgate --output=name");
    let before = pods();
    node.kubectl("delete pods --all --namespace=celgate");
    node.kubectl("rollout status deployment/celgate --namespace=celgate --timeout=90s");
    assert!(pods().lines().all(|pod| !before.contains(pod)));
    eventually("a good Pod is admitted", || node.try_pod("good", false).code == Some(0));
    node.try_pod("bad", true).failed_with(DENIED);
}

/// A registry with a password, and a certificate from the cluster's own CA. Returns the source of a plugin in it.
fn publish_plugin(node: &Node) -> (Registry, String) {
    let path = |name: &str| node.folder().join(name);
    let http = json!({"addr": "10.96.0.1:5000", "tls": {"certificate": path("api.crt"), "key": path("api.key")}});
    let registry =
        Registry::spawn(node.command(tool("docker-registry")), node.folder(), http, true);
    fs::write(
        path("config.json"),
        json!({"auths": {&registry.address: {"auth": LOGIN}}}).to_string(),
    )
    .unwrap();
    fs::write(path("guest.wasm"), guest::module(1)).unwrap();
    let mut push = node.command(celgate().get_program());
    push.args(["plugin", "push"])
        .arg(path("guest.wasm"))
        .arg(format!("{}/guest:1", registry.address));
    let pushed =
        run(push.env("DOCKER_CONFIG", node.folder()).env("SSL_CERT_FILE", path("ca.crt")), "");

    node.kubectl("create namespace celgate");
    let login = format!(
        "--type=kubernetes.io/dockerconfigjson --from-file=.dockerconfigjson={}",
        path("config.json").display()
    );
    node.kubectl(&format!("create secret generic login --namespace=celgate {login}"));
    node.kubectl(&format!(
        "create configmap cas --namespace=celgate --from-file={}",
        path("ca.crt").display()
    ));
    (registry, pushed.succeeded().stdout.trim().to_owned())
}

#[test]
#[ignore = "needs root"]
fn everything_works_on_a_read_only_root_under_an_arbitrary_user() {
    let node = Node::start(&[]);
    let (_registry, source) = publish_plugin(&node);
    node.apply(&pod("old", true).to_string());
    let values = format!(
        "{LOCKS}
packs: [pod-security/baseline]
podSecurityContext: {{runAsUser: 1000670000, runAsGroup: 0}}
journal: {{enabled: true}}
audit: {{enabled: true, interval: 1s}}
registryCredentials: login
trustedCAs: cas
pluginHosts: ['10.96.0.1:5000']
replicas: 1"
    );
    node.helm(Path::new(CHART), &[], &values);
    hold_a_config_map(&node);

    node.apply(&plugin_documents(&source));
    node.kubectl("wait validatingpolicy/uses-guest --for=condition=Ready --timeout=90s");
    node.try_pod("good", false).succeeded();
    node.try_pod("bad", true).failed_with(DENIED);

    eventually("the audit finds the old Pod", || {
        node.kubectl("logs deployment/celgate --namespace=celgate").contains(r#""denied":1"#)
    });
    let replay = "exec --namespace=celgate deployment/celgate -- celgate replay --journal=/var/lib/celgate/journal --pack=pod-security/restricted";
    eventually("the journal has the good Pod", || {
        node.attempt(replay, "").stdout.contains("Pod default/good")
    });
    node.attempt("exec --namespace=celgate deployment/celgate -- sh", "").failed_with("not found");
}

#[test]
#[ignore = "needs root"]
fn an_injected_sidecar_runs_and_its_pod_can_be_deleted_after_the_policy_changed() {
    let node = Node::start(&[]);
    node.helm(Path::new(CHART), &[], "replicas: 1");
    let inject = |container| {
        node.apply(&injecting(container, "localhost/pause:1").to_string());
        let create = "create --dry-run=server --validate=false --output=json --filename=-";
        eventually("the policy is in force", || {
            node.attempt(create, &pod("new", false).to_string()).stdout.contains(container)
        });
    };
    inject("first-sidecar");
    let mut held = pod("web", false);
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    node.apply(&held.to_string());
    node.kubectl("wait pod/web --for=condition=Ready --timeout=90s");
    let running =
        "get pod/web --output=jsonpath={.status.containerStatuses[?(@.ready==true)].name}";
    assert_eq!(node.kubectl(running), "app first-sidecar");

    inject("second-sidecar");
    node.kubectl("label pod/web still=updated");
    node.kubectl("delete pod/web --wait=false");
    node.kubectl("label pod/web also=while-deleted");
    node.kubectl(r#"patch pod/web --type=merge --patch={"metadata":{"finalizers":null}}"#);
    eventually("the Pod is gone", || node.attempt("get pod/web", "").stderr.contains("NotFound"));
}
