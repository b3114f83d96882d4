//! `celgate check`: reads all files, so that each can count as state, then judges each document.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use celgate::{Decision, Diagnostic, Engine, Location, Manifest, Operation, Request, State};
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use rayon::prelude::*;

use super::STACK_BYTES;
use crate::exit::{Failure, Status};
use crate::inputs::{self, PolicyArgs};
use crate::output::{Format, ObjectResults, Report, terminal};
use crate::progress::Progress;

const DEFAULT_PACK: &str = "pod-security/baseline";
const NO_OLD_OBJECT_NOTE: &str =
    "no --old was given, so each UPDATE is taken to change nothing, which some rules always allow";

#[derive(Args)]
pub(crate) struct Check {
    /// Files or folders of manifests; `-` is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the results
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    /// Show why each policy matched or did not, and the value of each sub-expression
    #[arg(long)]
    explain: bool,

    /// Judge the objects as they are written, without the API server's defaults and clean-up
    #[arg(long)]
    as_written: bool,

    /// Exit with 0 even if something is denied
    #[arg(long)]
    exit_zero: bool,

    #[command(flatten)]
    request: RequestArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Request")]
struct RequestArgs {
    /// The user who makes the request [default: celgate]
    #[arg(long = "as", value_name = "USER", value_parser = NonEmpty::new())]
    user: Option<String>,

    /// A group that the --as user belongs to
    #[arg(long = "as-group", value_name = "GROUP", value_parser = NonEmpty::new())]
    groups: Vec<String>,

    /// The namespace for objects that do not set one
    #[arg(short, long, default_value = "default", value_parser = NonEmpty::new())]
    namespace: String,

    /// CREATE, UPDATE, DELETE or CONNECT [default: CREATE]
    #[arg(long, value_name = "OPERATION")]
    operation: Option<Operation>,

    /// The previous objects; each manifest is then an UPDATE of the one with its kind and name
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,
}

struct Input {
    document: Result<Manifest, Diagnostic>,
    /// Whether the command line named the file itself, and not its folder. Such a file must hold
    /// Kubernetes objects, while a folder may hold other YAML.
    is_named: bool,
}

#[derive(Default)]
struct Run<'e> {
    /// In the order of the input.
    checked: Vec<CheckedDocument<'e>>,
    /// What could not be read or judged.
    errors: Vec<Diagnostic>,
    non_objects: usize,
}

struct CheckedDocument<'e> {
    /// Where the document starts.
    location: Location,
    decision: Decision<'e>,
    /// What the command assumed about the request. The decision lists the engine's assumptions.
    assumption: Option<String>,
}

impl Check {
    pub(crate) fn run(mut self) -> Result<Status, Failure> {
        self.policies.check_stdin(self.paths.iter().chain(&self.request.old))?;
        if !self.request.old.is_empty()
            && self.request.operation.is_some_and(|operation| operation != Operation::Update)
        {
            return Err(Diagnostic::error(
                "--old makes the operation UPDATE, so leave --operation out",
            )
            .into());
        }
        if self.policies.has_no_policies() {
            terminal::note(&format!("no policies were given, so the pack {DEFAULT_PACK} is used"));
            self.policies.packs.push(DEFAULT_PACK.to_owned());
        }
        let engine = self.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let pool = rayon::ThreadPoolBuilder::new()
            .stack_size(STACK_BYTES)
            .build()
            .map_err(io::Error::other)?;
        let run = pool.install(|| self.evaluate_all(&engine))?;
        let status = run.print(&engine, self.output)?;
        // Freeing every document one by one takes a while, and the process is about to end.
        std::mem::forget(run);
        Ok(if self.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    fn evaluate_all<'e>(&self, engine: &'e Engine) -> Result<Run<'e>, Failure> {
        let empty = || State::default().with_default_namespace(&self.request.namespace);
        let mut state = self.policies.load_state(if self.as_written {
            empty().as_written()
        } else {
            empty()
        })?;
        let mut old = empty();
        inputs::add_objects(&mut old, &self.request.old)?;

        let progress = Progress::new();
        let (documents, empty_paths) = self.read(&progress);
        for manifest in documents.iter().filter_map(|input| input.document.as_ref().ok()) {
            state.add(manifest);
        }
        progress.begin("judging", documents.len());
        let outcomes = documents.into_par_iter().map(|input| {
            let outcome = self.evaluate(engine, input, &state, &old);
            progress.step();
            outcome
        });
        let mut run = Run::default();
        for outcome in outcomes.collect::<Vec<_>>() {
            match outcome {
                Ok(Some(checked)) => run.checked.push(checked),
                Ok(None) => run.non_objects += 1,
                Err(error) => run.errors.push(error),
            }
        }
        if run.checked.is_empty() && run.errors.is_empty() {
            run.errors.push(Diagnostic::error(no_objects_message(&self.paths)));
            return Ok(run);
        }
        for path in empty_paths {
            // An empty pipe usually means that the command before it failed.
            match inputs::is_stdin(path) {
                true => run.errors.push(Diagnostic::error(no_objects_message(&[path]))),
                false => terminal::report(&[Diagnostic::warning(no_objects_message(&[path]))]),
            }
        }
        Ok(run)
    }

