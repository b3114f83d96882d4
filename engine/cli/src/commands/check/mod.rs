//! `celgate check`: reads all files, so that each can count as state, then judges each document.

mod judge;
mod run;

use std::io;
use std::path::{Path, PathBuf};

use celgate::{Diagnostic, Operation};
use clap::Args;
use clap::builder::NonEmptyStringValueParser as NonEmpty;

use super::STACK_BYTES;
use crate::config::{ConfigArgs, or_default};
use crate::exit::{FailOn, Failure, Status};
use crate::inputs::PolicyArgs;
use crate::output::{Format, terminal};
use crate::repository::baseline::Baseline;
use crate::repository::{Filter, Selection};

const DEFAULT_PACK: &str = "pod-security/baseline";

#[derive(Args)]
pub(crate) struct Check {
    /// Files or folders of manifests; `-` is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the results [default: text]
    #[arg(short, long, value_enum, value_name = "FORMAT")]
    output: Option<Format>,

    /// Show why each policy matched or did not, and the value of each sub-expression
    #[arg(long)]
    explain: bool,

    /// Judge the objects as they are written, without the API server's defaults and clean-up
    #[arg(long)]
    as_written: bool,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    files: FileArgs,

    #[command(flatten)]
    gate: GateArgs,

    #[command(flatten)]
    request: RequestArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Files")]
struct FileArgs {
    /// Leave out these files or folders, written as in .gitignore
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Also leave out what .gitignore files name
    #[arg(long)]
    gitignore: bool,

    /// Build kustomizations and charts with kustomize or kubectl, and helm, and judge what they give
    #[arg(long)]
    render: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Exit code")]
struct GateArgs {
    /// Do not fail for the findings in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Write every finding to this file, for --baseline, and do not fail for them
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,

    /// The weakest action that fails the run [default: deny]
    #[arg(long, value_enum, value_name = "ACTION")]
    fail_on: Option<FailOn>,

    /// Exit with 2 if a verdict rests on a guess, or something was not rendered
    #[arg(long)]
    strict: bool,

    /// Exit with 0 even if something is denied
    #[arg(long)]
    exit_zero: bool,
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

    /// The namespace for objects that do not set one [default: default]
    #[arg(short, long, value_parser = NonEmpty::new())]
    namespace: Option<String>,

    /// CREATE, UPDATE, DELETE or CONNECT [default: CREATE]
    #[arg(long, value_name = "OPERATION")]
    operation: Option<Operation>,

    /// The previous objects; each manifest then replaces the one with its kind and name, as `kubectl replace` does, with no merge
    #[arg(long, value_name = "PATH")]
    old: Vec<PathBuf>,
}

impl Check {
    pub(crate) fn run(mut self) -> Result<Status, Failure> {
        let selection = self.apply_config()?;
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
        let baseline = self.gate.baseline.as_deref().filter(|_| self.gate.write_baseline.is_none());
        let baseline = baseline.map(Baseline::read).transpose()?;
        let engine = self.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let pool = rayon::ThreadPoolBuilder::new()
            .stack_size(STACK_BYTES)
            .build()
            .map_err(io::Error::other)?;
        let mut run = pool.install(|| self.judge_all(&engine, &selection))?;
        run.apply_comments();
        let written =
            self.gate.write_baseline.as_deref().map(|path| run.write_baseline(path)).transpose()?;
        if let Some(baseline) = written.or(baseline) {
            run.apply_baseline(baseline);
        }
        let status = run.print(&engine, self.output.unwrap_or_default(), &self.gate)?;
        // Freeing every document one by one takes a while, and the process is about to end.
        std::mem::forget(run);
        Ok(if self.gate.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    /// Fills in the options that were not given, and gives those that choose the files.
    fn apply_config(&mut self) -> Result<Selection, Diagnostic> {
        let mut config = self.config.load()?;
        config.fill(&mut self.policies);
        let Check { gate, request, files, .. } = self;
        self.output = self.output.or(config.output);
        gate.baseline = gate.baseline.take().or(config.baseline);
        gate.fail_on = gate.fail_on.or(config.fail_on);
        gate.strict = (gate.strict || config.strict) && gate.write_baseline.is_none();
        request.namespace = request.namespace.take().or(config.namespace);
        if request.user.is_none() {
            request.user = config.user;
            or_default(&mut request.groups, &mut config.groups);
        }

        let mut filter = Filter::default();
        filter.exclude(&config.folder, &config.exclude)?;
        filter.exclude(Path::new(""), &files.exclude)?;
        gate.baseline.iter().chain(&gate.write_baseline).for_each(|file| filter.exclude_file(file));
        if files.gitignore || config.gitignore {
            filter.honour_gitignore();
        }
        Ok(Selection {
            filter,
            render_in: (files.render || config.render).then(|| request.namespace().to_owned()),
        })
    }
}

impl RequestArgs {
    fn namespace(&self) -> &str {
        self.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default")
    }
}
