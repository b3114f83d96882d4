//! `celgate plugin push`.

use std::io::Write;
use std::path::PathBuf;

use celgate_wasm::Loader;
use clap::Args;

use super::{Failure, OCI_SCHEME, failure};
use crate::output::print;

#[derive(Args)]
#[command(after_help = "Credentials are those of `docker login`.")]
pub(crate) struct Push {
    /// The module's file
    file: PathBuf,

    /// The destination, as HOST/REPOSITORY:TAG
    #[arg(value_name = "REF")]
    reference: String,
}

impl Push {
    pub(super) fn run(self) -> Result<(), Failure> {
        let reference = self.reference.strip_prefix(OCI_SCHEME).unwrap_or(&self.reference);
        let pinned = Loader::new()
            .push(&self.file, reference)
            .map_err(|reason| failure(format!("cannot push {}: {reason}", self.file.display())))?;
        Ok(print(|out| writeln!(out, "{OCI_SCHEME}{pinned}"))?)
    }
}
