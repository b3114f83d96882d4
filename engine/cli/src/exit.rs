//! How a command ends: with an exit status, or with the errors that stopped it.

use std::io;
use std::process::ExitCode;

use celgate::{Action, Diagnostic, LoadError, RuleResult};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

/// The process's exit code. Statuses are ordered by severity, so `max` combines two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Clean = 0,
    Denied = 1,
    Incomplete = 2,
}

/// The weakest action that fails a run.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FailOn {
    #[default]
    Deny,
    Warn,
    Audit,
}

impl FailOn {
    /// Whether `result` is a violation that is serious enough.
    pub(crate) fn covers(self, result: &RuleResult<'_>) -> bool {
        result.is_violation()
            && match self {
                FailOn::Deny => result.denies(),
                FailOn::Warn => result.action() != Action::Audit,
                FailOn::Audit => true,
            }
    }
}

/// Why a command could not do its job.
pub(crate) struct Failure(pub(crate) Vec<Diagnostic>);

impl From<Status> for ExitCode {
    fn from(status: Status) -> ExitCode {
        ExitCode::from(status as u8)
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure(vec![diagnostic])
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Failure {
        Failure(error.diagnostics().to_vec())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Diagnostic::error(error.to_string()).into()
    }
}