    /// Returns all documents, and the paths in which none was found.
    fn read(&self, progress: &Progress) -> (Vec<Input>, Vec<&PathBuf>) {
        let mut files = Vec::new();
        for path in &self.paths {
            files.extend(inputs::files_at(path).into_iter().map(|file| (path, file)));
        }
        progress.begin("reading", files.len());
        let documents = files.into_par_iter().flat_map_iter(|(path, file)| {
            let is_named = file.as_ref() == Ok(path);
            let documents = inputs::manifests_in(file);
            progress.step();
            documents.into_iter().map(move |document| (Input { document, is_named }, path))
        });
        let (documents, mut origins): (Vec<_>, Vec<_>) = documents.unzip();
        origins.dedup();
        let origins: HashSet<_> = origins.into_iter().collect();
        (documents, self.paths.iter().filter(|path| !origins.contains(path)).collect())
    }

    /// `None` for a document that is skipped, because it is not a Kubernetes object.
    fn evaluate<'e>(
        &self,
        engine: &'e Engine,
        Input { document, is_named }: Input,
        state: &State,
        old: &State,
    ) -> Result<Option<CheckedDocument<'e>>, Diagnostic> {
        let manifest = document?;
        let mut assumption = None;
        let request = if manifest.is_object() && engine.judges_objects() {
            let counterpart = old.counterpart(&manifest);
            if counterpart.is_none() && !self.request.old.is_empty() {
                assumption = Some(format!(
                    "{} '{}' is not among the --old objects, so it is judged as a CREATE",
                    manifest.kind(),
                    manifest.name()
                ));
            } else if counterpart.is_none() && self.request.operation == Some(Operation::Update) {
                assumption = Some(NO_OLD_OBJECT_NOTE.to_owned());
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
        Ok(Some(CheckedDocument { location: manifest.location(), decision, assumption }))
    }
}

fn no_objects_message(paths: &[impl AsRef<Path>]) -> String {
    let names =
        Vec::from_iter(paths.iter().map(AsRef::as_ref).map(|path| {
            if inputs::is_stdin(path) { "stdin".into() } else { path.to_string_lossy() }
        }));
    format!("no Kubernetes object was found in {}", names.join(", "))
}

impl Run<'_> {
    fn print(&self, engine: &Engine, format: Format) -> io::Result<Status> {
        let decisions = || self.checked.iter().map(|checked| &checked.decision);
        let mut seen = HashSet::new();
        let assumptions = (self.checked.iter())
            .flat_map(|checked| checked.assumption.iter().chain(checked.decision.assumptions()));
        let report = Report {
            policy_count: engine.policy_names().count(),
            objects: self.checked.len(),
            denied: decisions().filter(|decision| !decision.allowed()).count(),
            unmatched: decisions().filter(|decision| decision.results().is_empty()).count(),
            non_objects: self.non_objects,
            errors: &self.errors,
            assumptions: assumptions
                .map(String::as_str)
                .filter(|text| seen.insert(*text))
                .collect(),
            skipped: engine.skipped().collect(),
            audit: None,
        };
        report.assumptions.iter().for_each(|assumption| terminal::note(assumption));
        terminal::report(report.errors);
        let mut printer = format.printer();
        for CheckedDocument { location, decision, .. } in &self.checked {
            printer.add(&ObjectResults {
                subject: decision.subject(),
                results: decision.results(),
                explanations: decision.explanations(),
                location: Some(location),
                owned: None,
            });
        }
        printer.finish(&report).map(|()| report.status())
    }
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
