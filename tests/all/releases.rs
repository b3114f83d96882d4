//! The release's scripts, the workflows, the GitHub Action and the alert rules.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{celgate, root, run, tool};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const BAD_POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostPID: true, containers: [{name: a, image: a}]}}";

fn release(folder: &Path) -> Command {
    let mut command = Command::new(root().join("deploy/release"));
    command.current_dir(folder).env("CELGATE_BINARY", celgate().get_program());
    command
}

/// Runs `deploy/release` on the binary under test, and returns its folder.
pub(crate) fn build_release(folder: &Path, image: &str) -> PathBuf {
    run(release(folder).env("CELGATE_IMAGE", image).env("CELGATE_TAG", format!("v{VERSION}")), "")
        .succeeded();
    folder.join("dist")
}

#[test]
fn a_tag_must_be_that_of_the_version() {
    let folder = TempDir::new().unwrap();
    run(release(folder.path()).env("CELGATE_TAG", "v99.0.0"), "")
        .failed_with("the tag v99.0.0 is not that of the version");
}

#[test]
#[ignore = "needs helm"]
fn the_action_runs_the_tarball_s_binary_outside_the_checkout() {
    let scratch = TempDir::new().unwrap();
    let folder = scratch.path();
    let dist = build_release(folder, "celgate");
    assert_eq!(fs::read_dir(&dist).unwrap().count(), 6);
    // Stands in for `gh release download TAG --repo REPOSITORY --pattern PATTERN --dir FOLDER`.
    fs::write(folder.join("gh"), "#!/bin/sh\n[ \"$5\" = team/celgate ] && cp dist/$7 \"$9\"\n")
        .unwrap();
    fs::set_permissions(folder.join("gh"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(folder.join("my pod.yaml"), BAD_POD).unwrap();
    let action = |packs: &str| {
        let mut command = Command::new(root().join("scripts/github-action"));
        command
            .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()))
            .env_remove("GITHUB_PATH");
        command.env("ACTION_REPOSITORY", "team/celgate").env("ACTION_REF", format!("v{VERSION}"));
        run(
            command
                .env("RUNNER_TEMP", folder)
                .env("PATHS", "my pod.yaml\n")
                .env("PACKS", packs)
                .current_dir(folder),
            "",
        )
    };
    let denied = action("");
    assert!(
        denied.code == Some(1) && denied.stdout.contains("deny[host-namespaces]"),
        "{denied:?}"
    );
    assert!(
        action("pod-security/baseline:warn").succeeded().stdout.contains("warn[host-namespaces]")
    );

    let mut files = fs::read_dir(&dist).unwrap().map(|entry| entry.unwrap().path());
    fs::write(files.find(|path| path.to_string_lossy().ends_with(".tar.gz")).unwrap(), "changed")
        .unwrap();
    action("").failed_with("did NOT match");
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflows_and_their_scripts_pass_the_linters() {
    let actionlint = tool("actionlint");
    let shellcheck = Some(actionlint.with_file_name("shellcheck"))
        .filter(|it| it.exists())
        .unwrap_or("shellcheck".into());
    let workflows = ["ci", "release"].map(|name| format!(".github/workflows/{name}.yaml"));
    run(
        Command::new(actionlint)
            .arg("-shellcheck")
            .arg(&shellcheck)
            .args(workflows)
            .current_dir(root()),
        "",
    )
    .succeeded();
    let scripts = ["build-image", "image-root", "platform", "publish", "release"]
        .map(|name| format!("deploy/{name}"));
    run(
        Command::new(shellcheck).args(scripts).arg("scripts/github-action").current_dir(root()),
        "",
    )
    .succeeded();
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_for_its_fault_and_none_otherwise() {
    for command in ["check rules deploy/chart/files/alerts.yaml", "test rules tests/alerts.yaml"] {
        run(Command::new(tool("promtool")).args(command.split(' ')).current_dir(root()), "")
            .succeeded();
    }
}
