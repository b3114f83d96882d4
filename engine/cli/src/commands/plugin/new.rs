//! `celgate plugin new`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::files::files;
use super::language::{COMPONENTIZE_PY_VERSION, JCO_VERSION, Language};
use super::{Failure, build, failure, failure_with_help};
use crate::output::print;
use crate::output::terminal::sanitize;

#[derive(Args)]
pub(crate) struct New {
    /// A new or empty folder; the plugin is named after it
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The language to write it in
    #[arg(long, value_enum, default_value_t)]
    lang: Language,
}

impl New {
    pub(super) fn run(self) -> Result<(), Failure> {
        let shown = sanitize(&self.folder.to_string_lossy()).into_owned();
        let name = plugin_name(&self.folder)?;
        if fs::read_dir(&self.folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(failure(format!("{shown} is not empty")));
        }
        write_files(&self.folder, &name, self.lang)
            .map_err(|error| failure(format!("cannot write to {shown}: {error}")))?;
        let (source, sdk) = match self.lang {
            Language::Rust => ("src/lib.rs", "celgate-sdk/"),
            Language::Go => ("main.go", "celgate-sdk/"),
            Language::Js => ("plugin.js", "celgate-sdk/"),
            Language::Python => ("plugin.py", "celgate_sdk/"),
        };
        let unit_tests = self.lang.unit_test_command();
        Ok(print(|out| {
            writeln!(out, "Wrote the plugin '{name}' to {shown}:")?;
            writeln!(
                out,
                "  {source:<14}a check and a function; `{unit_tests}` runs its unit test"
            )?;
            writeln!(out, "  policy.yaml   the Plugin, and a policy that uses both")?;
            writeln!(out, "  test.yaml     the policy's tests")?;
            writeln!(out, "  {sdk:<14}a copy of the SDK\n\nNext:")?;
            if let Some(command) = build::install_command(self.lang, &self.folder) {
                writeln!(out, "  {}", sanitize(&command))?;
            }
            writeln!(out, "  celgate plugin build {shown}\n  celgate test {shown}")
        })?)
    }
}

/// The name must suit each toolchain, Kubernetes and CEL at once.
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

fn write_files(folder: &Path, name: &str, language: Language) -> io::Result<()> {
    for (file, text) in files(language) {
        let path = folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let text = text
            .replace("@NAME@", name)
            .replace("@CEL_NAME@", &name.replace('-', "_"))
            .replace("@JCO_VERSION@", JCO_VERSION)
            .replace("@COMPONENTIZE_PY_VERSION@", COMPONENTIZE_PY_VERSION);
        fs::write(path, text)?;
    }
    Ok(())
}
