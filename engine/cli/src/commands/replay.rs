//! `celgate replay`: judges recorded requests again, and says what would change.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use celgate::{Diagnostic, Engine, State};
use celgate_journal::{
    Coverage, Entry, ReadError, Source, Time, Window, read_audit_log, read_journals,
};
use clap::{ArgGroup, Args, ValueEnum};
use rayon::prelude::*;

use crate::config::ConfigArgs;
use crate::exit::{Failure, Status};
use crate::inputs::{PolicyArgs, is_stdin};
use crate::output::replay::{self, Report};
use crate::output::{print, terminal};
use crate::replay::changes::{Change, Changes, Comparison};
use crate::replay::untested;

/// Requests are read in batches, which bounds memory. Each batch is evaluated in parallel.
const MAX_BATCH_REQUESTS: usize = 512;
const MAX_BATCH_BYTES: usize = 16 << 20;

#[derive(Args)]
#[command(group = ArgGroup::new("traffic").multiple(true).required(true))]
#[command(after_help = EXIT_CODES)]
pub(crate) struct Replay {
    /// A folder that `serve --journal` wrote; pass every replica's, since replay cannot detect a missing one
    #[arg(long = "journal", value_name = "DIR", group = "traffic", num_args = 1..)]
    journals: Vec<PathBuf>,

    /// A Kubernetes audit log at Request level or above; `-` is stdin
    #[arg(long = "audit-log", value_name = "FILE", group = "traffic", num_args = 1..)]
    audit_logs: Vec<PathBuf>,

    /// From this time, as in 2030-01-31T12:00:00Z, or this long ago, as in 36h or 7d
    #[arg(long, value_name = "TIME", value_parser = parse_time_or_age)]
    since: Option<Time>,

    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time_or_age)]
    until: Option<Time>,

    /// Leave out this namespace's requests
    #[arg(long = "exclude-namespace", value_name = "NS")]
    exclude_namespaces: Vec<String>,

    /// Do not exit with 2 for a gap in the window
    #[arg(long)]
    allow_gaps: bool,

    /// Do not exit with 2 for a rule that read something redacted or not recorded
    #[arg(long)]
    allow_undetermined: bool,

    /// The format of the results
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

const EXIT_CODES: &str = "The given policies replace all those that were in force when the requests were recorded.\n\n\
    Exit codes, the first that applies: 2 the window has a gap; 1 a verdict or a mutation would change; 2 a rule is undetermined; 0 otherwise.";

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people: the most frequent changes
    Text,
    /// Every change, for programs
    Json,
}

impl Replay {
    pub(crate) fn run(mut self) -> Result<Status, Failure> {
        self.config.load()?.fill(&mut self.policies);
        self.policies.check_stdin(&self.audit_logs)?;
        let window = Window { since: self.since, until: self.until };
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Diagnostic::error("--since is later than --until").into());
        }
        let engine = self.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let state = self.policies.load_state(State::default())?;

        let mut changes = Changes::default();
        let mut batch = Vec::new();
        let mut bytes = 0;
        let mut evaluate = |batch: &mut Vec<Entry>| {
            let comparison =
                batch.par_drain(..).filter_map(|entry| self.compare(&entry, &engine, &state));
            comparison
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|comparison| changes.add(comparison));
        };
        let sources = self.read(&engine, &mut |entry| {
            if window.contains(entry.time()) {
                bytes += entry.bytes();
                batch.push(entry);
            }
            if batch.len() >= MAX_BATCH_REQUESTS || bytes >= MAX_BATCH_BYTES {
                evaluate(&mut batch);
                bytes = 0;
            }
        })?;
        evaluate(&mut batch);

        let coverage = Coverage::of(sources, window);
        let untested = untested::find(&engine, &changes, &coverage);
        let policy_count = engine.policy_names().count();
        let skipped = engine.skipped().map(str::to_owned).collect();
        let report = Report { policy_count, skipped, changes, coverage, untested };
        print(|out| match self.output {
            Format::Text => replay::text::write(out, &report),
            Format::Json => replay::json::write(out, &report),
        })?;
        Ok(self.status(&report))
    }

    fn read(
        &self,
        engine: &Engine,
        on_entry: &mut dyn FnMut(Entry),
    ) -> Result<Vec<Source>, Failure> {
        let mut sources = read_journals(&self.journals, on_entry)?;
        let policies = Vec::from_iter(engine.policy_names());
        for path in &self.audit_logs {
            sources.push(read_log(path, &policies, on_entry)?);
        }
        Ok(sources)
    }

    fn compare(&self, entry: &Entry, engine: &Engine, state: &State) -> Option<Comparison> {
        let summary = entry.summary();
        let is_wanted =
            !celgate_types::names::matches_any(&self.exclude_namespaces, &summary.namespace);
        is_wanted
            .then(|| Comparison::new(entry, summary, entry.judge(engine, state, self.policies.now)))
    }

    fn status(&self, Report { changes, coverage, .. }: &Report) -> Status {
        if !coverage.gaps.is_empty() && !self.allow_gaps {
            terminal::note(
                "the window has a gap: narrow it with --since and --until, or pass --allow-gaps",
            );
            Status::Incomplete
        } else if [Change::Denied, Change::Allowed, Change::Mutated]
            .iter()
            .any(|it| changes.count(*it) > 0)
        {
            Status::Denied
        } else if changes.count(Change::Undetermined) > 0 && !self.allow_undetermined {
            terminal::note(
                "a rule is undetermined: give what it looks up with --state, or pass --allow-undetermined",
            );
            Status::Incomplete
        } else {
            Status::Clean
        }
    }
}

fn read_log(
    path: &Path,
    policies: &[&str],
    on_entry: &mut dyn FnMut(Entry),
) -> Result<Source, Failure> {
    if is_stdin(path) {
        return Ok(read_audit_log("<stdin>", io::stdin().lock(), policies, on_entry)?);
    }
    let name = path.to_string_lossy();
    let file = File::open(path);
    let file = file.map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    Ok(read_audit_log(&name, BufReader::new(file), policies, on_entry)?)
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Failure {
        Diagnostic::error(error.to_string()).into()
    }
}

fn parse_time_or_age(text: &str) -> Result<Time, &'static str> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let ago = || match text.strip_suffix('d') {
        Some(days) => DAY.checked_mul(days.parse().ok()?),
        None => text.parse::<jiff::SignedDuration>().and_then(Duration::try_from).ok(),
    };
    let time = text.parse().ok().or_else(|| ago().map(|ago| Time::now().minus(ago)));
    time.ok_or("expected a time such as 2030-01-31T12:00:00Z, or a length such as 36h or 7d")
}
