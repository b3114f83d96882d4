//! `celgate plugin`: commands for plugin authors.

mod build;
mod files;
mod inspect;
mod language;
mod new;
mod push;
pub(crate) mod stale;

use celgate::Diagnostic;
use clap::Subcommand;

use crate::exit::{Failure, Status};

/// The file that `build` writes to a plugin's folder.
const MODULE_FILE: &str = "plugin.wasm";
const OCI_SCHEME: &str = "oci://";

#[derive(Subcommand)]
pub(crate) enum Plugin {
    /// Write a plugin in Rust, Go, JavaScript or Python, with a check, a function, a policy and its tests
    New(new::New),
    /// Compile a plugin's folder to DIR/plugin.wasm
    Build(build::Build),
    /// List a module's digest, checks, functions and imports
    Inspect(inspect::Inspect),
    /// Publish a module to an OCI registry, and print its pinned source
    Push(push::Push),
}

impl Plugin {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        match self {
            Plugin::New(command) => command.run(),
            Plugin::Build(command) => command.run(),
            Plugin::Inspect(command) => command.run(),
            Plugin::Push(command) => command.run(),
        }?;
        Ok(Status::Clean)
    }
}

fn failure(message: impl Into<String>) -> Failure {
    Diagnostic::error(message.into()).into()
}

fn failure_with_help(message: impl Into<String>, help: &str) -> Failure {
    let mut diagnostic = Diagnostic::error(message.into());
    diagnostic.help = Some(help.to_owned());
    diagnostic.into()
}
