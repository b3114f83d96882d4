//! `celgate check`: reads all files, so that each can count as state, then judges each document.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use celgate::{Decision, Diagnostic, Engine, Location, Manifest, Operation, Request, State};
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;
use rayon::prelude::*;

use super::{Failure, Status};
use crate::inputs::{self, PolicyArgs};
use crate::output::{Format, Judged, Report, terminal};
use crate::progress::Progress;

const DEFAULT_PACK: &str = "pod-security/baseline";
const UNCHANGED: &str =
    "no --old was given, so each UPDATE is taken to change nothing, which some rules always allow";
/// Room for documents that nest as deep as they may.
const STACK_BYTES: usize = 16 << 20;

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

    /// A group of that user's
    #[arg(long = "as-group", value_name = "GROUP", value_parser = NonEmpty::new())]
    groups: Vec<String>,

    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default", value_parser = NonEmpty::new())]
    namespace: String,

    /// CREATE, UPDATE, DELETE or CONNECT [default: CREATE]
    #[arg(long, value_name = "OPERATION")]
    operation: Option<Operation>,

    /// The objects as they were, which makes each manifest an UPDATE of its namesake there
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,
}

/// A document, and whether its file was named rather than found in a folder.
type Input = (Result<Manifest, Diagnostic>, bool);

#[derive(Default)]
struct Run<'e> {
    /// In the order of the input.
    checked: Vec<Checked<'e>>,
    /// What could not be read or judged.
    faults: Vec<Diagnostic>,
    passed_over: usize,
}

struct Checked<'e> {
    /// Where the document starts.
    location: Location,
    decision: Decision<'e>,
    /// Beyond those of the decision.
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
        if self.policies.names_no_policy() {
            terminal::note(&format!("no policies were given, so the pack {DEFAULT_PACK} is used"));
            self.policies.packs.push(DEFAULT_PACK.to_owned());
        }
        let engine = self.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let pool = rayon::ThreadPoolBuilder::new()
            .stack_size(STACK_BYTES)
            .build()
            .map_err(io::Error::other)?;
        let run = pool.install(|| self.judge_all(&engine))?;
        let status = run.print(&engine, self.output)?;
        // Freeing every document one by one takes a while, and the process is about to end.
        std::mem::forget(run);
        Ok(if self.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    fn judge_all<'e>(&self, engine: &'e Engine) -> Result<Run<'e>, Failure> {
        let empty = || State::default().with_default_namespace(&self.request.namespace);
        let mut state =
            self.policies.fill(if self.as_written { empty().as_written() } else { empty() })?;
        let mut old = empty();
        inputs::add_objects(&mut old, &self.request.old)?;

        let progress = Progress::new();
        let (documents, empty_paths) = self.read(&progress);
        for manifest in documents.iter().filter_map(|(document, _)| document.as_ref().ok()) {
            state.add(manifest);
        }
        progress.begin("judging", documents.len());
        let outcomes = documents.into_par_iter().map(|input| {
            let outcome = self.judge(engine, input, &state, &old);
            progress.step();
            outcome
        });
        let mut run = Run::default();
        for outcome in outcomes.collect::<Vec<_>>() {
            match outcome {
                Ok(Some(checked)) => run.checked.push(checked),
                Ok(None) => run.passed_over += 1,
                Err(fault) => run.faults.push(fault),
            }
        }
        if run.checked.is_empty() && run.faults.is_empty() {
            run.faults.push(Diagnostic::error(nothing_in(&self.paths)));
            return Ok(run);
        }
        for path in empty_paths {
            // An empty pipe usually means that the command before it failed.
            match inputs::is_stdin(path) {
                true => run.faults.push(Diagnostic::error(nothing_in(&[path]))),
                false => terminal::report(&[Diagnostic::warning(nothing_in(&[path]))]),
            }
        }
        Ok(run)
    }

    /// The documents, and the paths that gave none.
    fn read(&self, progress: &Progress) -> (Vec<Input>, Vec<&PathBuf>) {
        let mut files = Vec::new();
        for path in &self.paths {
            match inputs::files_at(path) {
                Ok(found) => files.extend(found.into_iter().map(|file| (path, Ok(file)))),
                Err(fault) => files.push((path, Err(fault))),
            }
        }
        progress.begin("reading", files.len());
        let documents = files.into_par_iter().flat_map_iter(|(path, file)| {
            let (documents, is_named) = match file {
                Ok(file) => (inputs::manifests_in(&file), file == *path),
                Err(fault) => (vec![Err(fault)], true),
            };
            progress.step();
            documents.into_iter().map(move |document| ((document, is_named), path))
        });
        let (documents, mut origins): (Vec<_>, Vec<_>) = documents.unzip();
        origins.dedup();
        let origins: HashSet<_> = origins.into_iter().collect();
        (documents, self.paths.iter().filter(|path| !origins.contains(path)).collect())
    }

    /// `None` for a document that is passed over.
    fn judge<'e>(
        &self,
        engine: &'e Engine,
        (document, is_named): Input,
        state: &State,
        old: &State,
    ) -> Result<Option<Checked<'e>>, Diagnostic> {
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
                assumption = Some(UNCHANGED.to_owned());
            }
            self.request.of(&manifest, counterpart)
        } else if let Some(fault) = manifest.incomplete().filter(|_| engine.judges_objects()) {
            return Err(fault);
        } else if engine.judges_payloads() {
            Request::payload(&manifest)
        } else if is_named && manifest.kind().is_empty() {
            return manifest.require_object().map(|()| None);
        } else {
            return Ok(None);
        };
        let decision =
            engine.judge(&if self.explain { request.explained() } else { request }, state)?;
        Ok(Some(Checked { location: manifest.location(), decision, assumption }))
    }
}

fn nothing_in(paths: &[impl AsRef<Path>]) -> String {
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
            passed_over: self.passed_over,
            faults: &self.faults,
            assumptions: assumptions.map(String::as_str).filter(|it| seen.insert(*it)).collect(),
            audit: None,
        };
        report.assumptions.iter().for_each(|assumption| terminal::note(assumption));
        terminal::report(report.faults);
        let mut printer = format.printer();
        for Checked { location, decision, .. } in &self.checked {
            printer.add(&Judged {
                subject: decision.subject(),
                results: decision.results(),
                explanations: decision.explanations(),
                location: Some(location),
                owned: None,
            });
        }
        printer.end(&report).map(|()| report.status())
    }
}

impl RequestArgs {
    fn of(&self, manifest: &Manifest, old: Option<&Manifest>) -> Request {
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
