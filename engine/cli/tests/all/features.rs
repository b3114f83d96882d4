//! A build without a Cargo feature names the feature when asked for it.
//!
//! `cargo test -p celgate-cli --no-default-features` runs these tests.

#![cfg(not(all(
    feature = "cluster",
    feature = "plugins",
    feature = "rego",
    feature = "signatures"
)))]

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

#[test]
#[cfg(not(feature = "rego"))]
fn rego_names_its_feature() {
    let template = "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: t}, \
        spec: {crd: {spec: {names: {kind: T}}}, targets: [{target: admission.k8s.gatekeeper.sh, rego: package t}]}}";
    let expected = ["built without a Rego interpreter", "--features rego"];
    Folder::with(&[("t.yaml", template)]).run("check -p t.yaml t.yaml").ends(2, &expected);
}

#[test]
#[cfg(not(feature = "signatures"))]
fn registries_name_their_feature() {
    let expected = ["needs the Cargo feature `signatures`", "--features signatures"];
    Folder::with(&[]).run("eval true --allow-host registry.example").ends(2, &expected);
}
