//! `celgate replay`: judges recorded requests again, and says what would change.

pub(crate) mod changes;
pub(crate) mod unsent;

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use celgate::{Diagnostic, Engine, State};
use celgate_server::journal::{
    Coverage, Entry, ReadError, Source, Time, Window, read_audit_log, read_journals,
};
use clap::{ArgGroup, Args, ValueEnum};
use rayon::prelude::*;

use self::changes::{Change, Changes, Compared};
use super::{Failure, Status};
use crate::inputs::{PolicyArgs, is_stdin};
use crate::output::replay::{self, Report};
use crate::output::{print, terminal};

/// Requests are read into batches of at most this, and each batch is judged in parallel.
const BATCH_REQUESTS: usize = 512;
const BATCH_BYTES: usize = 16 << 20;

#[derive(Args)]
#[command(group = ArgGroup::new("traffic").multiple(true).required(true))]
#[command(after_help = EXIT_CODES)]
pub(crate) struct Replay {
    /// A folder that `serve --journal` wrote; give every replica's
    #[arg(long = "journal", value_name = "DIR", group = "traffic", num_args = 1..)]
    journals: Vec<PathBuf>,

    /// A Kubernetes audit log at Request level or above; `-` is stdin
    #[arg(long = "audit-log", value_name = "FILE", group = "traffic", num_args = 1..)]
    audit_logs: Vec<PathBuf>,

    /// From this time, as in 2030-01-31T12:00:00Z, or this long ago, as in 36h or 7d
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    since: Option<Time>,

    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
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
    policies: PolicyArgs,
}

const EXIT_CODES: &str = "The policies given stand in place of all that were in force.\n\n\
    Exit codes: 2 the window has a gap; else 1 a verdict would change; else 2 a rule is undetermined; else 0.";

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people: the largest groups
    Text,
    /// Every group, for programs
    Json,
}

impl Replay {
    pub(crate) fn run(self) -> Result<Status, Failure> {
        self.policies.check_stdin(&self.audit_logs)?;
        let window = Window { since: self.since, until: self.until };
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Diagnostic::error("--since is later than --until").into());
        }
        let engine = self.policies.builder()?.build()?;
        terminal::report(engine.warnings());
        let state = self.policies.fill(State::default())?;

        let (mut changes, mut batch, mut bytes) = (Changes::default(), Vec::new(), 0);
        let mut judge = |batch: &mut Vec<Entry>| {
            let compared = batch.par_drain(..).filter_map(|it| self.compare(&it, &engine, &state));
            compared.collect::<Vec<_>>().into_iter().for_each(|compared| changes.add(compared));
        };
        let sources = self.read(&engine, &mut |entry| {
            if window.contains(entry.time()) {
                bytes += entry.bytes();
                batch.push(entry);
            }
            if batch.len() >= BATCH_REQUESTS || bytes >= BATCH_BYTES {
                judge(&mut batch);
                bytes = 0;
            }
        })?;
        judge(&mut batch);

        let coverage = Coverage::of(sources, window);
        let unsent = unsent::find(&engine.interests(), &changes.seen, &coverage);
        let policy_count = engine.policy_names().count();
        let report = Report { policy_count, changes, coverage, unsent };
        print(|out| match self.output {
            Format::Text => replay::text::write(out, &report),
            Format::Json => replay::json::write(out, &report),
        })?;
        Ok(self.status(&report))
    }

    fn read(&self, engine: &Engine, each: &mut dyn FnMut(Entry)) -> Result<Vec<Source>, Failure> {
        let mut sources = read_journals(&self.journals, each)?;
        let policies = Vec::from_iter(engine.policy_names());
        for path in &self.audit_logs {
            sources.push(read_log(path, &policies, each)?);
        }
        Ok(sources)
    }

    fn compare(&self, entry: &Entry, engine: &Engine, state: &State) -> Option<Compared> {
        let summary = entry.summary();
        let is_wanted = !self.exclude_namespaces.contains(&summary.namespace);
        is_wanted
            .then(|| Compared::new(entry, summary, entry.judge(engine, state, self.policies.now)))
    }

    fn status(&self, Report { changes, coverage, .. }: &Report) -> Status {
        if !coverage.gaps.is_empty() && !self.allow_gaps {
            terminal::note(
                "the window has a gap: narrow it with --since and --until, or pass --allow-gaps",
            );
            Status::Incomplete
        } else if changes.count(Change::Denied) + changes.count(Change::Allowed) > 0 {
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
    each: &mut dyn FnMut(Entry),
) -> Result<Source, Failure> {
    if is_stdin(path) {
        return Ok(read_audit_log("<stdin>", io::stdin().lock(), policies, each)?);
    }
    let name = path.to_string_lossy();
    let file = File::open(path);
    let file = file.map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    Ok(read_audit_log(&name, BufReader::new(file), policies, each)?)
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Failure {
        Diagnostic::error(error.to_string()).into()
    }
}

fn parse_moment(text: &str) -> Result<Time, &'static str> {
    const DAY: Duration = Duration::from_secs(24 * 60 * 60);
    let ago = || match text.strip_suffix('d') {
        Some(days) => DAY.checked_mul(days.parse().ok()?),
        None => text.parse::<jiff::SignedDuration>().and_then(Duration::try_from).ok(),
    };
    let moment = text.parse().ok().or_else(|| ago().map(|ago| Time::now().minus(ago)));
    moment.ok_or("expected a time such as 2030-01-31T12:00:00Z, or a length such as 36h or 7d")
}
