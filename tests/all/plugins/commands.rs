//! What works without a wasm32 toolchain.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::corners::review;
use super::{TestDir, assert_exit, documents, pod, shop_policy};
use crate::support::{Webhook, celgate, eventually, root, run};

#[test]
fn new_copies_the_whole_sdk() {
    let dir = TestDir::new();
    assert_exit(&dir.run("plugin new My_Rule"), 0, "Wrote the plugin 'my-rule' to My_Rule");
    for folder in ["src", "wit"] {
        let (original, copy) = (root().join("sdk"), dir.path("My_Rule/celgate-sdk"));
        run(dir.command("diff").arg("-r").args([original.join(folder), copy.join(folder)]), "")
            .succeeded();
    }
}

#[test]
fn new_copies_the_whole_sdk_of_each_other_language() {
    let dir = TestDir::new();
    for (language, original, copy) in [
        ("go", "sdk/go", "go/celgate-sdk"),
        ("js", "sdk/js", "js/celgate-sdk"),
        ("python", "sdk/python/celgate_sdk", "python/celgate_sdk"),
    ] {
        dir.run(&format!("plugin new --lang {language} {language}")).succeeded();
        let mut diff = dir.command("diff");
        diff.args(["-r", "-x", "wit", "-x", "__pycache__"]).arg(root().join(original)).arg(copy);
        run(&mut diff, "").succeeded();
    }
}

#[test]
fn test_warns_of_a_module_that_is_older_than_its_source() {
    let dir = TestDir::new().with_frozen_guest();
    fs::rename(dir.path("v1.wasm"), dir.path("plugin.wasm")).unwrap();
    dir.write("policy.yaml", shop_policy(json!({"source": "./plugin.wasm"})));
    let case = format!("{{expect: fail, state: [], object: {}}}", pod("web", json!({})));
    dir.write("test.yaml", format!("{{apiVersion: celgate.dev/v1, kind: Test, cases: [{case}]}}"));
    dir.write("go.mod", "");
    let edit = |file: &str| {
        let later = SystemTime::now() + Duration::from_secs(60);
        fs::File::create(dir.path(file)).unwrap().set_modified(later).unwrap();
        dir.run("test test.yaml").succeeded().stderr
    };
    assert_eq!(edit("main_test.go"), "");
    let warning = edit("main.go");
    assert!(warning.contains("plugin.wasm is older than ./main.go"), "{warning}");
    assert!(warning.contains("run `celgate plugin build .`"), "{warning}");
}

