//! Turns the files of a `check` into decisions.

use std::path::Path;

use celgate::{Diagnostic, Engine, Manifest, Operation, Request, State};
use rayon::prelude::*;

use super::run::{CheckedDocument, Run};
use super::{Check, RequestArgs};
use crate::exit::Failure;
use crate::inputs;
use crate::output::terminal;
use crate::progress::Progress;
use crate::repository::{Repository, Selection};

const NO_OLD_OBJECT_NOTE: &str =
    "no --old was given, so each UPDATE is taken to change nothing, which some rules always allow";

impl Check {
    pub(super) fn judge_all<'e>(
        &self,
        engine: &'e Engine,
        selection: &Selection,
    ) -> Result<Run<'e>, Failure> {
        let empty = || State::default().with_default_namespace(self.request.namespace());
        let mut state = self.policies.load_state(if self.as_written {
            empty().as_written()
        } else {
            empty()
        })?;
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
                self.judge(engine, it, file, run.files[file].is_named, &state, &old)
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
        engine: &'e Engine,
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
        let decision =
            engine.judge(&if self.explain { request.explained() } else { request }, state)?;
        // The note matters only if some policy matches the creation, or would have matched the update.
        let matches_update = || {
            let update = self.request.build(&manifest, Some(&manifest));
            engine.judge(&update, state).is_ok_and(|decision| !decision.results().is_empty())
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
