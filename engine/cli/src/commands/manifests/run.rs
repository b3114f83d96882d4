//! The decisions about all files.

use std::collections::HashSet;

use celgate::{Decision, Diagnostic, Location, Manifest, Outcome};

use crate::output::changes::overrides;
use crate::output::check::CheckSummary;
use crate::repository::File;

/// Whether the command needs a document that passed every rule. If not, it is only counted.
pub(crate) type Keeps<'a> = &'a (dyn Fn(&CheckedDocument<'_>) -> bool + Sync);

#[derive(Default)]
pub(crate) struct Run<'e> {
    pub(crate) files: Vec<File>,
    /// In the order of the input.
    pub(crate) checked: Vec<CheckedDocument<'e>>,
    /// The documents that are not among `checked`.
    pub(crate) passed: Passed,
    /// What could not be read or judged.
    pub(crate) errors: Vec<Diagnostic>,
    pub(crate) summary: CheckSummary,
}

#[derive(Default)]
pub(crate) struct Passed {
    objects: usize,
    /// How many of them matched no policy.
    pub(crate) unmatched: usize,
}

/// One file's part of a [`Run`].
#[derive(Default)]
pub(super) struct JudgedFile<'e> {
    pub(super) documents: usize,
    checked: Vec<CheckedDocument<'e>>,
    passed: Passed,
    errors: Vec<Diagnostic>,
    mutated: usize,
    non_objects: usize,
    helm_releases: usize,
    /// The file without its documents, if it was parsed only now.
    loaded: Option<File>,
}

pub(crate) struct CheckedDocument<'e> {
    pub(crate) manifest: Manifest,
    /// Its position in [`Run::files`].
    pub(crate) file: usize,
    /// Where the document starts.
    pub(crate) location: Location,
    pub(crate) decision: Decision<'e>,
    /// What the command says about the request.
    pub(crate) note: Option<String>,
    /// What the command guessed about the request. The decision lists the engine's guesses.
    pub(crate) guess: Option<&'static str>,
}

impl CheckedDocument<'_> {
    pub(crate) fn guesses(&self) -> impl Iterator<Item = &str> {
        self.guess.into_iter().chain(self.decision.assumptions().iter().map(String::as_str))
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let own = self.note.as_deref().into_iter().chain(self.guesses());
        own.map(str::to_owned).chain(overrides(&self.decision))
    }
}

impl<'e> Run<'e> {
    pub(super) fn add(&mut self, index: usize, judged: JudgedFile<'e>) {
        if let Some(loaded) = judged.loaded {
            self.files[index] = loaded;
        }
        self.checked.extend(judged.checked);
        self.errors.extend(judged.errors);
        self.passed.objects += judged.passed.objects;
        self.passed.unmatched += judged.passed.unmatched;
        self.summary.mutated += judged.mutated;
        self.summary.non_objects += judged.non_objects;
        self.summary.unrendered.helm_releases += judged.helm_releases;
    }

    pub(crate) fn object_count(&self) -> usize {
        self.checked.len() + self.passed.objects
    }

    /// What there is to say besides the results, each thing once.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let notes = self.checked.iter().flat_map(CheckedDocument::notes);
        notes.filter(|text| seen.insert(text.clone())).collect()
    }
}

impl<'e> JudgedFile<'e> {
    pub(super) fn new(
        file: &File,
        outcomes: Vec<Result<Option<CheckedDocument<'e>>, Diagnostic>>,
        keeps: Keeps<'_>,
    ) -> Self {
        let is_release = |it: &&Manifest| {
            it.kind() == "HelmRelease" && it.api_version().starts_with("helm.toolkit.fluxcd.io/")
        };
        let helm_releases = file.documents.iter().flatten().filter(is_release).count();
        let mut judged =
            JudgedFile { documents: outcomes.len(), helm_releases, ..JudgedFile::default() };
        let mut notes = HashSet::new();
        for outcome in outcomes {
            match outcome {
                Ok(Some(checked)) => {
                    let known = notes.len();
                    notes.extend(checked.notes());
                    let results = checked.decision.results();
                    if notes.len() > known
                        || results.iter().any(|it| it.outcome() != Outcome::Pass)
                        || keeps(&checked)
                    {
                        judged.checked.push(checked);
                    } else {
                        judged.passed.objects += 1;
                        judged.passed.unmatched += usize::from(results.is_empty());
                        judged.mutated += usize::from(checked.decision.patch().is_some());
                    }
                }
                Ok(None) => judged.non_objects += 1,
                Err(mut error) => {
                    error.location.iter_mut().for_each(|at| _ = file.templates.relocate(at));
                    judged.errors.push(error);
                }
            }
        }
        judged
    }

    pub(super) fn with_loaded(self, file: Option<File>) -> Self {
        JudgedFile { loaded: file.map(|file| File { documents: Vec::new(), ..file }), ..self }
    }
}
