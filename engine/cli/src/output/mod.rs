//! A run's results, and the formats that they are printed in.
//!
//! A [`Printer`] takes one object at a time and keeps only counts, since a cluster's results need
//! not fit in memory.

mod coverage;
mod html;
mod json;
mod junit;
pub(crate) mod lint;
pub(crate) mod replay;
mod report;
mod sarif;
mod spool;
pub(crate) mod terminal;
pub(crate) mod tests;
mod text;

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use celgate::Field;
use clap::ValueEnum;

pub(crate) use self::report::{Audit, Judged, Report};
use self::report::{Tally, Verdict};

pub(crate) type Out = BufWriter<StdoutLock<'static>>;

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum Format {
    /// For people: each violation with the fields at fault
    #[default]
    Text,
    /// Every result, for programs
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, for CI test reports
    Junit,
    /// One self-contained page, with a chart and filters
    Html,
}

/// One format's document in the making.
trait Sheet {
    fn add(&mut self, out: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()>;

    fn end(self: Box<Self>, out: &mut Out, report: &Report<'_>, tally: &Tally) -> io::Result<()>;
}

pub(crate) struct Printer {
    out: Out,
    is_terminal: bool,
    sheet: Box<dyn Sheet>,
    tally: Tally,
    /// Nothing is written after a fault.
    written: io::Result<()>,
}

impl Format {
    pub(crate) fn printer(self) -> Printer {
        let sheet: Box<dyn Sheet> = match self {
            Format::Text => Box::new(text::Text::new()),
            Format::Json => Box::<json::Json>::default(),
            Format::Sarif => Box::<sarif::Sarif>::default(),
            Format::Junit => Box::<junit::Junit>::default(),
            Format::Html => Box::<html::Html>::default(),
        };
        let out = BufWriter::new(io::stdout().lock());
        Printer {
            is_terminal: out.get_ref().is_terminal(),
            out,
            sheet,
            tally: Tally::default(),
            written: Ok(()),
        }
    }
}

impl Printer {
    pub(crate) fn add(&mut self, judged: &Judged<'_, '_>) {
        judged.results.iter().for_each(|result| self.tally.add(Verdict::of(result)));
        if self.written.is_ok() {
            self.written = self.sheet.add(&mut self.out, judged);
        }
    }

    pub(crate) fn has_news_for_a_terminal(&self) -> bool {
        self.is_terminal && !self.out.buffer().is_empty()
    }

    pub(crate) fn flush(&mut self) {
        if self.written.is_ok() {
            self.written = self.out.flush();
        }
    }

    /// Whether going on is pointless, since [`Printer::end`] will fail.
    pub(crate) fn has_failed(&self) -> bool {
        self.written.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe)
    }

    pub(crate) fn end(self, report: &Report<'_>) -> io::Result<()> {
        let Printer { mut out, sheet, tally, written, .. } = self;
        let written = written.and_then(|()| sheet.end(&mut out, report, &tally));
        finish(written, out)
    }
}

/// Writes to stdout. A reader that has had enough, such as `head`, does not change the exit code.
pub(crate) fn print(write: impl FnOnce(&mut Out) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    finish(write(&mut out), out)
}

fn finish(written: io::Result<()>, mut out: Out) -> io::Result<()> {
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(io::Error::other(format!("cannot write the results: {error}")))
        }
        _ => Ok(()),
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
