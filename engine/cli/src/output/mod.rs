//! A run's results, and the formats that they are printed in.

mod json;
mod junit;
mod sarif;
pub(crate) mod terminal;
pub(crate) mod tests;
mod text;

use std::collections::HashSet;
use std::io::{self, BufWriter, StdoutLock, Write};

use celgate::{Decision, Diagnostic, Engine, Field, Location, Outcome, RuleResult};
use clap::ValueEnum;

use crate::commands::Status;

pub(crate) type Out = BufWriter<StdoutLock<'static>>;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// For people: each violation with its source line
    #[default]
    Text,
    /// Every result, for programs
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, for CI test reports
    Junit,
}

pub(crate) struct Report<'e> {
    pub(crate) policy_count: usize,
    /// In the order of the input.
    pub(crate) judged: Vec<Judged<'e>>,
    /// What could not be read or judged.
    pub(crate) faults: Vec<Diagnostic>,
    /// The number of documents that are no Kubernetes objects.
    pub(crate) passed_over: usize,
}

pub(crate) struct Judged<'e> {
    /// Where the document starts.
    pub(crate) location: Location,
    pub(crate) decision: Decision<'e>,
    /// Beyond those of the decision.
    pub(crate) assumption: Option<String>,
}

impl Format {
    pub(crate) fn print(self, report: &Report<'_>) -> io::Result<()> {
        print(|out| match self {
            Format::Text => text::write(out, report),
            Format::Json => json::write(out, report),
            Format::Sarif => sarif::write(out, report),
            Format::Junit => junit::write(out, report),
        })
    }
}

/// Writes to stdout. A reader that has had enough, such as `head`, does not change the exit code.
pub(crate) fn print(write: impl FnOnce(&mut Out) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(io::Error::other(format!("cannot write the results: {error}")))
        }
        _ => Ok(()),
    }
}

impl<'e> Report<'e> {
    pub(crate) fn new(engine: &Engine) -> Self {
        Report {
            policy_count: engine.policy_names().count(),
            judged: Vec::new(),
            faults: Vec::new(),
            passed_over: 0,
        }
    }

    pub(crate) fn status(&self) -> Status {
        match (self.faults.is_empty(), self.judged.iter().all(|judged| judged.decision.allowed())) {
            (false, _) => Status::Incomplete,
            (true, false) => Status::Denied,
            (true, true) => Status::Clean,
        }
    }

    /// Each one once, in the order in which they arose.
    pub(crate) fn assumptions(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let all = self
            .judged
            .iter()
            .flat_map(|judged| judged.assumption.iter().chain(judged.decision.assumptions()));
        all.map(String::as_str).filter(|assumption| seen.insert(*assumption)).collect()
    }

    fn results(&self) -> impl Iterator<Item = (&Judged<'e>, &RuleResult<'e>)> {
        self.judged
            .iter()
            .flat_map(|judged| judged.decision.results().iter().map(move |result| (judged, result)))
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.results().filter(|(_, result)| result.outcome() == outcome).count()
    }
}

impl Judged<'_> {
    /// Such as `Deployment shop/web`.
    fn title(&self) -> String {
        let subject = self.decision.subject();
        match (subject.kind.as_str(), subject.namespace.as_str()) {
            ("", _) => format!("the document at line {}", self.location.line),
            (kind, "") => format!("{kind} {}", subject.name),
            (kind, namespace) => format!("{kind} {namespace}/{}", subject.name),
        }
    }
}

/// Such as `spec.hostPID is true`. A long value is left out.
fn describe(field: &Field) -> String {
    const MOST_VALUE_BYTES: usize = 100;
    match field.value.as_ref().filter(|value| value.len() <= MOST_VALUE_BYTES) {
        _ if field.missing => format!("{} is missing", field.path),
        Some(value) if field.defaulted => format!("{} is {value} by default", field.path),
        Some(value) => format!("{} is {value}", field.path),
        None => field.path.clone(),
    }
}
