//! Findings as a compiler would show them.

use std::io::{self, Write};

use annotate_snippets::{Group, Level};

use super::{FindingLevel, LintResults, details};
use crate::output::Stdout;
use crate::output::terminal::{excerpt, renderer, sanitize};

pub(super) fn write(out: &mut Stdout, lint: &LintResults<'_>) -> io::Result<()> {
    let renderer = renderer(out.get_ref());
    for finding in &lint.report.findings {
        let level = match FindingLevel::of(finding) {
            FindingLevel::Error => Level::ERROR,
            FindingLevel::Warning => Level::WARNING,
            FindingLevel::Silenced => continue,
        };
        let diagnostic = &finding.diagnostic;
        let notes =
            [format!("in {}", lint.title(finding.document))].into_iter().chain(details(finding));
        let annotation = finding.annotation.iter().filter(|_| level == Level::WARNING);
        let silencing =
            annotation.map(|key| format!("if it is meant, annotate it with `{key}: REASON`"));
        let line =
            |level: Level<'static>, text: String| level.message(sanitize(&text).into_owned());
        let title = level.clone().primary_title(sanitize(&diagnostic.message)).id(finding.check);
        let group = Group::with_title(title)
            .elements(diagnostic.location.iter().flat_map(|location| excerpt(location, None)))
            .elements(notes.map(|note| line(Level::NOTE, note)))
            .elements(
                diagnostic
                    .help
                    .clone()
                    .into_iter()
                    .chain(silencing)
                    .map(|help| line(Level::HELP, help)),
            );
        writeln!(out, "{}\n", renderer.render(&[group]))?;
    }
    writeln!(out, "{}", lint.summary())
}
