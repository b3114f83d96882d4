//! Changes to a plugin that is in use.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::*;
use crate::support::registry::Registry;
use crate::support::{Release, celgate, guest, root, run};

const FINDING: &str = "Policy has-shop failed: there is no shop";
const FROZEN_SHA256: &str = "6f174e14c1145eaf85517c95f871f4a31f3b07d8b184fbae8d46d00cccd6b5cc";
const IN_CONFIG_MAP: &str = "configmap://celgate/modules/shop.wasm";
const STALE: &str = r#"celgate_stale{source="plugins"}"#;

/// It has the check `shop`, which [`guest::module`] lacks.
fn frozen_module() -> Vec<u8> {
    fs::read(root().join("engine/wasm/tests/guests/v1.wasm")).unwrap()
}

fn plugin(source: &str) -> Value {
    let lookups = json!([{"apiVersion": "v1", "kind": "Namespace"}]);
    document(
        "Plugin",
        "shop",
        json!({"source": source, "lookups": lookups, "limits": {"timeout": "8s"}}),
    )
}

fn user(check: &str) -> Value {
    policy(
        "has-shop",
        "pods",
        "",
        json!({"validations": [{"plugin": {"name": "shop", "check": check}}]}),
    )
}

fn store(plane: &ControlPlane, module: &[u8]) {
    let mut modules = config_map("celgate", "modules");
    modules["binaryData"] = json!({"shop.wasm": BASE64_STANDARD.encode(module)});
    apply(plane, &modules).succeeded();
}

fn push(plane: &ControlPlane, registry: &Registry, module: &[u8]) -> String {
    fs::write(plane.folder().join("pushed.wasm"), module).unwrap();
    let mut command = celgate();
    command.current_dir(plane.folder()).env("NO_PROXY", "127.0.0.1");
    command.args(["plugin", "push", "pushed.wasm", &format!("{}/shop:v1", registry.address)]);
    run(&mut command, "").succeeded().stdout.trim().to_owned()
}

fn enforce_with(plane: &ControlPlane, plugin: &Value) {
    apply(plane, plugin).succeeded();
    enforce(plane, &user("shop"));
    await_denied(plane, "default", "web", FINDING);
}

fn running_digest(plane: &ControlPlane) -> Value {
    kubectl(plane, "get plugin/shop --output=json").json()["status"]["sha256"].take()
}

#[track_caller]
fn await_kept(plane: &ControlPlane, reason: &str) {
    eventually(&format!("the status says {reason:?}"), || {
        await_reason(plane, "plugin/shop", "LastGoodModule").to_string().contains(reason)
    });
    assert_eq!(running_digest(plane), FROZEN_SHA256);
    try_pod(plane, "default", "web").failed_with(FINDING);
}

#[test]
#[ignore = "needs a control plane and a registry"]
fn a_change_that_is_known_to_break_a_policy_is_refused() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    let registry = Registry::on_loopback(plane.folder(), false);
    enforce_with(&plane, &plugin(&push(&plane, &registry, &frozen_module())));
    await_reason(&plane, "plugin/shop", "InForce");
    assert!(kubectl(&plane, "get plugins").stdout.contains(FROZEN_SHA256));

    let missing = format!("oci://{}/shop@sha256:{}", registry.address, "0".repeat(64));
    apply(&plane, &plugin(&missing)).failed_with("its module does not load").failed_with("404");
    let without_check = push(&plane, &registry, &guest::module(1));
    apply(&plane, &plugin(&without_check))
        .failed_with("would break the ValidatingPolicy 'has-shop'")
        .failed_with("must be one of the plugin's checks: pass, spin");
    let delete = || plane.kubectl(&["delete", "plugin/shop"], "");
    delete().failed_with("it is in use; delete or change the ValidatingPolicy 'has-shop' first");
    try_pod(&plane, "default", "web").failed_with(FINDING);

    drop(registry);
    let warning = apply(&plane, &plugin(&missing)).succeeded().stderr;
    assert!(warning.contains("its last good module runs until this one has loaded"), "{warning}");
    await_kept(&plane, "cannot pull");
    kubectl(&plane, "delete crd/mutatingpolicies.celgate.dev");
    delete().failed_with("it is in use");
    kubectl(&plane, "delete validatingpolicy/has-shop plugin/shop");
}

