//! Tests that need root: the chart's Pods on a real kubelet, and images under buildah.

mod images;
mod node;
mod pods;
mod upgrades;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{root, run};

/// Packs `binary` as the image `reference`, and returns the archive in `folder`.
fn build_image(binary: &Path, reference: &str, folder: &Path) -> PathBuf {
    let archive = folder.join(reference.replace(['/', ':'], "-"));
    let mut command = Command::new(root().join("deploy/build-image"));
    run(command.arg(binary).arg(reference).arg(&archive), "").succeeded();
    archive
}
