//! Plugins built from Rust source.

use std::fs;
use std::process::Command;
use std::sync::Mutex;

use super::corners::Guest;
use super::{TestDir, assert_a_cluster_enforces, assert_exit};
use crate::support::{Finished, celgate, root, run, tool};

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
    assert_a_cluster_enforces(&dir, "label-typos");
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
    let source = include_str!("guests/lib.rs");
    dir.write("corners/src/lib.rs", source);
    run_build(&mut dir.celgate("plugin build corners")).succeeded();
    let guest = Guest { dir: &dir, file: "src/lib.rs", source };
    let error = format!("at {}: there is no answer", guest.location_of("there is no answer"));
    guest.assert_works(&[
        ("error", &error),
        ("recursion", "it overflowed its stack"),
        ("file", "operation not supported"),
    ]);
}

#[test]
#[ignore = "needs a wasm32 toolchain; use tests/run"]
fn a_crate_that_brings_in_wasm_bindgen_is_named_with_the_cure() {
    let dir = TestDir::new();
    dir.run("plugin new clock").succeeded();
    let manifest = fs::read_to_string(dir.path("clock/Cargo.toml")).unwrap();
    let build_with = |chrono: &str, time: &str| {
        let dependencies = format!("[dependencies]\nchrono = {chrono}");
        dir.write("clock/Cargo.toml", manifest.replace("[dependencies]", &dependencies));
        let plugin =
            format!(r#"celgate_sdk::Plugin::new().function("now", || Ok({time}.timestamp()))"#);
        dir.write("clock/src/lib.rs", format!("celgate_sdk::export!({plugin});"));
        run_build(&mut dir.celgate("plugin build clock"))
    };
    build_with("'0.4'", "chrono::Utc::now()")
        .failed_with("it comes with chrono")
        .failed_with("for chrono set `default-features = false`");
    let cured = "{version = '0.4', default-features = false, features = ['std']}";
    build_with(cured, "chrono::DateTime::<chrono::Utc>::from(celgate_sdk::host::now())")
        .succeeded();
}
