//! `celgate plugin new`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Failure, failure, failure_with_help};
use crate::output::print;
use crate::output::terminal::sanitize;

const TEMPLATES: [(&str, &str); 5] = [
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("policy.yaml", include_str!("template/policy.yaml.in")),
    ("src/lib.rs", include_str!("template/lib.rs")),
    ("test.yaml", include_str!("template/test.yaml.in")),
];

/// `template/sdk` links to the SDK's files, so that they are packaged with this crate. The manifest
/// is `Cargo.toml.in` there, since `cargo package` leaves out any folder with a `Cargo.toml`.
macro_rules! sdk_files {
    ($($path:literal),*) => {
        &[
            ("celgate-sdk/Cargo.toml", include_str!("template/sdk/Cargo.toml.in")),
            $((concat!("celgate-sdk/", $path), include_str!(concat!("template/sdk/", $path)))),*
        ]
    };
}

/// The SDK is embedded, so that a new plugin needs neither a checkout nor a published SDK.
const SDK: &[(&str, &str)] = sdk_files![
    "src/error.rs",
    "src/finding.rs",
    "src/function.rs",
    "src/guest.rs",
    "src/host.rs",
    "src/lib.rs",
    "src/patch.rs",
    "src/plugin.rs",
    "src/request.rs",
    "src/settings.rs",
    "src/testing.rs",
    "src/value.rs",
    "wit/plugin.wit"
];

#[derive(Args)]
pub(crate) struct New {
    /// A new or empty folder; the plugin is named after it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl New {
    pub(super) fn run(self) -> Result<(), Failure> {
        let shown = sanitize(&self.folder.to_string_lossy()).into_owned();
        let name = plugin_name(&self.folder)?;
        if fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(failure(format!("{shown} is not empty")));
        }
        write_files(&self.folder, &name)
            .map_err(|error| failure(format!("cannot write to {shown}: {error}")))?;
        Ok(print(|out| {
            writeln!(out, "Wrote the plugin '{name}' to {shown}:")?;
            writeln!(out, "  src/lib.rs    a check and a function, with a unit test")?;
            writeln!(out, "  policy.yaml   the Plugin, and a policy that uses both")?;
            writeln!(out, "  test.yaml     the policy's tests")?;
            writeln!(out, "  celgate-sdk/  a copy of the SDK")?;
            writeln!(out, "\nNext:\n  celgate plugin build {shown}\n  celgate test {shown}")
        })?)
    }
}

/// The name must suit Cargo, Kubernetes and CEL at once.
fn plugin_name(folder: &Path) -> Result<String, Failure> {
    let folder = fs::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
    let given = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = given.to_ascii_lowercase().replace('_', "-");
    let is_valid = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        && !name.ends_with('-')
        && name.len() <= 63;
    if is_valid && !["celgate-sdk", "serde", "in", "true", "false", "null"].contains(&&*name) {
        return Ok(name);
    }
    Err(failure_with_help(
        format!("'{given}' cannot be a plugin's name"),
        "name the folder with up to 63 letters, digits and hyphens, such as label-typos",
    ))
}

fn write_files(folder: &Path, name: &str) -> io::Result<()> {
    for (file, text) in TEMPLATES.iter().chain(SDK) {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let text = text.replace("@NAME@", name).replace("@CEL_NAME@", &name.replace('-', "_"));
        fs::write(path, text)?;
    }
    Ok(())
}
