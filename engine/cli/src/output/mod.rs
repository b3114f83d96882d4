//! A run's results, and the formats that they are printed in.
//!
//! A [`Printer`] takes one object at a time and keeps only counts, since a cluster's results may
//! not fit in memory.

pub(crate) mod audit;
pub(crate) mod changes;
pub(crate) mod check;
mod html;
mod json;
mod junit;
mod lines;
pub(crate) mod lint;
pub(crate) mod policy_tests;
pub(crate) mod replay;
mod report;
mod sarif;
mod spool;
pub(crate) mod terminal;
mod text;

use std::io::{self, BufWriter, StdoutLock, Write};

use celgate::{Field, RuleResult};
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::report::{ObjectResults, Report};
use self::report::{Verdict, VerdictCounts};

pub(crate) type Stdout = BufWriter<StdoutLock<'static>>;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    /// For people: each violation with the fields at fault
    #[default]
    Text,
    /// One line for each violation
    Short,
    /// Annotations, for GitHub Actions
    Github,
    /// Every result, for programs
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, for CI test reports
    Junit,
    /// One self-contained page, with a chart and filters
    Html,
}

/// Writes one output format: `add` is called for each object, and then `finish` once.
trait Formatter {
    fn add(&mut self, out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()>;

    fn finish(
        self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        counts: &VerdictCounts,
    ) -> io::Result<()>;
}

pub(crate) struct Printer {
    out: Stdout,
    #[cfg(feature = "cluster")]
    is_terminal: bool,
    formatter: Box<dyn Formatter>,
    counts: VerdictCounts,
    /// The first write error, after which nothing more is written.
    written: io::Result<()>,
}

impl Format {
    pub(crate) fn shows_passes(self) -> bool {
        matches!(self, Format::Json | Format::Junit | Format::Html)
    }

    pub(crate) fn printer(self) -> Printer {
        let formatter: Box<dyn Formatter> = match self {
            Format::Text => Box::new(text::Text::new()),
            Format::Short => Box::new(lines::Style::Short),
            Format::Github => Box::new(lines::Style::Github),
            Format::Json => Box::<json::Json>::default(),
            Format::Sarif => Box::<sarif::Sarif>::default(),
            Format::Junit => Box::<junit::Junit>::default(),
            Format::Html => Box::<html::Html>::default(),
        };
        let out = BufWriter::new(io::stdout().lock());
        Printer {
            #[cfg(feature = "cluster")]
            is_terminal: io::IsTerminal::is_terminal(out.get_ref()),
            out,
            formatter,
            counts: VerdictCounts::default(),
            written: Ok(()),
        }
    }
}

impl Printer {
    pub(crate) fn add(&mut self, object: &ObjectResults<'_, '_>) {
        object.results.iter().for_each(|result| self.counts.add(Verdict::of(object, result)));
        if self.written.is_ok() {
            self.written = self.formatter.add(&mut self.out, object);
        }
    }

    pub(crate) fn finish(self, report: &Report<'_>) -> io::Result<()> {
        let Printer { mut out, formatter, counts, written, .. } = self;
        let written = written.and_then(|()| formatter.finish(&mut out, report, &counts));
        flush_stdout(written, out)
    }
}

/// What an audit needs to print results while it runs.
#[cfg(feature = "cluster")]
impl Printer {
    /// Whether a user at a terminal is waiting for output that is still buffered.
    pub(crate) fn needs_flush(&self) -> bool {
        self.is_terminal && !self.out.buffer().is_empty()
    }

    pub(crate) fn flush(&mut self) {
        if self.written.is_ok() {
            self.written = self.out.flush();
        }
    }

    /// Whether a write failed. The audit can then stop, since [`Printer::finish`] will fail.
    pub(crate) fn has_failed(&self) -> bool {
        self.written.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe)
    }
}

/// Writes to stdout. A closed pipe, as with `head`, does not change the exit code.
pub(crate) fn print(write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    flush_stdout(write(&mut out), out)
}

fn flush_stdout(written: io::Result<()>, mut out: Stdout) -> io::Result<()> {
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(io::Error::other(format!("cannot write the results: {error}")))
        }
        _ => Ok(()),
    }
}

/// Describes a field, as in `spec.hostPID is true`. A long value is left out.
fn describe(field: &Field) -> String {
    const MAX_VALUE_BYTES: usize = 100;
    let text = match field.value.as_ref().filter(|value| value.len() <= MAX_VALUE_BYTES) {
        _ if field.missing => format!("{} is missing", field.path),
        Some(value) if field.defaulted => format!("{} is {value} by default", field.path),
        Some(value) => format!("{} is {value}", field.path),
        None => field.path.clone(),
    };
    match &field.mutated_by {
        Some(policy) => format!("{text} after the policy {policy}"),
        None => text,
    }
}

/// Why a result is an error.
fn error_remark(result: &RuleResult<'_>) -> &'static str {
    match result.is_undetermined() {
        true => "the rule reads a value that is not known",
        false => "the rule itself ended in an error",
    }
}

/// What a violation is called: its action, or `undetermined`.
fn label(result: &RuleResult<'_>) -> String {
    if result.is_undetermined() { "undetermined".to_owned() } else { result.action().to_string() }
}

/// A count with its noun, as in `1 policy` or `2 policies`.
pub(crate) fn pluralize(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The end of a summary, which names what `--skip-unsupported` left out. Empty if that is nothing.
fn skipped_clause(skipped: &[impl AsRef<str>]) -> String {
    let names = Vec::from_iter(skipped.iter().map(|name| terminal::sanitize(name.as_ref())));
    if names.is_empty() {
        String::new()
    } else {
        format!("; left out as unsupported: {}", names.join(", "))
    }
}
