//! What a folder holds that cannot be read is an error, and never a hang or a silent pass.

#![allow(clippy::unwrap_used)]

use std::fs::File;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::Folder;

const POLICY: &str = "
apiVersion: celgate.dev/v1
kind: ValidatingPolicy
metadata: {name: no-bad}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]}
  validations: [{expression: \"object.metadata.name != 'bad'\"}]
";
const BAD: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}";
const COMMANDS: [&str; 3] = ["check -p policies objects", "lint -p policies", "test policies"];

fn folder() -> Folder {
    Folder::with(&[("policies/a.yaml", POLICY), ("objects/z/bad.yaml", BAD)])
}

#[test]
fn a_link_to_a_folder_that_is_gone_is_an_error() {
    let folder = folder();
    symlink("../moved", folder.path().join("policies/team")).unwrap();
    for command in COMMANDS {
        folder.run(command).ends(2, &["policies/team, a link to ../moved"]);
    }
}

#[test]
fn a_pipe_that_is_named_like_a_policy_is_an_error() {
    let folder = folder();
    let pipe = folder.path().join("policies/x.yaml");
    assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());
    for command in COMMANDS {
        folder.run(command).ends(2, &["policies/x.yaml: it is not a regular file"]);
    }
}

#[test]
fn an_entry_that_cannot_be_read_does_not_hide_its_siblings() {
    let folder = folder();
    // Unlike a folder without permissions, a loop of links stops root too.
    symlink("a", folder.path().join("objects/a")).unwrap();
    folder
        .run("check -p policies objects")
        .ends(2, &["cannot read objects/a", "objects/z/bad.yaml"]);
}

#[test]
fn a_huge_file_is_refused_without_being_read_whole() {
    let folder = folder();
    File::create(folder.path().join("objects/huge.yaml")).unwrap().set_len(1 << 38).unwrap();
    folder.run("check -p policies objects").ends(2, &["objects/huge.yaml", "MiB"]);
}
