//! The image's contents, the Dockerfile, and publishing a release.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::build_image;
use crate::releases::build_release;
use crate::support::registry::Registry;
use crate::support::{Finished, celgate, root, run, tool};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// With a storage of its own in `folder`.
#[track_caller]
fn buildah(folder: &Path, arguments: &str) -> Finished {
    let mut command = Command::new(tool("buildah"));
    command.arg("--root").arg(folder.join("root")).arg("--runroot").arg(folder.join("run"));
    run(command.arg("--storage-driver=vfs").args(arguments.split(' ')).current_dir(folder), "")
        .succeeded()
}

/// An image's settings, and each of its files with its mode and checksum.
fn contents(folder: &Path, image: &str) -> ([Value; 3], String) {
    let container = buildah(folder, &format!("from --quiet --pull-never {image}")).stdout;
    let config =
        buildah(folder, &format!("inspect {}", container.trim())).json()["OCIv1"]["config"].take();
    let mounted = buildah(folder, &format!("mount {}", container.trim())).stdout;
    let list = "find . -mindepth 1 -printf '%p %m %U\\n' -type f -exec cksum {} + | sort";
    let files = run(Command::new("sh").args(["-c", list]).current_dir(mounted.trim()), "")
        .succeeded()
        .stdout;
    (["User", "Env", "Entrypoint"].map(|key| config[key].clone()), files)
}

/// The first stage needs a base image, so its one command is run here in its place.
#[test]
#[ignore = "needs root"]
fn the_dockerfile_gives_the_same_image_with_no_shell() {
    let (scratch, binary) = (TempDir::new().unwrap(), celgate());
    let folder = scratch.path();
    let archive = build_image(binary.get_program().as_ref(), "celgate:1", folder);
    let (settings, files) = contents(folder, &format!("docker-archive:{}", archive.display()));
    assert_eq!(settings[0], "65532:65532");
    assert!(
        files.contains("./etc/ssl/certs/ca-certificates.crt") && files.contains("/libc.so"),
        "{files}"
    );
    assert_eq!(files.matches("bin/").count(), 2, "{files}");

    let dockerfile = fs::read_to_string(root().join("deploy/Dockerfile")).unwrap();
    let (first_stage, last_stage) = dockerfile.split_once("\nFROM scratch").unwrap();
    assert!(first_stage.ends_with("&& deploy/image-root target/release/celgate /image\n"));
    let mut fill = Command::new(root().join("deploy/image-root"));
    run(fill.arg(binary.get_program()).arg(folder.join("context/image")), "").succeeded();
    let with_stand_in =
        format!("FROM scratch AS build\nCOPY image /image\nFROM scratch{last_stage}");
    fs::write(folder.join("context/Dockerfile"), with_stand_in).unwrap();
    buildah(folder, "build --quiet --isolation=chroot --tag=built context");
    assert_eq!(contents(folder, "built"), (settings, files));
}

#[test]
#[ignore = "needs root"]
fn a_release_is_published_as_an_image_index_and_a_chart_that_names_it() {
    let scratch = TempDir::new().unwrap();
    let folder = scratch.path();
    let registry = Registry::on_loopback(folder, false);
    let repository = format!("{}/Team/celgate", registry.address);
    let dist = build_release(folder, &repository);
    fs::write(folder.join("config.json"), "{}").unwrap();
    let mut publish = Command::new(root().join("deploy/publish"));
    run(
        publish
            .arg(&dist)
            .arg(&repository)
            .env("HELM_CONFIG_HOME", folder)
            .env("DOCKER_CONFIG", folder),
        "",
    )
    .succeeded();

    let repository = repository.to_lowercase();
    let tag = folder.join(format!(
        "storage/docker/registry/v2/repositories/team/celgate/_manifests/tags/{VERSION}"
    ));
    let digest = fs::read_to_string(tag.join("current/link")).unwrap().replace("sha256:", "");
    let blob = format!("storage/docker/registry/v2/blobs/sha256/{}/{digest}/data", &digest[..2]);
    let index: Value = serde_json::from_slice(&fs::read(folder.join(blob)).unwrap()).unwrap();
    assert_eq!(index["manifests"][0]["platform"]["os"], "linux");
    buildah(folder, &format!("pull --quiet --tls-verify=false {repository}:{VERSION}"));
    let chart = format!("oci://{repository}/charts/celgate");
    let rendered = crate::support::helm(
        folder,
        &["template", "celgate", &chart, "--plain-http", "--version", VERSION],
        "",
    );
    assert!(rendered.succeeded().stdout.contains(&format!("image: \"{repository}:{VERSION}\"")));
}
