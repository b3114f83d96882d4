//! `celgate test`.

use std::path::PathBuf;
use std::{io, thread};

use celgate::Severity;
use celgate::testing::{self, Report, Verdict};
use clap::Args;

use super::STACK_BYTES;
use crate::config::ConfigArgs;
use crate::exit::{Failure, Status};
use crate::inputs;
use crate::output::{policy_tests, print, terminal};

#[derive(Args)]
pub(crate) struct Test {
    /// Test files, or folders to search for test.yaml, kyverno-test.yaml and suite.yaml
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the results
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: policy_tests::Format,

    /// Also fail for an expectation that matched nothing, and with --coverage for an untested validation
    #[arg(long)]
    strict: bool,

    /// List the validations that no test made fail
    #[arg(long)]
    coverage: bool,

    /// Leave out the documents and rules that celgate does not support, and test the rest
    #[arg(long)]
    skip_unsupported: bool,

    #[command(flatten)]
    config: ConfigArgs,
}

impl Test {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let paths = self.paths.clone();
        let skip_unsupported = self.config.load()?.skip_unsupported || self.skip_unsupported;
        let builder = move || inputs::engine_builder(skip_unsupported);
        #[cfg(feature = "plugins")]
        let modules = inputs::plugin_loader(&[]).map(super::plugin::stale::ModuleFiles::new);
        #[cfg(feature = "plugins")]
        let builder = {
            let modules = modules.clone();
            move || modules.iter().fold(builder(), |builder, it| builder.plugins(it.clone()))
        };
        let runner = thread::Builder::new().stack_size(STACK_BYTES);
        let runner = runner.spawn(move || testing::run(&paths, &builder))?;
        let report = runner.join().map_err(|_| io::Error::other("the tests were cut short"))?;
        #[cfg(feature = "plugins")]
        modules.iter().for_each(|modules| terminal::report(&modules.warnings()));
        terminal::report(&report.diagnostics);
        let options = policy_tests::Options { strict: self.strict, coverage: self.coverage };
        print(|out| policy_tests::write(out, &report, self.output, options))?;
        Ok(self.status(&report))
    }

    fn status(&self, report: &Report) -> Status {
        let has =
            |verdict| report.expectations.iter().any(|expectation| expectation.verdict == verdict);
        let has_uncovered =
            self.coverage && report.validations.iter().any(|validation| !validation.covered);
        if report.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
            Status::Incomplete
        } else if has(Verdict::Failed) || self.strict && (has(Verdict::Unmatched) || has_uncovered)
        {
            Status::Denied
        } else {
            Status::Clean
        }
    }
}
