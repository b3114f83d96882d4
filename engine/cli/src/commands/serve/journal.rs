//! The options of `celgate serve --journal`.

use std::path::PathBuf;

use celgate::Diagnostic;
use celgate_journal::{Journal, Settings};
use celgate_types::size_in_bytes;
use clap::{Args, ValueEnum};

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

/// A Kubernetes quantity, which may also end in `B`, as in `500MB`.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    size_in_bytes(text.strip_suffix('B').unwrap_or(text))
        .ok_or("expected a size such as 500Mi or 2Gi")
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn a_size_may_end_in_b() {
        for (text, bytes) in [("2Gi", 2 << 30), ("2GiB", 2 << 30), ("5MB", 5_000_000), ("9B", 9)] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }
}
