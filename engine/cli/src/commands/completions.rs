//! `celgate completions`.

use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::exit::{Failure, Status};
use crate::output::print;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell to write the script for
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "celgate", &mut script);
        print(|out| out.write_all(&script))?;
        Ok(Status::Clean)
    }
}
