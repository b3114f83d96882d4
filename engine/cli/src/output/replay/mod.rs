//! The results of `celgate replay`.

pub(crate) mod json;
pub(crate) mod text;

use celgate_journal::{Coverage, Ending};

use crate::replay::changes::Changes;
use crate::replay::untested::Untested;

pub(crate) struct Report {
    pub(crate) policy_count: usize,
    /// The documents and rules that `--skip-unsupported` left out.
    pub(crate) skipped: Vec<String>,
    pub(crate) changes: Changes,
    pub(crate) coverage: Coverage,
    pub(crate) untested: Untested,
}

impl Report {
    fn assumptions(&self) -> impl Iterator<Item = &str> {
        let has_log = self.coverage.sources.iter().any(|source| source.ending == Ending::Log);
        let audit_log_note = "an audit log has no watermarks, so what its policy or its backend dropped cannot be told";
        has_log
            .then_some(audit_log_note)
            .into_iter()
            .chain(self.changes.assumptions.iter().map(String::as_str))
    }
}

fn ending_name(ending: Ending) -> &'static str {
    match ending {
        Ending::Stopped => "stopped",
        Ending::Running => "running",
        Ending::Cut => "cut",
        Ending::Log => "log",
    }
}
