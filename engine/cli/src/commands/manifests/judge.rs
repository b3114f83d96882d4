//! Turns the files into decisions.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use celgate::{Decision, Diagnostic, Engine, Location, Manifest, Operation, Request, State};
use rayon::prelude::*;

use super::{ManifestArgs, RequestArgs};
use crate::commands::STACK_BYTES;
use crate::exit::Failure;
use crate::inputs;
use crate::outbound::Lifetime;
use crate::output::changes::overrides;
use crate::output::check::CheckSummary;
use crate::output::terminal;
use crate::progress::Progress;
use crate::repository::{File, Repository, Selection};

const NO_OLD_OBJECT_NOTE: &str =
    "no --old was given, so each UPDATE is taken to change nothing, which some rules always allow";

/// Puts a request to the engine.
type Decide<'a, 'e> = &'a (dyn Fn(Request, &State) -> Result<Decision<'e>, Diagnostic> + Sync);

#[derive(Default)]
pub(crate) struct Run<'e> {
    pub(crate) files: Vec<File>,
    /// In the order of the input.
    pub(crate) checked: Vec<CheckedDocument<'e>>,
    /// What could not be read or judged.
    pub(crate) errors: Vec<Diagnostic>,
    pub(crate) summary: CheckSummary,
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
}

impl Run<'_> {
    /// What there is to say besides the results, each thing once.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let notes = self.checked.iter().flat_map(|checked| {
            let own = checked.note.as_deref().into_iter().chain(checked.guesses());
            own.map(str::to_owned).chain(overrides(&checked.decision))
        });
        notes.filter(|text| seen.insert(text.clone())).collect()
    }
}