#[test]
fn a_reload_that_would_lose_a_running_module_keeps_the_last_good_set() {
    let dir = TestDir::new().with_frozen_guest();
    dir.write("policy.yaml", shop_policy(json!({"source": "./v1.wasm"})));
    dir.write("state.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: default}}");
    let arguments = ["-p", "policy.yaml", "--state", "state.yaml", "--no-tls"];
    let webhook = Webhook::start(&dir.path(""), &arguments);
    let is_stale = || webhook.probe("/metrics").contains(r#"celgate_stale{source="policies"} 1"#);

    dir.write("policy.yaml", shop_policy(json!({"source": "./v1.wasm", "sha256": "0".repeat(64)})));
    eventually("the reload has failed", is_stale);
    webhook.await_line("but it is pinned to");
    let answer = webhook.review(&review("web").parse().unwrap()).to_string();
    assert!(answer.contains("there is no shop"), "{answer}");
    dir.write("policy.yaml", shop_policy(json!({"source": "v1.wasm"})));
    eventually("a good set is in force", || !is_stale());
}

#[test]
fn lint_fails_for_a_plugin_that_it_could_not_check() {
    let dir = TestDir::new();
    dir.write("policy.yaml", shop_policy(json!({"source": "./v1.wasm"})));
    assert_exit(&dir.run("lint policy.yaml"), 1, "plugin-not-loaded");
    dir.with_frozen_guest().run("lint policy.yaml").succeeded();
}

#[test]
fn eval_calls_a_function_of_a_plugin_that_has_no_policy() {
    let dir = TestDir::new().with_frozen_guest();
    let both = shop_policy(json!({"source": "./v1.wasm"}));
    dir.write("plugin.yaml", both.lines().nth(1).unwrap());
    dir.write("shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
    let call = "eval plugins.tested.namespaces()[0].metadata.name -p plugin.yaml --state shop.yaml";
    assert_eq!(dir.run(call).succeeded().stdout, "\"shop\"\n");
    dir.run("eval plugins.tested.namespace() -p plugin.yaml").failed_with("did you mean");
}

#[test]
fn new_overwrites_nothing_and_needs_a_usable_name() {
    let dir = TestDir::new();
    dir.write("taken/policy.yaml", "mine");
    dir.run("plugin new taken").failed_with("taken is not empty");
    assert_eq!(fs::read_to_string(dir.path("taken/policy.yaml")).unwrap(), "mine");
    for name in ["2fa", "a.b", "serde"] {
        dir.run(&format!("plugin new {name}")).failed_with("cannot be a plugin's name");
        assert!(!dir.path(name).exists());
    }
}

#[test]
fn build_says_what_is_missing() {
    let dir = TestDir::new();
    dir.run("plugin build rule").failed_with("`celgate plugin new DIR` writes");
    dir.run("plugin new rule").succeeded();
    let build = || run(dir.celgate("plugin build rule").env("RUSTC", "./rustc"), "");
    build().failed_with("building a plugin needs Rust");
    // Another process writes it, since a file that this one has open for writing cannot be run.
    run(dir.command("tee").arg("rustc"), "#!/bin/sh\necho /no/such/libraries\n").succeeded();
    fs::set_permissions(dir.path("rustc"), fs::Permissions::from_mode(0o700)).unwrap();
    build().failed_with("rustup target add wasm32-unknown-unknown");
}

#[test]
fn inspect_lists_exports_types_imports_and_digest() {
    let dir = TestDir::new().with_frozen_guest();
    let listing = dir.run("plugin inspect v1.wasm").succeeded().stdout;
    for line in [
        "sha256     6f174e14c1145eaf85517c95f871f4a31f3b07d8b184fbae8d46d00cccd6b5cc",
        "checks     shop",
        "functions  namespaces() -> list(dyn)",
        "           celgate:plugin/cluster@1.0.0#get",
    ] {
        assert!(listing.lines().any(|listed| listed == line), "{line:?} is not in:\n{listing}");
    }
    dir.write("notes.txt", "hello");
    assert_exit(&dir.run("plugin inspect notes.txt"), 2, "it is not a WebAssembly module");
}

#[test]
fn inspect_says_how_a_reference_is_written() {
    let dir = TestDir::new();
    for reference in ["localhost/rule:v1", "registry://localhost/rule:v1"] {
        let inspected = dir.run(&format!("plugin inspect {reference}"));
        assert_exit(&inspected, 2, "is written oci://HOST/REPOSITORY:TAG");
    }
    let missing = dir.run("plugin inspect rule.wasm");
    assert_exit(&missing, 2, "cannot read rule.wasm");
    assert!(!missing.stderr.contains("oci://"), "{}", missing.stderr);
}

#[test]
fn a_plugin_looks_up_only_what_its_document_lists() {
    let dir = TestDir::new().with_frozen_guest();
    dir.write("pod.yaml", pod("web", json!({})));
    dir.write("shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}");
    dir.write("policy.yaml", shop_policy(json!({"source": "./v1.wasm"})));
    assert_exit(&dir.run("check -p policy.yaml pod.yaml"), 1, "there is no shop");
    dir.run("check -p policy.yaml --state shop.yaml pod.yaml").succeeded();

    let rule = json!({"validations": [{"plugin": {"name": "tested"}}]});
    dir.write("policy.yaml", documents(json!({"source": "./v1.wasm"}), rule));
    let report = dir.run("check -p policy.yaml --state shop.yaml pod.yaml -o json").json();
    assert_eq!(report["results"][0]["outcome"], "error");
    assert!(report["results"][0]["message"].as_str().unwrap().contains("lookups"), "{report}");
}

#[test]
#[cfg(target_os = "linux")]
fn plugins_run_where_address_space_is_capped() {
    let dir = TestDir::new().with_frozen_guest();
    dir.write("pod.yaml", pod("web", json!({})));
    dir.write("policy.yaml", shop_policy(json!({"source": "./v1.wasm"})));
    let script = r#"ulimit -v 4000000 && exec "$0" check -p policy.yaml pod.yaml"#;
    let capped = run(dir.command("sh").args(["-c", script]).arg(celgate().get_program()), "");
    assert_exit(&capped, 1, "there is no shop");
}
