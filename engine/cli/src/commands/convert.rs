//! `celgate convert`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use celgate::internal::{ConvertedPolicies, ConvertedPolicy, convert};
use celgate::{Diagnostic, Severity};
use clap::Args;

use crate::exit::{Failure, Status};
use crate::inputs::{files_at, manifests_in};
use crate::output::{pluralize, print, terminal};

#[derive(Args)]
pub(crate) struct Convert {
    /// Files or folders of Kyverno's ClusterPolicies, Gatekeeper's documents or Kubewarden's, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Write a folder for each policy here, with the tests that are beside it converted too
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Convert {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let (mut documents, mut errors) = (Vec::new(), Vec::new());
        for document in self.paths.iter().flat_map(|path| files_at(path)).flat_map(manifests_in) {
            document.map_or_else(|error| errors.push(error), |manifest| documents.push(manifest));
        }
        let ConvertedPolicies { policies, diagnostics } = convert(&documents);
        errors.extend(diagnostics);
        let mut diagnostics = errors;
        let has_errors = |all: &[Diagnostic]| all.iter().any(|it| it.severity == Severity::Error);
        if policies.is_empty() && !has_errors(&diagnostics) {
            diagnostics.push(Diagnostic::error(
                "no ClusterPolicy, Policy, constraint, mutator or Kubewarden policy was found",
            ));
        }
        let tests = match &self.out {
            Some(folder) => Some((folder, write_folders(folder, &policies, &mut diagnostics)?)),
            None => {
                let texts = policies.iter().flat_map(|it| [&it.policies, &it.exceptions]);
                let texts = Vec::from_iter(texts.map(String::as_str).filter(|it| !it.is_empty()));
                print(|out| out.write_all(texts.join("---\n").as_bytes()))?;
                None
            }
        };
        terminal::report(&diagnostics);
        if let Some((folder, tests)) = tests {
            let count = pluralize(policies.len(), "folder", "folders");
            terminal::note(&format!("wrote {count} in {}, {tests} with a test", folder.display()));
        }
        Ok(if has_errors(&diagnostics) { Status::Incomplete } else { Status::Clean })
    }
}

/// Gives the number of tests. People edit the output, so this writes nothing if a file would change.
fn write_folders(
    root: &Path,
    policies: &[ConvertedPolicy],
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<usize, Failure> {
    let mut files = Vec::new();
    for policy in policies {
        let test = policy.test(diagnostics).unwrap_or_default();
        let own = [
            ("policy.yaml", policy.policies.clone()),
            ("exceptions.yaml", policy.exceptions.clone()),
            ("test.yaml", test),
        ];
        files.extend(
            own.into_iter()
                .filter(|it| !it.1.is_empty())
                .map(|(name, text)| (root.join(&policy.name).join(name), text)),
        );
    }
    let differing = files.iter().filter(|(path, text)| {
        path.exists() && fs::read(path).ok().as_deref() != Some(text.as_bytes())
    });
    let refusals = Vec::from_iter(differing.map(|(path, _)| {
        Diagnostic::error(format!(
            "{} is there already, with other content; remove it first",
            path.display()
        ))
    }));
    if !refusals.is_empty() {
        return Err(Failure(refusals));
    }
    for (path, text) in &files {
        let written =
            fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| fs::write(path, text));
        written.map_err(|error| {
            Diagnostic::error(format!("cannot write {}: {error}", path.display()))
        })?;
    }
    Ok(files.iter().filter(|(path, _)| path.ends_with("test.yaml")).count())
}
