//! `--render`: builds kustomizations and charts with the user's own programs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use celgate::{Diagnostic, Source};

use super::File;
use super::layout::CHART;

pub(super) enum Buildable {
    /// By its file.
    Kustomization(PathBuf),
    /// By its folder.
    Chart(PathBuf),
}

impl Buildable {
    pub(super) fn folder(&self) -> &Path {
        match self {
            Buildable::Kustomization(file) => file.parent().unwrap_or(file),
            Buildable::Chart(folder) => folder,
        }
    }

    pub(super) fn render(&self, namespace: &str) -> File {
        let namespace = format!("--namespace={namespace}");
        let (file, commands): (_, &[&[&str]]) = match self {
            Buildable::Kustomization(file) => {
                (file.clone(), &[&["kustomize", "build"], &["kubectl", "kustomize"]])
            }
            Buildable::Chart(folder) => {
                (folder.join(CHART), &[&["helm", "template", "--include-crds", &namespace]])
            }
        };
        match run_first_installed(commands, self.folder()) {
            Ok((command, output)) => {
                let mut built = File::of(Source::from_bytes(file.display().to_string(), output));
                built.templates.move_to(self.folder());
                File { built_by: Some(command), ..built }
            }
            Err(cause) => File::of(Err(Diagnostic::error(format!(
                "cannot render {}: {cause}",
                file.display()
            )))),
        }
    }
}

/// Gives the command line and its output.
fn run_first_installed(commands: &[&[&str]], folder: &Path) -> Result<(String, Vec<u8>), String> {
    // Without `./`, a folder could be taken for an option, a URL or a chart in a repository.
    let folder =
        if folder.starts_with(".") { folder.to_owned() } else { Path::new(".").join(folder) };
    for words in commands {
        let line = format!("{} {}", words.join(" "), folder.display());
        // Their errors quote whole documents, which may be Secrets.
        let mut command = Command::new(words[0]);
        match command
            .args(&words[1..])
            .arg(&folder)
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .output()
        {
            Ok(output) if output.status.success() => return Ok((line, output.stdout)),
            Ok(_) => return Err(format!("`{line}` failed; run it to see why")),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(format!("cannot run {}: {error}", words[0])),
        }
    }
    Err(format!("install {}", Vec::from_iter(commands.iter().map(|words| words[0])).join(" or ")))
}
