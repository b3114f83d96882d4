//! The results of `celgate replay`.

pub(crate) mod json;
pub(crate) mod text;

use celgate_server::journal::{Coverage, Ending};

use crate::commands::replay::changes::Changes;
use crate::commands::replay::unsent::Unsent;

pub(crate) struct Report {
    pub(crate) policy_count: usize,
    pub(crate) changes: Changes,
    pub(crate) coverage: Coverage,
    pub(crate) unsent: Unsent,
}

impl Report {
    fn assumptions(&self) -> impl Iterator<Item = &str> {
        let has_log = self.coverage.sources.iter().any(|source| source.ending == Ending::Log);
        let of_logs = "an audit log has no watermarks, so what its policy or its backend dropped cannot be told";
        has_log
            .then_some(of_logs)
            .into_iter()
            .chain(self.changes.assumptions.iter().map(|it| &**it))
    }
}

fn word(ending: Ending) -> &'static str {
    match ending {
        Ending::Stopped => "stopped",
        Ending::Running => "running",
        Ending::Cut => "cut",
        Ending::Log => "log",
    }
}
