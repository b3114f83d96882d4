//! Findings on one line each.

use std::io;

use celgate::Action;

use super::{FindingLevel, LintResults};
use crate::output::Stdout;
use crate::output::lines::{Line, Style};

pub(super) fn write(out: &mut Stdout, lint: &LintResults<'_>, style: Style) -> io::Result<()> {
    for finding in &lint.report.findings {
        let level = FindingLevel::of(finding);
        let action = match level {
            FindingLevel::Error => Action::Deny,
            FindingLevel::Warning => Action::Warn,
            FindingLevel::Silenced => continue,
        };
        let diagnostic = &finding.diagnostic;
        let title = format!("{}[{}]", level.name(), finding.check);
        let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("; {help}"));
        let message = format!("{}{help} ({})", diagnostic.message, lint.title(finding.document));
        style.write(
            out,
            &Line {
                location: diagnostic.location.as_deref(),
                action,
                title: &title,
                message: &message,
            },
        )?;
    }
    style.close(out, &lint.report.faults, &lint.summary())
}
