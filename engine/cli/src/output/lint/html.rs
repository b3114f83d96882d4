//! Findings as one page.

use std::io::{self, Write};

use super::{Grade, Linted, explanation};
use crate::output::Out;
use crate::output::html::{column_names, list, open_page, text};

pub(super) fn write(out: &mut Out, linted: &Linted<'_>) -> io::Result<()> {
    let report = &linted.report;
    open_page(out, "Lint of policies", "")?;
    writeln!(out, r#"<h1>Lint of policies</h1><p id="summary">{}</p>"#, text(&linted.summary()))?;
    list(out, &report.faults)?;
    list(out, &report.notes)?;
    writeln!(out, r#"<table id="results">"#)?;
    column_names(out, &["Severity", "Policy", "Check", "Place", "Details"])?;
    for finding in &report.findings {
        let grade = Grade::of(finding);
        let class = match grade {
            Grade::Error => "deny",
            Grade::Warning => "warn",
            Grade::Silenced => "skip",
        };
        let location = finding.diagnostic.location.as_ref();
        let excerpt = location.and_then(|location| location.excerpt.as_deref());
        let more =
            explanation(finding).into_iter().map(|line| format!("<small>{}</small>", text(&line)));
        writeln!(
            out,
            r#"<tr class="{class}"><td><span class="badge">{}</span></td><td>{}</td><td>{}</td><td>{}</td><td>{}<code>{}</code>{}</td></tr>"#,
            grade.name(),
            text(&linted.title(finding.document)),
            finding.check,
            text(&location.map(ToString::to_string).unwrap_or_default()),
            text(&finding.diagnostic.message),
            text(excerpt.unwrap_or_default().trim()),
            String::from_iter(more),
        )?;
    }
    writeln!(out, "</tbody></table>\n</main>\n</body>\n</html>")
}
