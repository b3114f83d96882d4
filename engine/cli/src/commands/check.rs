//! `celgate check`: reads all files, so that each can count as state, then judges each document.

use std::io;
use std::path::PathBuf;

use celgate::{Diagnostic, Engine, Manifest, Operation, Request, State};
use clap::Args;
use rayon::prelude::*;

use super::{Failure, Status};
use crate::inputs::{self, PolicyArgs};
use crate::output::{Format, Judged, Report, terminal};
use crate::progress::Progress;

const DEFAULT_PACK: &str = "pod-security/baseline";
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
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,

    /// A group of that user's
    #[arg(long = "as-group", value_name = "GROUP")]
    groups: Vec<String>,

    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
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
        let report = pool.install(|| self.judge_all(&engine))?;
        report.assumptions().iter().for_each(|assumption| terminal::note(assumption));
        terminal::report(&report.faults);
        self.output.print(&report)?;
        let status = report.status();
        // Freeing every document one by one takes a while, and the process is about to end.
        std::mem::forget(report);
        Ok(if self.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    fn judge_all<'e>(&self, engine: &'e Engine) -> Result<Report<'e>, Failure> {
        let empty = || State::default().with_default_namespace(&self.request.namespace);
        let mut state =
            self.policies.fill(if self.as_written { empty().as_written() } else { empty() })?;
        let mut old = empty();
        inputs::add_objects(&mut old, &self.request.old)?;

        let progress = Progress::new();
        let documents = self.read(&progress);
        for manifest in documents.iter().filter_map(|(document, _)| document.as_ref().ok()) {
            state.add(manifest);
        }
        progress.begin("judging", documents.len());
        let outcomes = documents.into_par_iter().map(|input| {
            let outcome = self.judge(engine, input, &state, &old);
            progress.step();
            outcome
        });
        let mut report = Report::new(engine);
        for outcome in outcomes.collect::<Vec<_>>() {
            match outcome {
                Ok(Some(judged)) => report.judged.push(judged),
                Ok(None) => report.passed_over += 1,
                Err(fault) => report.faults.push(fault),
            }
        }
        // Empty input usually means that the command before the pipe failed.
        if report.judged.is_empty() && report.faults.is_empty() {
            let paths = Vec::from_iter(self.paths.iter().map(|path| {
                if inputs::is_stdin(path) { "stdin".into() } else { path.to_string_lossy() }
            }));
            report.faults.push(Diagnostic::error(format!(
                "no Kubernetes object was found in {}",
                paths.join(", ")
            )));
        }
        Ok(report)
    }

    fn read(&self, progress: &Progress) -> Vec<Input> {
        let mut files = Vec::new();
        for path in &self.paths {
            match inputs::files_at(path) {
                Ok(found) => files.extend(found.into_iter().map(|file| Ok((file == *path, file)))),
                Err(fault) => files.push(Err(fault)),
            }
        }
        progress.begin("reading", files.len());
        let documents = files.into_par_iter().flat_map_iter(|file| {
            let (documents, is_named) = match file {
                Ok((is_named, file)) => (inputs::manifests_in(&file), is_named),
                Err(fault) => (vec![Err(fault)], true),
            };
            progress.step();
            documents.into_iter().map(move |document| (document, is_named))
        });
        documents.collect()
    }

    /// `None` for a document that is passed over.
    fn judge<'e>(
        &self,
        engine: &'e Engine,
        (document, is_named): Input,
        state: &State,
        old: &State,
    ) -> Result<Option<Judged<'e>>, Diagnostic> {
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
        Ok(Some(Judged { location: manifest.location(), decision, assumption }))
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
