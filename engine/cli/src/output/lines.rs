//! The formats that give a finding one line: as compilers write it, or as a command to GitHub Actions.

use std::io::{self, Write};

use celgate::{Action, Diagnostic, Location};

use super::terminal::sanitize;
use super::{Formatter, ObjectResults, Report, Stdout, VerdictCounts, describe, label};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Short,
    Github,
}

pub(super) struct Line<'a> {
    pub(super) location: Option<&'a Location>,
    /// How serious it is.
    pub(super) action: Action,
    /// Such as `deny[privileged]`.
    pub(super) title: &'a str,
    pub(super) message: &'a str,
}

impl Formatter for Style {
    fn add(&mut self, out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        for result in object.violations() {
            let title = format!("{}[{}]", label(result), result.policy());
            // An annotation marks one place, so each field gets its own.
            let per_line = if *self == Style::Github { 1 } else { usize::MAX };
            let fields = result.fields();
            for fields in fields.chunks(per_line).chain(fields.is_empty().then_some(fields)) {
                let described = Vec::from_iter(fields.iter().map(describe)).join(", ");
                let colon = if fields.is_empty() { "" } else { ": " };
                let message =
                    format!("{} ({}{colon}{described})", result.message(), object.full_title());
                let location =
                    fields.first().and_then(|it| it.location.as_ref()).or(object.location);
                self.write(
                    out,
                    &Line { location, action: result.action(), title: &title, message: &message },
                )?;
            }
        }
        Ok(())
    }

    fn finish(
        self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        counts: &VerdictCounts,
    ) -> io::Result<()> {
        self.close(out, report.errors, &report.summary(counts))
    }
}

impl Style {
    pub(super) fn write(self, out: &mut Stdout, line: &Line<'_>) -> io::Result<()> {
        let Line { location, action, title, message } = *line;
        if self == Style::Short {
            let place = location.map_or(String::new(), |location| format!("{location}: "));
            return writeln!(out, "{}", sanitize(&format!("{place}{title}: {message}")));
        }
        let level = match action {
            Action::Deny => "error",
            Action::Warn => "warning",
            Action::Audit => "notice",
        };
        let data = |text: &str| sanitize(text).replace('%', "%25");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let place = location.map_or(String::new(), |at| {
            format!(
                "file={},line={},col={},",
                property(at.file.trim_start_matches("./")),
                at.line,
                at.column
            )
        });
        writeln!(out, "::{level} {place}title={}::{}", property(title), data(message))
    }

    /// Errors are on stderr already, but only an annotation shows in a pull request.
    pub(super) fn close(
        self,
        out: &mut Stdout,
        errors: &[Diagnostic],
        summary: &str,
    ) -> io::Result<()> {
        for error in errors.iter().filter(|_| self == Style::Github) {
            let location = error.location.as_deref();
            self.write(
                out,
                &Line { location, action: Action::Deny, title: "celgate", message: &error.message },
            )?;
        }
        writeln!(out, "{summary}")
    }
}
