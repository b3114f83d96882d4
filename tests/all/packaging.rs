//! What users install: the binary from git or from the packaged crates, and the library alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Finished, cargo, root, run};

fn succeed(command: &mut Command) -> Finished {
    run(command, "").succeeded()
}

/// The workspace's crates that are meant for publishing.
fn published_crates() -> Vec<String> {
    let metadata = succeed(&mut cargo(root(), &["metadata", "--no-deps", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&metadata.stdout).unwrap();
    // `publish = false` becomes an empty list of registries.
    let packages = metadata["packages"].as_array().unwrap().iter();
    let published = packages.filter(|package| package["publish"].is_null());
    published.map(|package| package["name"].as_str().unwrap().to_owned()).collect()
}

/// A new repository with the checkout's files as they are now, committed or not.
fn snapshot(scratch: &Path) -> PathBuf {
    let repository = scratch.join("repository");
    fs::create_dir(&repository).unwrap();
    let script = r#"git -C "$0" ls-files -z --cached --others --exclude-standard |
        tar -C "$0" --null --ignore-failed-read -T - -cf - | tar -xmf - && git init -q && git add -A &&
        git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false commit -qm all"#;
    succeed(Command::new("sh").current_dir(&repository).args(["-c", script]).arg(root()));
    repository
}

/// Installs the binary into a new folder, and deletes the sources that it was built from.
fn install(scratch: TempDir, arguments: &[&str]) -> TempDir {
    // Installs share a build folder, so one could copy out the other's binary.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    let home = TempDir::new().unwrap();
    let mut cargo = cargo(scratch.path(), &["install", "--locked", "--debug"]);
    // Cargo takes a git checkout for unchanged, and would reuse an earlier run's crates. A wrapper's
    // path is part of their hash, so this one, which does nothing, has them built again.
    let wrapper = scratch.path().join("env");
    std::os::unix::fs::symlink("/usr/bin/env", &wrapper).unwrap();
    cargo.env("RUSTC_WORKSPACE_WRAPPER", wrapper);
    // A packaged crate has no profiles, and without the workspace's it would compile Cranelift again.
    let manifest = fs::read_to_string(root().join("Cargo.toml")).unwrap();
    let profiles = scratch.path().join("profiles.toml");
    fs::write(&profiles, &manifest[manifest.find("[profile.").unwrap()..]).unwrap();
    cargo.arg("--config").arg(profiles).arg("--config=profile.dev.debug=false");
    succeed(cargo.arg("--root").arg(home.path()).args(arguments));
    home
}

fn assert_works(home: &Path) {
    let celgate = |arguments: &str, stdin: &str| {
        let mut command = Command::new(home.join("bin/celgate"));
        run(command.current_dir(home).args(arguments.split(' ')), stdin)
    };
    let container = json!({"name": "a", "image": "a:1", "securityContext": {"privileged": true}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [container]}});
    let denied = celgate("check -", &pod.to_string());
    assert!(denied.code == Some(1) && denied.stdout.contains("deny[privileged]"), "{denied:?}");
    celgate("check -", &pod.to_string().replace("true", "false")).succeeded();

    let every_pack = |program: &Path| {
        let mut command = Command::new(program);
        run(command.args(["check", "--pack", "none", "-"]), "").failed_with("pod-security").stderr
    };
    let built_here = crate::support::celgate();
    assert_eq!(
        every_pack(&home.join("bin/celgate")),
        every_pack(built_here.get_program().as_ref())
    );

    celgate("plugin new fresh", "").succeeded();
    for file in ["Cargo.toml", "src/lib.rs", "wit/plugin.wit"] {
        let [copy, original] = [home.join("fresh/celgate-sdk"), root().join("sdk")];
        assert_eq!(fs::read(copy.join(file)).unwrap(), fs::read(original.join(file)).unwrap());
    }
}

#[test]
#[ignore = "builds the binary again; use tests/run"]
fn cargo_installs_it_from_a_git_url() {
    let scratch = TempDir::new().unwrap();
    let url = format!("file://{}", snapshot(scratch.path()).display());
    assert_works(install(scratch, &["--git", &url, "celgate-cli"]).path());
}

#[test]
#[ignore = "builds the binary again; use tests/run"]
fn cargo_installs_it_from_the_packaged_crates() {
    let scratch = TempDir::new().unwrap();
    let repository = snapshot(scratch.path());
    let version = env!("CARGO_PKG_VERSION");
    let names = published_crates();
    let mut package = cargo(&repository, &["package", "--locked", "--no-verify"]);
    package.env_remove("CARGO_BUILD_BUILD_DIR");
    succeed(package.args(names.iter().map(|name| format!("--package={name}"))));
    for name in &names {
        let archive = repository.join(format!("target/package/{name}-{version}.crate"));
        succeed(Command::new("tar").current_dir(&scratch).arg("-xzf").arg(archive));
    }
    fs::remove_dir_all(repository).unwrap();

    let libraries = names.iter().filter(|name| *name != "celgate-cli");
    let patches = Vec::from_iter(
        libraries.map(|name| format!("--config=patch.crates-io.{name}.path='{name}-{version}'")),
    );
    let path = format!("--path=celgate-cli-{version}");
    let arguments = Vec::from_iter(patches.iter().chain([&path]).map(String::as_str));
    assert_works(install(scratch, &arguments).path());
}

#[test]
#[ignore = "builds the library again; use tests/run"]
fn the_library_alone_builds_without_tokio_kube_or_wasmtime() {
    const MAIN: &str = r#"fn main() {
        let engine = celgate::Engine::builder().pack("pod-security/baseline").build().unwrap();
        let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostPID: true, containers: []}}";
        let decision = engine.check(&pod.parse().unwrap(), &Default::default()).unwrap();
        print!("allowed: {}", decision.allowed());
    }"#;
    let scratch = TempDir::new().unwrap();
    let project = scratch.path();
    let library = root().join("engine/core");
    let package = "[package]\nname = 'user'\nedition = '2024'\n[workspace]";
    let manifest = format!("{package}\n[dependencies]\ncelgate = {{path = {library:?}}}");
    fs::create_dir(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("src/main.rs"), MAIN).unwrap();
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    assert_eq!(succeed(&mut cargo(project, &["run"])).stdout, "allowed: false");
    let lock = fs::read_to_string(project.join("Cargo.lock")).unwrap();
    for name in ["tokio", "kube", "k8s-openapi", "wasmtime", "hyper"] {
        assert!(!lock.contains(&format!("name = \"{name}")), "it depends on {name}");
    }
}

/// Whether `package`, with only these features, depends on the crate `name`.
fn depends_on(package: &str, features: &str, name: &str) -> bool {
    let mut tree = cargo(root(), &["tree", "--locked", "--package", package]);
    tree.args(["--edges=no-dev", "--prefix=none", "--no-default-features", "--features", features]);
    // This setting would add the features that other members of the workspace ask for.
    tree.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
    succeed(&mut tree).stdout.lines().any(|line| line.split(' ').next() == Some(name))
}

#[test]
fn the_plugin_runtime_has_networking_only_with_its_feature() {
    for name in ["hyper", "rustls", "tokio"] {
        assert!(!depends_on("celgate-wasm", "", name), "{name}");
        assert!(depends_on("celgate-wasm", "registry", name), "{name}");
    }
}

#[test]
fn the_command_needs_kube_and_wasmtime_only_for_their_features() {
    for (features, kube, wasmtime) in
        [("", false, false), ("cluster", true, false), ("plugins", false, true)]
    {
        assert_eq!(depends_on("celgate-cli", features, "kube"), kube, "features: {features}");
        assert_eq!(
            depends_on("celgate-cli", features, "wasmtime"),
            wasmtime,
            "features: {features}"
        );
    }
}
