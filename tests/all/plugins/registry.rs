//! Pushing to and pulling from a real registry on loopback.

use std::fs;

use serde_json::json;

use super::{TestDir, assert_exit, pod, shop_policy};
use crate::support::Finished;
use crate::support::registry::{LOGIN, Registry};

const WRONG_LOGIN: &str = "YXV0aG9yOndyb25n";
const FINDING: &str = "there is no shop";

impl Registry {
    fn start(dir: &TestDir, needs_login: bool) -> Registry {
        Registry::on_loopback(&dir.path(""), needs_login)
    }

    fn push(&self, dir: &TestDir, file: &str) -> Finished {
        dir.run(&format!("plugin push {file} {}/team/shop:v1", self.address))
    }

    fn log_in(&self, dir: &TestDir, login: &str) {
        dir.write(
            "docker/config.json",
            json!({"auths": {&self.address: {"auth": login}}}).to_string(),
        );
    }
}

fn check(dir: &TestDir, plugin: serde_json::Value) -> Finished {
    dir.write("pod.yaml", pod("web", json!({})));
    dir.write("policy.yaml", shop_policy(plugin));
    dir.run("check -p policy.yaml pod.yaml")
}

#[track_caller]
fn assert_not_loaded(finished: &Finished, reason: &str) {
    let output = format!("{}{}", finished.stdout, finished.stderr);
    assert!(
        finished.code != Some(0) && output.contains(reason) && !output.contains(FINDING),
        "{output}"
    );
}

#[test]
#[ignore = "needs docker-registry; use tests/run"]
fn a_pushed_plugin_is_pulled_once_and_then_comes_from_the_cache() {
    let dir = TestDir::new().with_frozen_guest();
    let registry = Registry::start(&dir, false);
    let source = registry.push(&dir, "v1.wasm").succeeded().stdout.trim().to_owned();
    assert!(source.starts_with(&format!("oci://{}/team/shop:v1@sha256:", registry.address)));
    assert_exit(&check(&dir, json!({"source": source})), 1, FINDING);

    for entry in fs::read_dir(dir.path("cache/plugins")).unwrap() {
        fs::write(entry.unwrap().path(), [7; 500]).unwrap();
    }
    assert_exit(&check(&dir, json!({"source": source})), 1, FINDING);

    fs::remove_dir_all(dir.path("storage")).unwrap();
    assert_exit(&check(&dir, json!({"source": source})), 1, FINDING);
    fs::remove_dir_all(dir.path("cache")).unwrap();
    assert_not_loaded(&check(&dir, json!({"source": source})), "cannot pull");
}

#[test]
#[ignore = "needs docker-registry; use tests/run"]
fn a_remote_plugin_must_match_its_pin() {
    let dir = TestDir::new().with_frozen_guest();
    let registry = Registry::start(&dir, false);
    let by_digest = registry.push(&dir, "v1.wasm").succeeded().stdout.trim().to_owned();
    let by_tag = by_digest.split('@').next().unwrap();
    let listing = dir.run(&format!("plugin inspect {by_tag}")).succeeded().stdout;
    let sha256 = listing.split_whitespace().nth(1).unwrap();

    assert_not_loaded(&check(&dir, json!({"source": by_tag})), "pinned");
    for source in [by_tag, &by_digest] {
        let wrong = check(&dir, json!({"source": source, "sha256": "ab".repeat(32)}));
        assert_not_loaded(&wrong, &format!("the module's sha256 is {sha256}"));
    }
    assert_exit(&check(&dir, json!({"source": by_tag, "sha256": sha256})), 1, FINDING);

    // The registry's disk now holds other bytes under each digest in turn.
    for digest in [sha256, by_digest.rsplit(':').next().unwrap()] {
        let blob = dir.path(&format!(
            "storage/docker/registry/v2/blobs/sha256/{}/{digest}/data",
            &digest[..2]
        ));
        let original = fs::read(&blob).unwrap();
        let mut changed = original.clone();
        let letter =
            original.windows(4).position(|word| word == b"shop" || word == b"wasm").unwrap();
        changed[letter] = b'x';
        fs::write(&blob, changed).unwrap();
        assert_not_loaded(&check(&dir, json!({"source": by_digest})), "Invalid digest");
        fs::write(&blob, original).unwrap();
    }
}

#[test]
#[ignore = "needs docker-registry; use tests/run"]
fn dockers_credentials_are_used() {
    let dir = TestDir::new().with_frozen_guest();
    let registry = Registry::start(&dir, true);
    registry.push(&dir, "v1.wasm").failed_with("the registry wants credentials: run `docker login");
    registry.log_in(&dir, LOGIN);
    registry.push(&dir, "passwords").failed_with("it is not a WebAssembly module");
    let plugin = json!({"source": registry.push(&dir, "v1.wasm").succeeded().stdout.trim()});

    registry.log_in(&dir, WRONG_LOGIN);
    assert_not_loaded(&check(&dir, plugin.clone()), "refused Docker's stored credentials");
    registry.log_in(&dir, LOGIN);
    assert_exit(&check(&dir, plugin), 1, FINDING);
}

#[test]
#[ignore = "needs a registry; use tests/run"]
fn push_prints_a_document_that_keeps_the_lookups_and_loads() {
    let dir = TestDir::new().with_frozen_guest();
    let registry = Registry::start(&dir, false);
    let bare = registry.push(&dir, "--document v1.wasm").succeeded().stdout;
    assert!(bare.contains("name: shop") && bare.contains("/team/shop:v1@sha256:"), "{bare}");

    let documents = shop_policy(json!({"source": "./v1.wasm"}));
    dir.write("policy.yaml", &documents);
    let plugin = registry.push(&dir, "--document v1.wasm").succeeded().stdout;
    fs::remove_file(dir.path("v1.wasm")).unwrap();
    dir.write("policy.yaml", format!("{plugin}---\n{}", documents.lines().last().unwrap()));
    dir.write("pod.yaml", pod("web", json!({})));
    assert_exit(&dir.run("check -p policy.yaml pod.yaml"), 1, FINDING);
}
