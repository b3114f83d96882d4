//! The command line, one file a verb. Results go to stdout and diagnostics to stderr.

mod audit;
mod check;
mod completions;
mod eval;
mod lint;
mod locks;
#[cfg(feature = "plugins")]
mod plugin;
pub(crate) mod replay;
mod review;
mod schema;
mod serve;
mod test;

use std::io;
use std::process::ExitCode;

use celgate::{Diagnostic, LoadError};
use clap::{Parser, Subcommand};

use crate::output::terminal;

/// A policy engine for Kubernetes: one verdict, in CI and in the cluster.
#[derive(Parser)]
#[command(name = "celgate", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 nothing was denied; 1 something was denied, a test failed or lint found an error; \
                          2 the job could not be done, or not completely.";

#[derive(Subcommand)]
enum Command {
    /// Judge manifests as a cluster with these policies would
    Check(check::Check),
    /// Judge the objects that are already in a cluster
    Audit(audit::Audit),
    /// Answer a stream of AdmissionReviews as the webhook would, one a line
    Review(review::Review),
    /// Run the admission webhook
    Serve(Box<serve::Serve>),
    /// Run the controller that repairs what ResourceLocks hold
    Locks(locks::Locks),
    /// Judge recorded requests again, and show what other policies would change
    Replay(replay::Replay),
    /// Print the value of a CEL expression as JSON
    Eval(eval::Eval),
    /// Run policy tests: test.yaml and kyverno-test.yaml
    Test(test::Test),
    /// Find mistakes and blind spots in policies, without running them
    Lint(lint::Lint),
    /// Write, build, inspect and publish WebAssembly plugins
    #[cfg(feature = "plugins")]
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Print the JSON Schema of a celgate.dev/v1 kind, for editors
    Schema(schema::Schema),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

/// How a command ended. The greater of two is the one to report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Clean = 0,
    Denied = 1,
    Incomplete = 2,
}

/// Why a command could not do its job.
pub(crate) struct Failure(pub(crate) Vec<Diagnostic>);

pub(crate) fn run() -> Status {
    let outcome = match Cli::parse().command {
        Command::Check(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Review(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Locks(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Lint(command) => command.run(),
        #[cfg(feature = "plugins")]
        Command::Plugin(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    outcome.unwrap_or_else(|Failure(diagnostics)| {
        terminal::report(&diagnostics);
        Status::Incomplete
    })
}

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
