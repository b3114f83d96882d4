//! Findings as one page.

use std::io::{self, Write};

use celgate::lint::Finding;
use maud::{Markup, html};

use super::{FindingLevel, LintResults, explanation};
use crate::output::Stdout;
use crate::output::html::layout::{list, page, table_head};
use crate::output::terminal::sanitize;

const TITLE: &str = "Lint of policies";

pub(super) fn write(out: &mut Stdout, lint: &LintResults<'_>) -> io::Result<()> {
    let content = html! {
        h1 { (TITLE) }
        p id="summary" { (lint.summary()) }
        (list(&lint.report.faults))
        (list(&lint.report.notes))
        table id="results" {
            (table_head(&["Severity", "Policy", "Check", "Place", "Details"]))
            tbody { @for finding in &lint.report.findings { (row(lint, finding)) } }
        }
    };
    out.write_all(page(TITLE, "", content).0.as_bytes())
}

fn row(lint: &LintResults<'_>, finding: &Finding) -> Markup {
    let level = FindingLevel::of(finding);
    let class = match level {
        FindingLevel::Error => "deny",
        FindingLevel::Warning => "warn",
        FindingLevel::Silenced => "skip",
    };
    let location = finding.diagnostic.location.as_ref();
    let excerpt = location.and_then(|location| location.excerpt.as_deref());
    html! {
        tr class=(class) {
            td { span class="badge" { (level.name()) } }
            td { (sanitize(&lint.title(finding.document))) }
            td { (finding.check) }
            td { @if let Some(location) = location { (sanitize(&location.to_string())) } }
            td {
                (sanitize(&finding.diagnostic.message))
                code { (sanitize(excerpt.unwrap_or_default().trim())) }
                @for line in explanation(finding) { small { (sanitize(&line)) } }
            }
        }
        "\n"
    }
}
