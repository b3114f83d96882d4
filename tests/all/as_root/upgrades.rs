//! Upgrades, while requests flow.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use tempfile::TempDir;

use super::node::{DENIED, Node};
use super::pods::{CHART, LOCKS, hold_a_config_map, plugin_documents};
use crate::support::{cargo, eventually, guest, root, run};

/// The files of the last release. `tests/public-api/check` fetches them into a shallow clone.
const RELEASE_TREE: &str = "dcaf473cd8cb3a03d5a0b6cf9631c767e60b9d3e";
/// The policy is for a group with several versions, which gives the registration another path.
const STORED: &str = "
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: autoscalers}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE], resources: [horizontalpodautoscalers]}]
  validations: [{expression: 'false'}]
---
apiVersion: celgate.dev/v1
kind: PolicyException
metadata: {name: excused}
spec:
  reason: It is needed.
  policyRefs: [{kind: ValidatingPolicy, name: host-namespaces}]
  matchConditions: [{name: excused, expression: \"request.name == 'excused'\"}]
";

/// Builds the last release in `folder`, and returns its binary.
fn build_release(folder: &Path) -> PathBuf {
    let unpack = format!("git archive {RELEASE_TREE} | tar -xmC \"$0\"");
    run(
        Command::new("bash")
            .args(["-o", "pipefail", "-c", &unpack])
            .arg(folder)
            .current_dir(root()),
        "",
    )
    .succeeded();
    run(&mut cargo(folder, &["build", "--locked", "--package=celgate-cli"]), "").succeeded();
    folder.join("target/debug/celgate")
}

/// Asserts that each request gets its right verdict for as long as `events` run.
fn under_traffic(node: &Node, events: impl FnOnce() + Send) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let traffic = scope.spawn(|| {
            let mut rounds = 0;
            while !is_over.load(Ordering::Relaxed) {
                node.try_pod("good", false).succeeded();
                node.try_pod("excused", true).succeeded();
                node.try_pod("bad", true).failed_with(DENIED);
                node.attempt("delete configmap/held --dry-run=server", "")
                    .failed_with("keeps this object");
                rounds += 1;
            }
            rounds
        });
        let outcome = scope.spawn(events).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
        assert!(traffic.join().unwrap() > 10);
    });
}

#[test]
#[ignore = "needs root"]
fn the_last_release_is_upgraded_and_then_rolled_without_a_wrong_or_failed_request() {
    let release = TempDir::new().unwrap();
    let node = Node::start(&[(&build_release(release.path()), "celgate:released")]);
    let values = format!(
        "{LOCKS}\npacks: [pod-security/baseline]\nexceptionNamespaces: [default]\nimage: {{tag: released}}"
    );
    node.helm(&release.path().join(CHART), &[], &values);
    let module = node.folder().join("guest.wasm");
    fs::write(&module, guest::module(1)).unwrap();
    node.kubectl(&format!(
        "create configmap modules --namespace=celgate --from-file={}",
        module.display()
    ));
    node.apply(&format!("{STORED}{}", plugin_documents("configmap://celgate/modules/guest.wasm")));
    hold_a_config_map(&node);
    let all_are_ready =
        || node.kubectl("wait celgate --all --for=condition=Ready --timeout=90s").lines().count();
    assert_eq!(all_are_ready(), 5);
    let specs = || node.kubectl("get celgate --output=jsonpath={.items[*].spec}");
    let before = specs();
    let has_new_path = || {
        node.kubectl("get validatingwebhookconfiguration/celgate --output=json")
            .contains("/validate-version")
    };
    assert!(!has_new_path());

    under_traffic(&node, || {
        node.helm(Path::new(CHART), &["--reuse-values"], "image: {tag: ''}");
        eventually("the new release leads", has_new_path);
        node.helm(Path::new(CHART), &["--reuse-values"], "podAnnotations: {rolled: 'yes'}");
    });
    assert_eq!((all_are_ready(), specs()), (5, before));
    let images = node.kubectl(
        "get pods --namespace=celgate --output=jsonpath={.items[*].spec.containers[0].image}",
    );
    assert!(images.split(' ').count() == 3 && !images.contains("released"), "{images}");
}
