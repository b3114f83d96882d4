//! `celgate lint`.

use std::path::PathBuf;

use celgate::{Diagnostic, State};
use clap::Args;

use crate::config::ConfigArgs;
use crate::exit::{Failure, Status};
use crate::inputs::PolicyArgs;
use crate::output::lint::LintResults;
use crate::output::{Format, print, terminal};

#[derive(Args)]
pub(crate) struct Lint {
    /// Files or folders of policies, bindings and exceptions
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Also fail for a warning
    #[arg(long)]
    strict: bool,

    /// How to print the findings
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

impl Lint {
    pub(crate) fn run(mut self) -> Result<Status, Failure> {
        self.policies.policies.append(&mut self.paths);
        let mut config = self.config.load()?;
        match self.policies.has_no_policies() {
            true => config.fill(&mut self.policies),
            false => config.fill_all_but_policies(&mut self.policies),
        }
        if self.policies.has_no_policies() {
            return Err(Diagnostic::error("nothing to lint: pass a PATH or --pack NAME").into());
        }
        self.policies.check_stdin([])?;
        let state = self.policies.load_state(State::default())?;
        let engine = self.policies.builder()?.build_leniently();
        let mut report = engine.lint(&state);
        if engine.documents().is_empty() && report.faults.is_empty() {
            report.faults.push(Diagnostic::error("no policy was found"));
        }
        terminal::report(&report.faults);
        report.notes.iter().for_each(|note| terminal::note(note));
        let skipped = engine.skipped().collect();
        let lint =
            LintResults { documents: engine.documents(), report, skipped, strict: self.strict };
        print(|out| lint.write(out, self.output))?;
        Ok(lint.status())
    }
}
