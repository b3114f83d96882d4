//! The command line, one file for each subcommand. Results go to stdout and diagnostics to stderr.

#[cfg(feature = "cluster")]
mod audit;
mod check;
mod completions;
mod convert;
mod eval;
mod lint;
#[cfg(feature = "cluster")]
mod locks;
mod manifests;
mod mutate;
#[cfg(feature = "plugins")]
mod plugin;
mod replay;
mod review;
mod schema;
mod serve;
mod test;

use clap::{Parser, Subcommand};

use crate::exit::{Failure, Status};
#[cfg(not(all(feature = "cluster", feature = "plugins")))]
use crate::features::{self, IgnoredArgs};
use crate::output::terminal;

/// The stack of a thread that evaluates policies: enough for documents nested to the depth limit.
const STACK_BYTES: usize = 16 << 20;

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
    /// Print manifests with what mutating policies change in them
    Mutate(mutate::Mutate),
    /// Judge the objects that are already in a cluster
    #[cfg(feature = "cluster")]
    Audit(audit::Audit),
    /// Not in this build: needs the Cargo feature `cluster`
    #[cfg(not(feature = "cluster"))]
    Audit(IgnoredArgs),
    /// Answer a stream of AdmissionReviews as the webhook would, one answer per line
    Review(review::Review),
    /// Run the admission webhook
    Serve(Box<serve::Serve>),
    /// Run the controller that repairs the objects that ResourceLocks protect
    #[cfg(feature = "cluster")]
    Locks(locks::Locks),
    /// Not in this build: needs the Cargo feature `cluster`
    #[cfg(not(feature = "cluster"))]
    Locks(IgnoredArgs),
    /// Judge recorded requests again, and show what other policies would change
    Replay(replay::Replay),
    /// Print the value of a CEL expression as JSON
    Eval(eval::Eval),
    /// Run policy tests: test.yaml, kyverno-test.yaml and suite.yaml
    Test(test::Test),
    /// Find mistakes and blind spots in policies, without running them
    Lint(lint::Lint),
    /// Rewrite Kyverno's, Gatekeeper's and Kubewarden's policies as celgate.dev/v1 policies
    Convert(convert::Convert),
    /// Write, build, inspect and publish WebAssembly plugins
    #[cfg(feature = "plugins")]
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Not in this build: needs the Cargo feature `plugins`
    #[cfg(not(feature = "plugins"))]
    Plugin(IgnoredArgs),
    /// Print the JSON Schema of a celgate.dev/v1 kind, for editors
    Schema(schema::Schema),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

pub(crate) fn run() -> Status {
    let outcome = match Cli::parse().command {
        Command::Check(command) => command.run(),
        Command::Mutate(command) => command.run(),
        #[cfg(feature = "cluster")]
        Command::Audit(command) => command.run(),
        #[cfg(not(feature = "cluster"))]
        Command::Audit(_) => Err(features::missing("cluster", "audit").into()),
        Command::Review(command) => command.run(),
        Command::Serve(command) => command.run(),
        #[cfg(feature = "cluster")]
        Command::Locks(command) => command.run(),
        #[cfg(not(feature = "cluster"))]
        Command::Locks(_) => Err(features::missing("cluster", "locks").into()),
        Command::Replay(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Lint(command) => command.run(),
        Command::Convert(command) => command.run(),
        #[cfg(feature = "plugins")]
        Command::Plugin(command) => command.run(),
        #[cfg(not(feature = "plugins"))]
        Command::Plugin(_) => Err(features::missing("plugins", "plugin").into()),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    outcome.unwrap_or_else(|Failure(diagnostics)| {
        terminal::report(&diagnostics);
        Status::Incomplete
    })
}
