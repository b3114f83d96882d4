//! Plugins built from Rust source.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{TestDir, assert_exit, documents, pod};
use crate::admission::register;
use crate::support::{ControlPlane, Finished, celgate, root, run, tool};

/// Runs a command that builds a guest. Guests share their compiled dependencies, one at a time.
pub(super) fn run_build(command: &mut Command) -> Finished {
    static BUILD_LOCK: Mutex<()> = Mutex::new(());
    let _lock = BUILD_LOCK.lock();
    command
        .env("RUSTC", tool("wasm32-rustc"))
        .env("CARGO_TARGET_DIR", root().join("target/guests"));
    run(command.env_remove("RUSTFLAGS").env_remove("RUSTC_WORKSPACE_WRAPPER"), "")
}

#[test]
#[ignore = "needs a wasm32 toolchain and a control plane; use tests/run"]
fn three_commands_lead_from_an_empty_folder_to_a_rule_that_a_cluster_enforces() {
    let dir = TestDir::new();
    run(dir.command("cp").arg(celgate().get_program()).arg("celgate"), "").succeeded();
    let installed = |arguments: &str| {
        let mut command = dir.command(dir.path("celgate"));
        command.args(arguments.split(' '));
        command
    };
    run(&mut installed("plugin new label-typos"), "").succeeded();
    let built = run_build(&mut installed("plugin build label-typos"));
    assert_exit(&built, 0, "distance(string, string) -> uint");
    assert!(!built.stderr.contains("warning"), "{}", built.stderr);
    assert_exit(&run(&mut installed("test label-typos --strict --coverage"), ""), 0, "3 passed");

    let plane = ControlPlane::start(&[]);
    fs::copy(dir.path("label-typos/plugin.wasm"), plane.folder().join("plugin.wasm")).unwrap();
    let _webhook =
        register(&plane, &fs::read_to_string(dir.path("label-typos/policy.yaml")).unwrap());
    plane.apply(&pod("good", json!({"team": "shop"}))).succeeded();
    plane
        .apply(&pod("bad", json!({"teem": "shop"})))
        .failed_with("'teem' looks like a typo of 'team'");
}

#[test]
#[ignore = "needs the SDK's dependencies from a registry; use tests/run"]
fn a_new_crates_own_test_runs_natively() {
    let dir = TestDir::new();
    dir.run("plugin new native").succeeded();
    let mut cargo = dir.command(env!("CARGO"));
    cargo.args(["test", "--manifest-path=native/Cargo.toml"]);
    cargo.env("CARGO_TARGET_DIR", root().join("target/guests/native"));
    assert_exit(&run(&mut cargo, ""), 0, "finds_a_mistyped_label ... ok");
}

#[test]
#[ignore = "needs a wasm32 toolchain; use tests/run"]
fn a_rust_guests_faults_and_values_reach_the_engine() {
    let dir = TestDir::new();
    dir.run("plugin new corners").succeeded();
    dir.write("corners/src/lib.rs", "fn broken( {}");
    run_build(&mut dir.celgate("plugin build corners")).failed_with("unclosed delimiter");
    dir.write("corners/src/lib.rs", include_str!("guest.rs"));
    run_build(&mut dir.celgate("plugin build corners")).succeeded();
    faults_follow_the_failure_policy(&dir);
    values_keep_their_types(&dir);
}

fn write_policy(dir: &TestDir, policy: Value) {
    let lookups = json!([{"apiVersion": "v1", "kind": "Namespace"}]);
    dir.write(
        "policy.yaml",
        documents(json!({"source": "corners/plugin.wasm", "lookups": lookups}), policy),
    );
}

fn check(dir: &TestDir, manifests: &str) -> Finished {
    run(&mut dir.celgate("check -p policy.yaml -"), manifests)
}

fn faults_follow_the_failure_policy(dir: &TestDir) {
    let rule = json!([{"plugin": {"name": "tested"}}]);
    let faults = [
        ("panic", "the panic was deliberate"),
        ("error", "there is no answer"),
        ("loop", "it ran out of time"),
        ("hog", "more memory than its limit of 64Mi"),
        ("recursion", "it overflowed its stack"),
        ("flood", "the limit is 1 MiB"),
    ];
    let answer = |name: &str| {
        let object: Value = serde_json::from_str(&pod(name, json!({}))).unwrap();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "1", "operation": "CREATE", "name": name, "namespace": "default", "object": object,
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
        }});
        review.to_string() + "\n"
    };
    let reviews = faults.map(|(name, _)| answer(name) + &answer("fine")).concat();
    for (failure_policy, allowed) in [("Fail", false), ("Ignore", true)] {
        write_policy(dir, json!({"validations": rule, "failurePolicy": failure_policy}));
        let answers = run(&mut dir.celgate("review -p policy.yaml"), &reviews).succeeded().stdout;
        let answers = Vec::from_iter(answers.lines());
        assert_eq!(answers.len(), 2 * faults.len());
        for ((_, reason), pair) in faults.iter().zip(answers.chunks(2)) {
            assert!(pair[0].contains(&format!(r#""allowed":{allowed}"#)), "{}", pair[0]);
            assert!(allowed || pair[0].contains(reason), "{}", pair[0]);
            assert!(pair[1].contains(r#""allowed":true"#), "{}", pair[1]);
        }
    }
    let leak = check(dir, &pod("leak", json!({"token": "hunter2"})));
    assert_exit(&leak, 1, "metadata.labels.token");
    assert!(!leak.stdout.contains("hunter2"), "{}", leak.stdout);

    write_policy(
        dir,
        json!({"validations": [{"plugin": {"name": "tested", "settings": {"typo": 1}}}]}),
    );
    assert_exit(&check(dir, &pod("fine", json!({}))), 2, "unknown field `typo`");
}

fn values_keep_their_types(dir: &TestDir) {
    let truths = [
        "later(timestamp('2030-01-31T13:00:00+01:00'), duration('1h0.5s')) == timestamp('2030-01-31T13:00:00.5Z')",
        "half(duration('3s')) == duration('1500ms')",
        r"reversed(b'\x00\xff') == b'\xff\x00'",
        "numbers(-3, 2u, 3.0) / 4.0 == 0.5",
        "keys(object.metadata.labels) == ['a', 'b']",
        "known('shop') && !plugins.tested.known('bank')",
    ];
    let validations = truths.map(|truth| json!({"expression": format!("plugins.tested.{truth}")}));
    write_policy(dir, json!({"validations": validations}));
    let shop = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    let manifests = format!("---\n{}\n---\n{shop}", pod("fine", json!({"b": "1", "a": "2"})));
    let report =
        run(&mut dir.celgate("check -p policy.yaml -o json -"), &manifests).succeeded().json();
    assert_ne!(report["summary"]["pass"], 0);

    write_policy(dir, json!({"validations": [{"expression": "plugins.tested.half(3) == 1"}]}));
    assert_exit(&check(dir, &manifests), 2, "half");
}
