//! Finding the tests under some paths, and the policies that ought to have one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file::{TestFile, entries_of, is_data_file, unreadable};
use crate::document::{Diagnostic, Manifest, Source};
use crate::engine::KINDS;
use crate::formats::Role;

pub(super) enum Found {
    Own(TestFile),
    Kyverno(TestFile),
    Policy(Manifest),
    DecodeError(Diagnostic),
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    /// Whether each path that was visited leads to a test. Paths may overlap, and a symbolic link
    /// may lead back to a folder that is being read.
    visited: HashMap<PathBuf, bool>,
}

/// Each path must lead to a test, so that a misspelt one does not pass in silence.
pub(super) fn search(paths: &[impl AsRef<Path>]) -> Vec<Found> {
    let mut search = Search::default();
    for path in paths.iter().map(AsRef::as_ref) {
        if !search.visit(path, true) {
            let fault = Diagnostic::error(format!("no test was found in {}", path.display()));
            let help = "a test is a Test of celgate.dev/v1, or a file named kyverno-test.yaml";
            search.found.push(Found::DecodeError(fault.with_help(help.to_owned())));
        }
    }
    search.found
}

impl Search {
    /// Says whether the path leads to a test, or to a fault that may hide one.
    fn visit(&mut self, path: &Path, is_named: bool) -> bool {
        self.try_visit(path, is_named).unwrap_or_else(|error| {
            self.found.push(Found::DecodeError(unreadable(path, &error)));
            true
        })
    }

    fn try_visit(&mut self, path: &Path, is_named: bool) -> io::Result<bool> {
        let real = fs::canonicalize(path)?;
        if let Some(has_test) = self.visited.get(&real) {
            return Ok(*has_test);
        }
        self.visited.insert(real.clone(), false);
        let mut has_test = false;
        if path.is_dir() {
            for entry in entries_of(path)? {
                if entry.is_dir() || is_data_file(&entry) {
                    has_test |= self.visit(&entry, false);
                }
            }
        } else {
            has_test = self.read(path, is_named);
        }
        self.visited.insert(real, has_test);
        Ok(has_test)
    }

    /// A folder may hold any YAML, broken on purpose or a template, so only a file that is meant
    /// as a test is blamed for its faults.
    fn read(&mut self, path: &Path, is_named: bool) -> bool {
        let stem = path.file_stem().unwrap_or_default();
        let is_kyverno = stem == "kyverno-test";
        let (is_meant, documents) = match Source::read(path) {
            Ok(source) => {
                let has = |text| source.text().contains(text);
                let has_cases = source.text().starts_with("cases:") || has("\ncases:");
                let is_ours =
                    (has("kind: Test") || stem == "test") && (has("celgate.dev/") || has_cases);
                let is_meant = is_named || is_kyverno || is_ours;
                let is_of_use = is_meant || has("celgate.dev/") || has("validations");
                (is_meant, if is_of_use { source.documents_with_lists() } else { Vec::new() })
            }
            Err(fault) => (is_named || is_kyverno || stem == "test", vec![Err(fault)]),
        };
        let start = self.found.len();
        self.found.extend(documents.into_iter().filter_map(|document| match document {
            Ok(document) => classify(document, path, is_named),
            Err(fault) => is_meant.then_some(Found::DecodeError(fault)),
        }));
        if is_kyverno && self.found.len() == start {
            let fault = Diagnostic::error(format!("{} holds no test", path.display()));
            self.found.push(Found::DecodeError(fault));
        }
        self.found[start..].iter().any(|found| !matches!(found, Found::Policy(_)))
    }
}

/// A test with a slip in its `apiVersion` or `kind` still counts, so that the slip is reported.
fn classify(document: Manifest, path: &Path, is_named: bool) -> Option<Found> {
    let stem = path.file_stem().unwrap_or_default();
    let (group, kind) = (document.group(), document.kind());
    let has_cases = document.node().get("cases").is_some();
    let is_ours = group == "celgate.dev";
    if is_ours && kind == "Test" || has_cases && (is_ours || kind == "Test" || stem == "test") {
        Some(Found::Own(TestFile::new(document, path)))
    } else if stem == "kyverno-test" || is_named && (group, kind) == ("cli.kyverno.io", "Test") {
        Some(Found::Kyverno(TestFile::new(document, path)))
    } else {
        let is_policy =
            KINDS.iter().any(|known| known.role() == Role::Policy && known.name == kind);
        is_policy.then_some(Found::Policy(document))
    }
}
