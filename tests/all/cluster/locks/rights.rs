//! A lock can do only what its account could, for those who could be that account.

use serde_json::{Value, json};

use super::{LOCKER, Shop, VALUES, config_map, data, holding};
use crate::cluster::policy;
use crate::support::{Release, eventually};

#[test]
#[ignore = "needs a control plane"]
fn a_lock_whose_account_may_not_write_changes_and_blocks_nothing_and_says_why() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    let (_webhook, controller) = (release.start_replica(), release.start_controller());
    shop.grant("unlisted", "get,list,watch,create,patch", "configmaps");
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
    let test = format!("request.name != 'reserved' || request.userInfo.username != '{LOCKER}'");
    shop.create(&policy(
        "reserved",
        "",
        &test,
        json!({"matchConstraints": {"resourceRules": [rule]}}),
    ));
    shop.create(&config_map("reserved", "1"));
    shop.await_denied(&format!("cm/reserved --as={LOCKER}"), &data("2"), "reserved objects");

    let cases = [
        (
            "read",
            "reader",
            "MissingPermissions",
            "shop:reader may not patch configmaps 'read' in shop",
        ),
        (
            "unlisted",
            "unlisted",
            "AccountNotAllowed",
            "may not impersonate system:serviceaccount:shop:unlisted",
        ),
        ("reserved", "locker", "Rejected", "reserved objects"),
    ];
    for (name, account, reason, words) in cases {
        shop.create(&config_map(name, "1"));
        shop.create(&holding(name, account, config_map(name, "locked")));
        let why = shop.await_condition(name, "Ready", reason);
        assert!(why.contains(words), "{why}");
    }
    shop.create(&holding("absent", "reader", config_map("absent", "1")));
    assert!(
        shop.await_condition("absent", "Ready", "MissingPermissions").contains("may not create")
    );
    assert!(shop.get("cm/absent").is_null());
    shop.create(&holding("proper", "locker", config_map("proper", "1")));
    shop.await_denied("cm/proper", &data("2"), "shop/proper");

    // With the controller gone, nothing corrects a status that claims another lock's proof.
    drop(controller);
    let mut claimed = shop.get("resourcelock/proper")["status"]["resources"].take();
    assert!(claimed[0]["proof"].is_string());
    for (name, ..) in cases {
        claimed[0]["name"] = json!(name);
        let status = json!({"status": {"resources": claimed, "conditions": []}});
        shop.patch(&format!("resourcelock/{name} --subresource=status"), &status).succeeded();
        let reason = if name == "read" { "MissingPermissions" } else { "NotProven" };
        shop.await_condition(name, "Preventing", reason);
        assert_eq!(shop.get(&format!("cm/{name}"))["data"]["v"], "1");
        shop.patch(&format!("cm/{name}"), &data("2")).succeeded();
        shop.run(&format!("delete cm/{name}"));
    }
    shop.patch("cm/proper", &data("2")).failed_with("shop/proper");

    let _controller = release.start_controller();
    shop.run("create rolebinding more --role=locker-conf --serviceaccount=shop:reader");
    shop.await_condition("absent", "Ready", "InForce");
    shop.await_denied("cm/absent", &data("2"), "shop/absent");
}

#[test]
#[ignore = "needs a control plane"]
fn whoever_writes_a_lock_must_be_allowed_to_impersonate_its_account() {
    let shop = Shop::start();
    let release = Release::install(&shop.plane, VALUES);
    shop.create(&holding("admin-s", "locker", config_map("a", "1")));
    shop.run("create role locks --verb=get,create,patch --resource=resourcelocks");
    shop.run(
        "create role acting --verb=impersonate --resource=serviceaccounts --resource-name=reader",
    );
    shop.run("create rolebinding locks --role=locks --user=jane");
    shop.run("create rolebinding acting --role=acting --group=readers");
    let as_jane = |lock: &Value| {
        let command = "apply --as=jane --as-group=readers --dry-run=server --filename=-";
        shop.plane.kubectl(&Vec::from_iter(command.split(' ')), &lock.to_string())
    };
    let assert_checked_by = |checker: &str| {
        let refusal = "may not impersonate the ServiceAccount";
        let new = holding("jane-s", "locker", config_map("a", "1"));
        eventually(checker, || as_jane(&new).stderr.contains(checker));
        as_jane(&new).failed_with(refusal);
        as_jane(&holding("jane-s", "", config_map("a", "1"))).failed_with(refusal);
        as_jane(&holding("admin-s", "locker", config_map("a", "2"))).failed_with(refusal);
        as_jane(&holding("admin-s", "reader", config_map("a", "1"))).failed_with(refusal);
        as_jane(&holding("jane-s", "reader", config_map("a", "1"))).succeeded();
    };
    assert_checked_by("ValidatingAdmissionPolicy 'celgate-locks'");
    let _webhook = release.start_replica();
    shop.run("delete validatingadmissionpolicybinding/celgate-locks");
    assert_checked_by("documents.celgate.dev");
    as_jane(&holding("jane-s", "", config_map("a", "1")))
        .failed_with("jane may not impersonate the ServiceAccount shop/default");

    let mut faulty = holding("faulty", "reader", config_map("a", "1"));
    faulty["spec"]["resources"][0]["excludedPaths"] = json!(["..data"]);
    as_jane(&faulty)
        .failed_with("ResourceLock 'faulty': `spec.resources[0].excludedPaths[0]` must be a path");
}
