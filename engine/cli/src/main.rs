//! The `celgate` command.

mod commands;
mod config;
mod exit;
mod features;
mod inputs;
mod logging;
mod outbound;
mod output;
mod progress;
mod replay;
mod repository;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    commands::run().into()
}
