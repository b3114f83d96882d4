//! ResourceLocks, with the webhook and the controller under the chart's arguments and accounts.

mod chart;
mod patches;
mod prevention;
mod repair;
mod rights;

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{apply, kubectl};
use crate::support::{ControlPlane, Finished, eventually};

/// `locker` may write what the tests lock. `reader` may only read it.
const VALUES: &str = "locks:
  enabled: true
  serviceAccounts: [{namespace: shop, name: locker}, {namespace: shop, name: reader}]";
const LOCKER: &str = "system:serviceaccount:shop:locker";
const HELD: &str = "configmaps,secrets,resourcequotas,deployments.apps";

/// A control plane with the namespace `shop` and its accounts, which logs every write.
struct Shop {
    plane: ControlPlane,
    audit: TempDir,
}

impl Shop {
    fn start() -> Shop {
        let audit = TempDir::new().unwrap();
        let rules =
            json!([{"level": "Metadata", "verbs": ["create", "update", "patch", "delete"]}]);
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules,
        });
        fs::write(audit.path().join("policy"), policy.to_string()).unwrap();
        let flags = [("policy-file", "policy"), ("log-path", "log")]
            .map(|(flag, file)| format!("--audit-{flag}={}", audit.path().join(file).display()));
        let shop =
            Shop { plane: ControlPlane::start(&flags.each_ref().map(String::as_str)), audit };
        shop.run("create namespace shop");
        shop.grant("locker", "get,list,watch,create,patch", HELD);
        shop.grant("reader", "get,list,watch", HELD);
        shop
    }

    fn grant(&self, account: &str, verbs: &str, resources: &str) {
        let name = format!("{account}-{}", &resources[..4]);
        self.run(&format!("create role {name} --verb={verbs} --resource={resources}"));
        self.run(&format!(
            "create rolebinding {name} --role={name} --serviceaccount=shop:{account}"
        ));
    }

    /// kubectl in `shop`, which must succeed.
    #[track_caller]
    fn run(&self, command: &str) -> Finished {
        kubectl(&self.plane, &format!("--namespace=shop {command}"))
    }

    fn attempt(&self, command: &str) -> Finished {
        self.plane.kubectl(&Vec::from_iter(format!("--namespace=shop {command}").split(' ')), "")
    }

    /// `object` may be followed by flags.
    fn patch(&self, object: &str, patch: &Value) -> Finished {
        let command =
            format!("--namespace=shop patch {object} --type=merge --patch-file=/dev/stdin");
        self.plane.kubectl(&Vec::from_iter(command.split(' ')), &patch.to_string())
    }

    /// Null if there is none.
    fn get(&self, object: &str) -> Value {
        let found = self.run(&format!("get {object} --ignore-not-found --output=json"));
        serde_json::from_str(&found.stdout).unwrap_or_default()
    }

    /// Waits out the moment in which the API server does not know the CRD or the webhook yet.
    #[track_caller]
    fn create(&self, object: &Value) {
        eventually("the object is accepted", || {
            let applied = apply(&self.plane, object);
            assert!(!applied.stderr.contains("denied"), "{applied:?}");
            applied.code == Some(0)
        });
    }

    #[track_caller]
    fn await_value(&self, object: &str, pointer: &str, value: &str) {
        eventually(&format!("{object} has {value} at {pointer}"), || {
            self.get(object).pointer(pointer).is_some_and(|found| found == value)
        });
    }

    /// Waits until a condition of the lock's latest generation has this reason. Gives its message.
    #[track_caller]
    fn await_condition(&self, lock: &str, of_type: &str, reason: &str) -> String {
        let (mut found, mut last) = (None, Value::Null);
        eventually(&format!("{lock} has {of_type} {reason}"), || {
            let stored = self.get(&format!("resourcelock/{lock}"));
            let all = &stored["status"]["conditions"];
            if *all != std::mem::replace(&mut last, all.clone()) {
                eprintln!("{lock}: {all}");
            }
            found = all.as_array().into_iter().flatten().find(|it| it["type"] == of_type).cloned();
            found.as_ref().is_some_and(|it| {
                it["reason"] == reason
                    && it["observedGeneration"] == stored["metadata"]["generation"]
            })
        });
        let found = found.unwrap();
        assert_eq!(found["status"], if reason == "InForce" { "True" } else { "False" });
        found["message"].as_str().unwrap().to_owned()
    }

    /// The API server takes a moment to heed a new registration, so this tries dry runs first.
    #[track_caller]
    fn await_denied(&self, object: &str, patch: &Value, words: &str) {
        eventually(&format!("patching {object} is denied with {words:?}"), || {
            self.patch(&format!("{object} --dry-run=server"), patch).stderr.contains(words)
        });
        self.patch(object, patch).failed_with(words);
    }

    /// The reasons and messages of a lock's Events.
    fn events(&self, lock: &str) -> Vec<String> {
        let events = self.get(&format!("events --field-selector=involvedObject.name={lock}"));
        let line = |it: &Value| {
            format!("{} {}", it["reason"].as_str().unwrap(), it["message"].as_str().unwrap())
        };
        events["items"].as_array().into_iter().flatten().map(line).collect()
    }

    /// The audit log's entries so far, dry runs and refused requests included.
    fn writes(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.audit.path().join("log")).unwrap();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

fn lock(name: &str, account: &str, mut spec: Value) -> Value {
    spec["serviceAccountRef"] = json!({"name": account});
    let metadata = json!({"name": name, "namespace": "shop"});
    json!({"apiVersion": "celgate.dev/v1", "kind": "ResourceLock", "metadata": metadata, "spec": spec})
}

fn holding(name: &str, account: &str, object: Value) -> Value {
    lock(name, account, json!({"resources": [{"object": object}]}))
}

/// The lock `quota` of the manual, on the ResourceQuota `small`.
fn quota_lock() -> Value {
    let page = include_str!("../../../../docs/locks.md");
    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let mut eval = crate::support::celgate();
    crate::support::run(eval.args(["eval", "object", "--object=-"]), example).succeeded().json()
}

fn hard(resource: &str, amount: &str) -> Value {
    json!({"spec": {"hard": {resource: amount}}})
}

fn config_map(name: &str, value: &str) -> Value {
    let metadata = json!({"name": name, "namespace": "shop"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": value}})
}

fn data(value: &str) -> Value {
    json!({"data": {"v": value}})
}

fn deployment() -> Value {
    let limits = json!({"limits": {"cpu": 0.5, "memory": "1024Mi"}});
    let app = json!({"name": "app", "image": "app:1", "resources": limits, "ports": [{"containerPort": 80}]});
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"hostNetwork": false, "containers": [app]}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"selector": {"matchLabels": labels}, "strategy": {"type": "Recreate"}, "template": template},
    })
}

fn reference(kind: &str, name: &str) -> Value {
    json!({"apiVersion": if kind == "Deployment" { "apps/v1" } else { "v1" }, "kind": kind, "name": name})
}

/// A patch that copies `data.v` from one ConfigMap to another.
fn copying(from: &str, to: &str) -> Value {
    json!({
        "id": "copy",
        "targetObjectRef": reference("ConfigMap", to),
        "sourceObjectRefs": [reference("ConfigMap", from)],
        "patchTemplate": "data:\n  v: {{ (index . 0).data.v }}",
    })
}
