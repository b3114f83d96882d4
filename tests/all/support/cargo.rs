//! Builds outside the workspace.

use std::path::Path;
use std::process::Command;

use super::root;

/// Compiled dependencies are shared with the workspace, and finished binaries are not.
pub(crate) fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let shared = std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, so inheriting this package's would rebuild their crates.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo.env("CARGO_BUILD_BUILD_DIR", root().join(shared));
    cargo.env("CARGO_TARGET_DIR", folder.join("target")).env("CARGO_INCREMENTAL", "0");
    cargo.current_dir(folder).args(arguments);
    cargo
        .args(["--config=profile.dev.debug=false", "--config=profile.dev.package.'*'.debug=false"]);
    cargo
}