impl ManifestArgs {
    pub(crate) fn judge_all<'e>(
        &self,
        engine: &Engine,
        selection: &Selection,
        decide: Decide<'_, 'e>,
    ) -> Result<Run<'e>, Failure> {
        let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        pool.map_err(io::Error::other)?.install(|| self.judge_files(engine, selection, decide))
    }

    fn judge_files<'e>(
        &self,
        engine: &Engine,
        selection: &Selection,
        decide: Decide<'_, 'e>,
    ) -> Result<Run<'e>, Failure> {
        let empty = || State::default().with_default_namespace(self.request.namespace());
        let state =
            self.outbound.state(Lifetime::OneRun)?.with_default_namespace(self.request.namespace());
        let mut state =
            self.policies.load_state(if self.as_written { state.as_written() } else { state })?;
        let progress = Progress::new();
        let old =
            with_old_objects(empty(), Repository::read(&self.request.old, selection, &progress))?;
        let mut repository = Repository::read(&self.paths, selection, &progress);
        let mut run = Run::default();
        run.summary.non_objects = repository.passed_over;
        run.summary.unrendered.kustomizations = repository.unrendered_kustomizations;
        run.summary.unrendered.charts = repository.unrendered_charts;
        let mut has_documents = vec![false; self.paths.len()];
        let mut documents = Vec::new();
        for (index, file) in repository.files.iter_mut().enumerate() {
            has_documents[file.origin] |= !file.documents.is_empty();
            documents.extend(file.documents.drain(..).map(|document| (index, document)));
        }
        for manifest in documents.iter().filter_map(|(_, document)| document.as_ref().ok()) {
            state.add_input(manifest);
            let is_flux = manifest.api_version().starts_with("helm.toolkit.fluxcd.io/");
            run.summary.unrendered.helm_releases +=
                usize::from(is_flux && manifest.kind() == "HelmRelease");
        }
        run.files = repository.files;

        progress.begin("judging", documents.len());
        let outcomes = documents.into_par_iter().map(|(file, document)| {
            let outcome = document.and_then(|it| {
                self.judge((engine, decide), it, file, run.files[file].is_named, &state, &old)
            });
            progress.step();
            (file, outcome)
        });
        for (file, outcome) in outcomes.collect::<Vec<_>>() {
            match outcome {
                Ok(Some(checked)) => run.checked.push(checked),
                Ok(None) => run.summary.non_objects += 1,
                Err(mut error) => {
                    error
                        .location
                        .iter_mut()
                        .for_each(|at| _ = run.files[file].templates.relocate(at));
                    run.errors.push(error);
                }
            }
        }
        drop(progress);
        if run.checked.is_empty() && run.errors.is_empty() {
            let mut error = Diagnostic::error(no_objects_message(&self.paths));
            let can_render =
                repository.unrendered_kustomizations + repository.unrendered_charts > 0;
            error.help = can_render.then(|| "pass --render to build it first".to_owned());
            run.errors.push(error);
            return Ok(run);
        }
        for (path, _) in
            self.paths.iter().zip(has_documents).filter(|(_, has_documents)| !has_documents)
        {
            // An empty pipe usually means that the command before it failed.
            match inputs::is_stdin(path) {
                true => run.errors.push(Diagnostic::error(no_objects_message(&[path]))),
                false => terminal::report(&[Diagnostic::warning(no_objects_message(&[path]))]),
            }
        }
        Ok(run)
    }

    /// `None` for a document that is skipped, because it is not a Kubernetes object.
    fn judge<'e>(
        &self,
        (engine, decide): (&Engine, Decide<'_, 'e>),
        manifest: Manifest,
        file: usize,
        is_named: bool,
        state: &State,
        old: &State,
    ) -> Result<Option<CheckedDocument<'e>>, Diagnostic> {
        let (mut note, mut guess) = (None, None);
        let request = if manifest.is_object() && engine.judges_objects() {
            let counterpart = old.counterpart(&manifest);
            if counterpart.is_none() && !self.request.old.is_empty() {
                note = Some(format!(
                    "{} '{}' is not among the --old objects, so it is judged as a CREATE",
                    manifest.kind(),
                    manifest.name()
                ));
            } else if counterpart.is_none() && self.request.operation == Some(Operation::Update) {
                guess = Some(NO_OLD_OBJECT_NOTE);
            }
            self.request.build(&manifest, counterpart)
        } else if let Some(error) = manifest.incomplete().filter(|_| engine.judges_objects()) {
            return Err(error);
        } else if engine.judges_payloads() {
            Request::payload(&manifest)
        } else if is_named && manifest.kind().is_empty() {
            return manifest.require_object().map(|()| None);
        } else {
            return Ok(None);
        };
        let decision = decide(request, state)?;
        // The note matters only if some policy matches the creation, or would have matched the update.
        let matches_update = || {
            let update = self.request.build(&manifest, Some(&manifest));
            decide(update, state).is_ok_and(|decision| !decision.results().is_empty())
        };
        let note = note.filter(|_| !decision.results().is_empty() || matches_update());
        let guess = guess.filter(|_| !decision.results().is_empty());
        Ok(Some(CheckedDocument {
            location: manifest.location(),
            manifest,
            file,
            decision,
            note,
            guess,
        }))
    }
}

/// Any error fails the command, since an object that was not read would be judged as new.
fn with_old_objects(mut state: State, old: Repository) -> Result<State, Failure> {
    let mut errors = Vec::new();
    for file in old.files {
        for document in file.documents {
            match document {
                Ok(manifest) if state.add_input(&manifest) => {}
                Ok(manifest) if file.is_named => errors.extend(manifest.require_object().err()),
                Ok(manifest) => errors.extend(manifest.incomplete()),
                Err(error) => errors.push(error),
            }
        }
    }
    if errors.is_empty() { Ok(state) } else { Err(Failure(errors)) }
}

fn no_objects_message(paths: &[impl AsRef<Path>]) -> String {
    let names =
        Vec::from_iter(paths.iter().map(AsRef::as_ref).map(|path| {
            if inputs::is_stdin(path) { "stdin".into() } else { path.to_string_lossy() }
        }));
    format!("no Kubernetes object was found in {}", names.join(", "))
}

impl RequestArgs {
    fn build(&self, manifest: &Manifest, old: Option<&Manifest>) -> Request {
        let request = match (old, self.operation) {
            (Some(old), _) => Request::new(manifest).replacing(old),
            (None, Some(operation)) if self.old.is_empty() => {
                Request::new(manifest).operation(operation)
            }
            (None, _) => Request::new(manifest),
        };
        self.groups.iter().fold(self.user.iter().fold(request, Request::user), Request::group)
    }
}
