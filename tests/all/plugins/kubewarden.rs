//! Kubewarden policies from real compilers. Their sources are in tests/guests.

use std::fs;

use serde_json::{Value, json};

use super::authoring::run_build;
use super::{TestDir, assert_exit, documents, pod};
use crate::support::{Finished, celgate, root, run, tool};

/// Checks a Pod with the guest.wasm in `dir`.
fn check_pod(dir: &TestDir, settings: Value, name: &str, labels: Value) -> Finished {
    let namespaces = json!([{"apiVersion": "v1", "kind": "Namespace"}]);
    let plugin =
        json!({"source": "guest.wasm", "lookups": namespaces, "limits": {"timeout": "30s"}});
    let policy = json!({"validations": [{"plugin": {"name": "tested", "settings": settings}}]});
    let namespace = |name: &str, labels: Value| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
    let state = [namespace("bank", json!({})), namespace("shop", json!({"team": "a"}))];
    dir.write(
        "state.json",
        json!({"apiVersion": "v1", "kind": "List", "items": state}).to_string(),
    );
    dir.write("policy.yaml", documents(plugin, policy));
    dir.write("pod.json", pod(name, labels));
    // With the checkout's cache and not the test's own, since these modules are slow to compile.
    let arguments = ["check", "-p", "policy.yaml", "--state", "state.json", "pod.json"];
    run(celgate().current_dir(dir.path("")).args(arguments), "")
}

#[test]
#[ignore = "needs a wasm32 toolchain; use tests/run"]
fn a_policy_on_kubewardens_rust_sdk_runs() {
    let dir = TestDir::new();
    let mut cargo = dir.command(env!("CARGO"));
    cargo.args(["build", "--locked", "--release", "--target=wasm32-unknown-unknown"]);
    run_build(cargo.current_dir(root().join("tests/guests/kubewarden-rust"))).succeeded();
    let built = root().join("target/guests/wasm32-unknown-unknown/release/kubewarden_guest.wasm");
    dir.write("guest.wasm", fs::read(built).unwrap());

    let team = || json!({"label": "team"});
    check_pod(&dir, team(), "web", json!({"team": "a"})).succeeded();
    for (name, words) in [
        ("web", "Pod lacks the label team"),
        ("list", r#""NamespaceList" starts with "shop""#),
        ("mutate", "it mutated the object"),
        ("resolve", "it uses the capability kubewarden/net/v1/dns_lookup_host"),
    ] {
        assert_exit(&check_pod(&dir, team(), name, json!({})), 1, words);
    }
    let mutating = json!({"mutations": [{"plugin": {"name": "tested", "settings": team()}}]});
    let mutating =
        documents(json!({"source": "guest.wasm", "limits": {"timeout": "30s"}}), mutating);
    dir.write("policy.yaml", mutating.replace("ValidatingPolicy", "MutatingPolicy"));
    dir.write("pod.json", pod("mutate", json!({})));
    let mutated = run(
        celgate().current_dir(dir.path("")).args([
            "mutate",
            "-p",
            "policy.yaml",
            "pod.json",
            "-o",
            "json",
        ]),
        "",
    );
    assert_eq!(mutated.succeeded().json()["metadata"]["labels"], json!({"team": "given"}));

    assert_exit(&check_pod(&dir, json!({"label": ""}), "web", json!({})), 2, "the label is empty");
    assert_exit(&check_pod(&dir, json!({}), "web", json!({})), 2, "missing field `label`");
}

#[test]
#[ignore = "needs Go; use tests/run"]
fn a_go_policy_for_wasi_runs() {
    let dir = TestDir::new();
    let mut go = dir.command(tool("go"));
    go.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-o"]).arg(dir.path("guest.wasm"));
    go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOTOOLCHAIN", "local")]);
    run(go.current_dir(root().join("tests/guests/kubewarden-go")), "").succeeded();

    let judged = |name| check_pod(&dir, json!({}), name, json!({}));
    let inspected = run(celgate().args(["plugin", "inspect"]).arg(dir.path("guest.wasm")), "");
    assert_exit(&inspected, 0, "Kubewarden v1 (waPC)");
    judged("web").succeeded();
    judged("explore").succeeded();
    assert_exit(&judged("get"), 1, "Cannot find v1/Namespace named 'gone'");
    assert_exit(&judged("panic"), 1, "its stderr: panic: deliberate");
}
