//! A build without a Cargo feature names the feature when asked for it.
//!
//! `cargo test -p celgate-cli --no-default-features` runs these tests.

#![cfg(not(all(feature = "cluster", feature = "plugins")))]

use crate::support::Folder;

#[test]
#[cfg(not(feature = "cluster"))]
fn cluster_mode_names_its_feature() {
    for command in [
        "audit",
        "audit --help",
        "audit --pack pod-security/baseline -n shop",
        "locks --ops-listen 127.0.0.1:0",
        "serve --cluster --listen 127.0.0.1:0 --pack pod-security/baseline --namespace celgate",
    ] {
        let expected = ["needs the Cargo feature `cluster`", "--features cluster"];
        Folder::with(&[]).run(command).ends(2, &expected);
    }
}

#[test]
#[cfg(not(feature = "plugins"))]
fn plugins_name_their_feature() {
    let plugin =
        "{apiVersion: celgate.dev/v1, kind: Plugin, metadata: {name: a}, spec: {source: ./a.wasm}}";
    let folder =
        Folder::with(&[("plugin.yaml", plugin), ("pod.yaml", &crate::check::pod("a", false))]);
    folder.run("plugin new a").ends(2, &["needs the Cargo feature `plugins`"]);
    let expected = ["built without a plugin runtime", "--features plugins"];
    folder.run("check -p plugin.yaml pod.yaml").ends(2, &expected);
}
