//! What the webhook denies, and what it lets through.

use std::fs;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{Shop, VALUES, config_map, copying, data, hard, holding, lock, quota_lock};
use crate::support::{Release, celgate, eventually, run, tool};

const DENIAL: &str = "ResourceLock shop/quota holds this field (spec.hard['requests.memory'])";

#[test]
#[ignore = "needs a control plane"]
fn a_locked_quota_is_created_and_only_its_excluded_path_can_change() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let (webhook, _controller) = (release.start_replica(), release.start_controller());
    shop.create(&quota_lock());
    shop.await_condition("quota", "Ready", "InForce");
    shop.await_condition("quota", "Preventing", "InForce");
    let created = shop.get("quota/small");
    assert_eq!(created["spec"]["hard"], json!({"requests.cpu": "4", "requests.memory": "4Gi"}));
    assert_eq!(shop.events("quota"), ["Created ResourceQuota 'small': it was missing"]);

    shop.await_denied("quota/small", &hard("requests.memory", "8Gi"), DENIAL);
    shop.attempt("delete quota/small").failed_with("shop/quota keeps this object from deletion");
    let of_all = "delete --raw=/api/v1/namespaces/shop/resourcequotas";
    shop.attempt(of_all).failed_with("keeps this object from deletion");
    shop.patch("quota/small", &hard("requests.cpu", "8")).succeeded();
    shop.patch("quota/small", &hard("requests.memory", "4294967296")).succeeded();
    shop.run("label quota/small team=a");

    let mut raised = created.clone();
    raised["spec"]["hard"]["requests.memory"] = json!("8Gi");
    let files = [("lock", quota_lock()), ("old", created)].map(|(name, object)| {
        let path = shop.plane.folder().join(format!("{name}.json"));
        fs::write(&path, object.to_string()).unwrap();
        path
    });
    let mut check = celgate();
    check.args(["check", "-", "--output=json", "-p"]).arg(&files[0]).arg("--old").arg(&files[1]);
    let checked = run(&mut check, &raised.to_string());
    let result = &checked.json()["results"][0];
    let said = [&result["message"], &result["fields"][0]["path"]].map(|it| it.as_str().unwrap());
    assert_eq!((checked.code, format!("{} ({})", said[0], said[1])), (Some(1), DENIAL.to_owned()));

    // The lock is the way to change it, and is not in the way of its own repair.
    let mut changed = quota_lock();
    changed["spec"]["resources"][0]["object"]["spec"]["hard"]["requests.memory"] = json!("6Gi");
    shop.create(&changed);
    shop.await_value("quota/small", "/spec/hard/requests.memory", "6Gi");
    assert_eq!(shop.get("quota/small")["spec"]["hard"]["requests.cpu"], "8");

    // A dead webhook holds up the locked object and no other.
    shop.run("create quota other --hard=pods=1");
    drop(webhook);
    shop.patch("quota/small", &hard("requests.memory", "8Gi"))
        .failed_with("failed calling webhook");
    shop.patch("quota/other", &hard("pods", "2")).succeeded();
    shop.patch(&format!("quota/small --as={}", super::LOCKER), &hard("pods", "2")).succeeded();

    let _webhook = release.start_replica();
    shop.await_denied("quota/small", &hard("requests.memory", "8Gi"), DENIAL);
    shop.run("delete resourcelock/quota");
    eventually("it is free", || {
        shop.patch("quota/small", &hard("requests.memory", "8Gi")).code == Some(0)
    });
    eventually("nothing is sent", || {
        !release.get(crate::cluster::REGISTRATION).to_string().contains("resourcequotas")
    });
    assert_eq!(shop.get("quota/small")["spec"]["hard"]["requests.memory"], "8Gi");
}

/// Kubernetes' own collectors, under their own accounts.
struct Collectors(Child);

impl Drop for Collectors {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs a control plane"]
fn garbage_is_collected_and_a_namespace_with_locks_is_deleted() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let _running = (release.start_replica(), release.start_controller());
    let mut manager = Command::new(tool("kube-controller-manager"));
    manager.arg("--kubeconfig").arg(shop.plane.folder().join("kubeconfig"));
    manager.args(["--controllers=garbage-collector-controller,namespace-controller"]);
    manager.args(["--use-service-account-credentials", "--leader-elect=false", "--secure-port=0"]);
    let _collectors =
        Collectors(manager.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

    shop.create(&config_map("owner", "1"));
    let mut owner = super::reference("ConfigMap", "owner");
    owner["uid"] = shop.get("cm/owner")["metadata"]["uid"].take();
    let mut owned = config_map("owned", "1");
    owned["metadata"]["ownerReferences"] = json!([owner]);
    shop.create(&owned);
    let first = shop.get("cm/owned")["metadata"]["uid"].take();
    shop.create(&holding("owned", "locker", config_map("owned", "1")));
    shop.create(&quota_lock());
    shop.await_denied("cm/owned", &data("2"), "ResourceLock shop/owned");
    shop.await_condition("quota", "Preventing", "InForce");

    shop.run("delete cm/owner");
    eventually("the garbage is collected", || shop.get("cm/owned")["metadata"]["uid"] != first);
    shop.run("delete namespace/shop --wait=false");
    eventually("the namespace is gone", || shop.get("namespace/shop").is_null());
}

#[test]
#[ignore = "needs a control plane"]
fn with_no_controller_the_webhook_prevents_what_the_account_may_patch() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, "watchNamespaces: [shop]");
    let _webhook = release.start_replica();
    for name in ["ours", "theirs", "source"] {
        shop.create(&config_map(name, "1"));
    }
    shop.create(&holding("theirs", "reader", config_map("theirs", "1")));
    shop.create(&lock("computed", "locker", json!({"patches": [copying("source", "theirs")]})));
    shop.create(&holding("ours", "locker", config_map("ours", "1")));
    let mut elsewhere = config_map("a", "1");
    elsewhere["metadata"]["namespace"] = json!("kube-system");
    shop.create(&holding("elsewhere", "locker", elsewhere));

    shop.await_condition("ours", "Preventing", "InForce");
    shop.await_denied("cm/ours", &data("2"), "ResourceLock shop/ours holds this field (data.v)");
    let why = shop.await_condition("theirs", "Preventing", "MissingPermissions");
    assert!(why.ends_with("shop:reader may not patch configmaps 'theirs' in shop"), "{why}");
    shop.await_condition("computed", "Preventing", "NeedsController");
    shop.await_condition("elsewhere", "Preventing", "NotJudged");
    shop.patch("cm/theirs", &data("2")).succeeded();

    shop.run("delete rolebinding/locker-conf");
    eventually("the lock lets go", || shop.patch("cm/ours", &data("2")).code == Some(0));
}
