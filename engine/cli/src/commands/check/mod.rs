//! `celgate check`: judges each document of some files, as a cluster would.

mod run;

use std::path::PathBuf;

use celgate::{Diagnostic, Request};
use clap::Args;

use super::manifests::{CheckedDocument, ManifestArgs};
use crate::exit::{FailOn, Failure, Status};
use crate::output::{Format, terminal};
use crate::repository::Selection;
use crate::repository::baseline::Baseline;

const DEFAULT_PACK: &str = "pod-security/baseline";

#[derive(Args)]
pub(crate) struct Check {
    /// How to print the results [default: text]
    #[arg(short, long, value_enum, value_name = "FORMAT")]
    output: Option<Format>,

    /// Show why each policy matched or did not, and the value of each sub-expression
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    manifests: ManifestArgs,

    #[command(flatten)]
    gate: GateArgs,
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

impl Check {
    pub(crate) fn run(mut self) -> Result<Status, Failure> {
        let selection = self.apply_config()?;
        let policies = &mut self.manifests.policies;
        if policies.has_no_policies() {
            terminal::note(&format!("no policies were given, so the pack {DEFAULT_PACK} is used"));
            policies.packs.push(DEFAULT_PACK.to_owned());
        }
        let baseline = self.gate.baseline.as_deref().filter(|_| self.gate.write_baseline.is_none());
        let baseline = baseline.map(Baseline::read).transpose()?;
        let engine = policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let format = self.output.unwrap_or_default();
        let decide = |request: Request, state: &_| {
            engine.judge(&if self.explain { request.explained() } else { request }, state)
        };
        // The baseline must see an object that now passes, or a namesake would inherit its findings.
        let in_baseline = baseline.as_ref().map(Baseline::objects);
        let keeps = |checked: &CheckedDocument<'_>| {
            self.explain
                || format.shows_passes()
                || in_baseline.as_ref().is_some_and(|it| it.contains(&*checked.identity().0))
        };
        let mut run = self.manifests.judge_all(&engine, &selection, &decide, &keeps)?;
        run.apply_comments();
        let written =
            self.gate.write_baseline.as_deref().map(|path| run.write_baseline(path)).transpose()?;
        if let Some(baseline) = written.or(baseline) {
            run.apply_baseline(baseline);
        }
        let status = run.print(&engine, format, &self.gate)?;
        // Freeing every document one by one takes a while, and the process is about to end.
        std::mem::forget(run);
        Ok(if self.gate.exit_zero && status == Status::Denied { Status::Clean } else { status })
    }

    /// Fills in the options that were not given, and gives those that choose the files.
    fn apply_config(&mut self) -> Result<Selection, Diagnostic> {
        let (config, mut selection) = self.manifests.apply_config()?;
        let gate = &mut self.gate;
        self.output = self.output.or(config.output);
        gate.baseline = gate.baseline.take().or(config.baseline);
        gate.fail_on = gate.fail_on.or(config.fail_on);
        gate.strict = (gate.strict || config.strict) && gate.write_baseline.is_none();
        gate.baseline
            .iter()
            .chain(&gate.write_baseline)
            .for_each(|file| selection.filter.exclude_file(file));
        Ok(selection)
    }
}
