//! The `celgate` command.

mod commands;
mod exit;
mod features;
mod inputs;
mod logging;
mod output;
mod progress;
mod replay;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::run().into()
}
