//! The options of `celgate serve --journal`.

use std::path::PathBuf;

use celgate::Diagnostic;
use celgate_journal::{Journal, Settings};
use clap::{Args, ValueEnum};

use super::parse_size;

#[derive(Args)]
#[command(next_help_heading = "Journal")]
pub(super) struct JournalArgs {
    /// Record each request, its decision and its lookups in this folder, for `celgate replay`
    #[arg(long, value_name = "DIR")]
    journal: Option<PathBuf>,

    /// The folder's maximum size; beyond it, the oldest records are deleted [default: 1Gi]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "journal")]
    journal_size: Option<u64>,

    /// Record these values, which are redacted by default; a Secret's values are never recorded
    #[arg(long, value_name = "WHAT", value_delimiter = ',', requires = "journal")]
    journal_keep: Vec<Unredacted>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Unredacted {
    Configmaps,
    Env,
}

impl JournalArgs {
    /// `None` without `--journal`.
    pub(super) fn open(&self) -> Result<Option<Journal>, Diagnostic> {
        let Some(folder) = &self.journal else { return Ok(None) };
        let mut settings = Settings::new(folder);
        settings.most_bytes = self.journal_size.unwrap_or(settings.most_bytes);
        settings.keep_config_maps = self.journal_keep.contains(&Unredacted::Configmaps);
        settings.keep_env = self.journal_keep.contains(&Unredacted::Env);
        Journal::open(&settings).map(Some).map_err(|error| {
            Diagnostic::error(format!("cannot keep a journal in {}: {error}", folder.display()))
        })
    }
}
