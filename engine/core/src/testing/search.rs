//! Finds the tests under some paths, and the policies there, which count towards coverage.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file::{TestFile, entries_of, is_data_file};
use super::gatekeeper;
use crate::document::{Diagnostic, Manifest, Source, require_regular, unreadable};
use crate::engine::KINDS;
use crate::formats::Role;
use crate::formats::gatekeeper::TEMPLATE;

pub(super) enum Found {
    Native(TestFile),
    Kyverno(TestFile),
    Gatekeeper(TestFile),
    Policy(Manifest),
    Error(Diagnostic),
}

/// How the search came to a path.
#[derive(Clone, Copy, PartialEq)]
enum PathOrigin {
    /// The caller named it.
    Argument,
    FolderEntry,
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    /// Whether each path that was visited leads to a test. Paths may overlap, and a symbolic link
    /// may lead back to a folder that is being read.
    visited: HashMap<PathBuf, bool>,
}

/// A path with no test under it is an error, so that a misspelt path does not pass silently.
pub(super) fn search(paths: &[impl AsRef<Path>]) -> Vec<Found> {
    let mut search = Search::default();
    for path in paths.iter().map(AsRef::as_ref) {
        if !search.visit(path, PathOrigin::Argument) {
            let error = Diagnostic::error(format!("no test was found in {}", path.display()));
            let help = "a test is a Test of celgate.dev/v1, a Suite of test.gatekeeper.sh, or a file named kyverno-test.yaml";
            search.found.push(Found::Error(error.with_help(help.to_owned())));
        }
    }
    search.found
}

impl Search {
    /// Returns whether the path leads to a test, or to an error that may hide a test.
    fn visit(&mut self, path: &Path, origin: PathOrigin) -> bool {
        self.try_visit(path, origin).unwrap_or_else(|error| {
            self.found.push(Found::Error(unreadable(path, &error)));
            true
        })
    }

    fn try_visit(&mut self, path: &Path, origin: PathOrigin) -> io::Result<bool> {
        let canonical = fs::canonicalize(path)?;
        if let Some(has_test) = self.visited.get(&canonical) {
            return Ok(*has_test);
        }
        self.visited.insert(canonical.clone(), false);
        let mut has_test = false;
        if path.is_dir() {
            for entry in entries_of(path)? {
                // A link that leads nowhere may stand for a folder of tests.
                if entry.is_dir() || is_data_file(&entry) || !entry.exists() {
                    has_test |= self.visit(&entry, PathOrigin::FolderEntry);
                }
            }
        } else {
            if origin == PathOrigin::FolderEntry {
                require_regular(&fs::metadata(path)?)?;
            }
            has_test = self.read(path, origin);
        }
        self.visited.insert(canonical, has_test);
        Ok(has_test)
    }

    /// Reads a file, and returns whether it holds a test or an error. A folder may hold templates
    /// and YAML that is broken on purpose, so errors are reported only for a file that looks like a
    /// test.
    fn read(&mut self, path: &Path, origin: PathOrigin) -> bool {
        let stem = path.file_stem().unwrap_or_default();
        let is_named = origin == PathOrigin::Argument;
        let is_kyverno = stem == "kyverno-test";
        let (looks_like_test, documents) = match Source::read(path) {
            Ok(source) => {
                let has = |text| source.text().contains(text);
                let has_cases = source.text().starts_with("cases:") || has("\ncases:");
                let is_native =
                    (has("kind: Test") || stem == "test") && (has("celgate.dev/") || has_cases);
                let is_suite = has(gatekeeper::GROUP) || stem == "suite" && has("kind: Suite");
                let looks_like_test = is_named || is_kyverno || is_native || is_suite;
                let marks = ["celgate.dev/", "validations", "validate", TEMPLATE.name];
                let is_relevant = looks_like_test || marks.into_iter().any(has);
                (
                    looks_like_test,
                    if is_relevant { source.documents_with_lists() } else { Vec::new() },
                )
            }
            Err(error) => {
                (is_named || is_kyverno || stem == "test" || stem == "suite", vec![Err(error)])
            }
        };
        let start = self.found.len();
        self.found.extend(documents.into_iter().filter_map(|document| match document {
            Ok(document) => classify(document, path, origin),
            Err(error) => looks_like_test.then_some(Found::Error(error)),
        }));
        if is_kyverno && self.found.len() == start {
            let error = Diagnostic::error(format!("{} holds no test", path.display()));
            self.found.push(Found::Error(error));
        }
        self.found[start..].iter().any(|found| !matches!(found, Found::Policy(_)))
    }
}

/// A test with a typo in its `apiVersion` or `kind` still counts as a test, so that the typo is
/// reported.
fn classify(document: Manifest, path: &Path, origin: PathOrigin) -> Option<Found> {
    let stem = path.file_stem().unwrap_or_default();
    let group = document.group();
    let kind = document.kind();
    let has_cases = document.node().get("cases").is_some();
    let is_named = origin == PathOrigin::Argument;
    let is_native = group == "celgate.dev";
    if is_native && kind == "Test" || has_cases && (is_native || kind == "Test" || stem == "test") {
        Some(Found::Native(TestFile::new(document, path)))
    } else if stem == "kyverno-test" || is_named && (group, kind) == ("cli.kyverno.io", "Test") {
        Some(Found::Kyverno(TestFile::new(document, path)))
    } else if group == gatekeeper::GROUP || kind == "Suite" && group.contains("gatekeeper") {
        Some(Found::Gatekeeper(TestFile::new(document, path)))
    } else {
        let is_policy = TEMPLATE.is(group, kind)
            || KINDS.iter().any(|known| known.role() == Role::Policy && known.is(group, kind));
        is_policy.then_some(Found::Policy(document))
    }
}
