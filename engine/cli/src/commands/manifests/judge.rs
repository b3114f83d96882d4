//! Turns the files into decisions.

use std::io;
use std::path::Path;

use celgate::{Decision, Diagnostic, Engine, Manifest, Operation, Request, State};
use rayon::prelude::*;

use super::run::{CheckedDocument, JudgedFile, Keeps, Run};
use super::{ManifestArgs, RequestArgs};
use crate::commands::STACK_BYTES;
use crate::exit::Failure;
use crate::inputs;
use crate::outbound::Lifetime;
use crate::output::terminal;
use crate::progress::Progress;
use crate::repository::{File, Repository, Selection, is_fundamental};

const NO_OLD_OBJECT_NOTE: &str =
    "no --old was given, so each UPDATE is taken to change nothing, which some rules always allow";

/// Puts a request to the engine.
type Decide<'a, 'e> = &'a (dyn Fn(Request, &State) -> Result<Decision<'e>, Diagnostic> + Sync);

impl ManifestArgs {
    pub(crate) fn judge_all<'e>(
        &self,
        engine: &Engine,
        selection: &Selection,
        decide: Decide<'_, 'e>,
        keeps: Keeps<'_>,
    ) -> Result<Run<'e>, Failure> {
        let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        pool.map_err(io::Error::other)?
            .install(|| self.judge_files(engine, selection, decide, keeps))
    }

    fn judge_files<'e>(
        &self,
        engine: &Engine,
        selection: &Selection,
        decide: Decide<'_, 'e>,
        keeps: Keeps<'_>,
    ) -> Result<Run<'e>, Failure> {
        let empty = || State::default().with_default_namespace(self.request.namespace());
        let state =
            self.outbound.state(Lifetime::OneRun)?.with_default_namespace(self.request.namespace());
        let mut state =
            self.policies.load_state(if self.as_written { state.as_written() } else { state })?;
        let progress = Progress::new();
        let old =
            with_old_objects(empty(), Repository::read(&self.request.old, selection, &progress))?;
        let repository = Repository::read(&self.paths, selection, &progress);
        let mut run = Run::default();
        run.summary.non_objects = repository.passed_over;
        run.summary.unrendered.kustomizations = repository.unrendered_kustomizations;
        run.summary.unrendered.charts = repository.unrendered_charts;
        let judge = |state: &State, index, file: &File, manifest| {
            self.judge((engine, decide), manifest, index, file.is_named, state, &old)
        };
        run.files = repository.files;
        let judged = loop {
            let documents = run.files.iter().flat_map(|file| file.documents.iter().flatten());
            documents.for_each(|manifest| _ = state.add_input(manifest));
            progress.begin("judging", run.files.len());
            match judge_each_file(&run.files, &state, &judge, keeps, &progress) {
                Some(judged) => break judged,
                None => {
                    run.files.par_iter_mut().for_each(File::load);
                    state.clear_inputs();
                }
            }
        };
        let mut has_documents = vec![false; self.paths.len()];
        for (index, judged) in judged.into_iter().enumerate() {
            has_documents[run.files[index].origin] |= judged.documents > 0;
            run.add(index, judged);
        }
        drop(progress);
        if run.object_count() == 0 && run.errors.is_empty() {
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

/// `None` if a verdict may depend on a file that is not in `state`.
fn judge_each_file<'e>(
    files: &[File],
    state: &State,
    judge: &(
         impl Fn(&State, usize, &File, Manifest) -> Result<Option<CheckedDocument<'e>>, Diagnostic>
         + Sync
     ),
    keeps: Keeps<'_>,
    progress: &Progress,
) -> Option<Vec<JudgedFile<'e>>> {
    let is_whole = files.iter().all(|file| file.deferred.is_none());
    let each = files.par_iter().enumerate().map(|(index, file)| {
        let loaded = file.loaded();
        let file = loaded.as_ref().unwrap_or(file);
        if loaded.is_some() && file.documents.iter().flatten().any(is_fundamental) {
            return None;
        }
        let outcomes = file.documents.par_iter().map(|it| judge(state, index, file, it.clone()?));
        let judged = JudgedFile::new(file, outcomes.collect(), keeps);
        progress.step();
        (is_whole || state.has_read_only_fundamental_kinds()).then(|| judged.with_loaded(loaded))
    });
    each.collect()
}

/// Any error fails the command, since an object that was not read would be judged as new.
fn with_old_objects(mut state: State, old: Repository) -> Result<State, Failure> {
    let mut errors = Vec::new();
    for mut file in old.files {
        file.load();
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