#[test]
#[ignore = "needs a control plane"]
fn a_change_that_cannot_be_refused_keeps_the_last_good_module() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    store(&plane, &frozen_module());
    let mut pinned = plugin(IN_CONFIG_MAP);
    pinned["spec"]["sha256"] = FROZEN_SHA256.into();
    enforce_with(&plane, &pinned);

    store(&plane, &guest::module(1));
    await_kept(&plane, "but it is pinned to");
    eventually("the policy and the metric say so", || {
        let condition = await_reason(&plane, "validatingpolicy/has-shop", "InForce");
        condition.to_string().contains("last good module") && replica.metric(STALE) == Some(1.0)
    });
    kubectl(&plane, "delete configmap/modules --namespace=celgate");
    await_kept(&plane, "does not exist");
    store(&plane, &frozen_module());
    apply(&plane, &plugin(IN_CONFIG_MAP)).succeeded();
    await_reason(&plane, "plugin/shop", "InForce");

    store(&plane, &guest::module(1));
    await_kept(&plane, "its new module would break the ValidatingPolicy 'has-shop'");
    enforce(&plane, &user("pass"));
    await_reason(&plane, "plugin/shop", "InForce");
    assert_ne!(running_digest(&plane), FROZEN_SHA256);
    await_allowed(&plane, "default", "web");
    eventually("it is no longer stale", || replica.metric(STALE) == Some(0.0));
}

#[test]
#[ignore = "needs a control plane"]
fn a_plugin_that_is_deleted_during_an_outage_runs_while_it_is_used() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let replica = release.start_replica();
    store(&plane, &frozen_module());
    enforce_with(&plane, &plugin(IN_CONFIG_MAP));
    replica.signal("STOP");
    kubectl(&plane, "delete plugin/shop");
    replica.signal("CONT");
    eventually("the policy says so", || {
        let condition = await_reason(&plane, "validatingpolicy/has-shop", "InForce");
        condition.to_string().contains("runs its last good module, since it was deleted")
    });
    try_pod(&plane, "default", "web").failed_with(FINDING);
}

#[test]
#[ignore = "needs a control plane"]
fn a_replica_without_the_plugin_waits_beside_one_that_has_it_but_starts_alone() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let old = release.start_replica();
    store(&plane, &frozen_module());
    enforce_with(&plane, &plugin(IN_CONFIG_MAP));
    kubectl(&plane, "delete configmap/modules --namespace=celgate");
    await_kept(&plane, "does not exist");

    let new = release.spawn_replica(&[]);
    assert!(new.await_line("a plugin that this one lacks").contains("shop"));
    // Longer than a replica waits for a Lease that nobody renews.
    sleep(Duration::from_secs(20));
    assert!(!new.is_ready());
    try_pod(&plane, "default", "web").failed_with(FINDING);

    drop(old);
    eventually("the new replica starts", || new.is_ready());
    await_reason(&plane, "plugin/shop", "PluginNotLoaded");
    assert_eq!(running_digest(&plane), Value::Null);
    await_denied(&plane, "default", "web", "Policy has-shop error");
    let second = release.start_replica();
    store(&plane, &frozen_module());
    await_reason(&plane, "validatingpolicy/has-shop", "InForce");
    drop(second);
}

#[test]
#[ignore = "needs a control plane"]
fn a_dry_run_of_a_plugin_together_with_its_policy_passes() {
    let plane = ControlPlane::start(&[]);
    let release = Release::install(&plane, "");
    let _replica = release.start_replica();
    eventually("documents are reviewed", || {
        plane.dry_run(&plugin("a.wasm").to_string()).stderr.contains("may not name a file")
    });
    let caller = |expression| policy("caller", "pods", expression, Value::Null);
    let all = [plugin(IN_CONFIG_MAP), user("shop"), caller("plugins.shop.namespaces() != []")];
    let warnings =
        plane.dry_run(&String::from_iter(all.iter().map(Value::to_string))).succeeded().stderr;
    assert!(warnings.contains("unless its Plugin is applied first"), "{warnings}");
    apply(&plane, &user("shop")).failed_with("names no Plugin");
    plane
        .dry_run(&caller("plugins.shop.namespaces() != typo").to_string())
        .failed_with("undeclared");
}
