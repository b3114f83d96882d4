//! A self-contained page: a summary, a chart, the results with filters, and an audit's coverage.
//! The script only filters, so the page can be read without it.
//!
//! maud escapes every value that it splices in. [`sanitize`] also escapes control characters.

mod chart;
pub(super) mod layout;
mod rows;

use std::io::{self, Write};

use maud::{Markup, PreEscaped, html};

use self::chart::Chart;
use self::layout::{list, page, table_head};
use super::audit::AuditSummary;
use super::spool::Spool;
use super::terminal::sanitize;
use super::{Formatter, ObjectResults, Report, Stdout, Verdict, VerdictCounts};
use crate::exit::Status;

/// The values of [`outcome`], the most severe first.
const OUTCOMES: [&str; 7] = ["deny", "error", "warn", "audit", "not-auditable", "skip", "pass"];

/// Marks where the rows go in the page. They may not fit in memory, so they are copied in from the
/// spool. Escaped text has no `<`, and so cannot imitate the marker.
const ROWS_MARKER: &str = "<!--rows-->";

#[derive(Default)]
pub(super) struct Html {
    chart: Chart,
    rows: Spool,
}

impl Formatter for Html {
    fn add(&mut self, _: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        object.results.iter().for_each(|result| self.chart.add(object, result));
        self.rows.write_all(rows::render(object).0.as_bytes())
    }

    fn finish(
        self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        counts: &VerdictCounts,
    ) -> io::Result<()> {
        let page = render(report, counts, &self.chart).into_string();
        let (before, after) = page
            .split_once(ROWS_MARKER)
            .ok_or_else(|| io::Error::other("the page has no table of results"))?;
        out.write_all(before.as_bytes())?;
        self.rows.copy_to(out)?;
        out.write_all(after.as_bytes())
    }
}

fn render(report: &Report<'_>, counts: &VerdictCounts, chart: &Chart) -> Markup {
    let title = match report.audit {
        Some(audit) => format!("Audit of {}", sanitize(audit.cluster)),
        None => "Check of manifests".to_owned(),
    };
    let content = html! {
        (heading(&title, report, counts))
        (chart.render(counts))
        (filters(chart))
        table id="results" {
            (table_head(&["Outcome", "Policy", "Namespace", "Object", "Details"]))
            tbody { (PreEscaped(ROWS_MARKER)) }
        }
        button id="more" hidden="" { "Show more" }
        @if let Some(audit) = report.audit { (coverage(audit)) }
        @if !report.assumptions.is_empty() {
            h2 { "Assumptions" }
            (list(&report.assumptions))
        }
    };
    page(&title, include_str!("page.js"), content)
}

fn heading(title: &str, report: &Report<'_>, counts: &VerdictCounts) -> Markup {
    let (class, status) = match report.status() {
        Status::Clean => ("pass", "Nothing denied"),
        Status::Denied => ("deny", "Denied"),
        Status::Incomplete => ("error", "Incomplete"),
    };
    html! {
        header {
            h1 { (title) }
            span class={ "badge " (class) } { (status) }
        }
        p class="quiet" {
            "celgate " (env!("CARGO_PKG_VERSION"))
            @if let Some(audit) = report.audit { (audit.started.strftime(", %Y-%m-%d %H:%M UTC")) }
        }
        p id="summary" { (report.summary(counts)) }
        @if !report.errors.is_empty() {
            section class="faults error" {
                b { "Findings may be missing." }
                (list(report.errors))
            }
        }
    }
}

/// The script fills in the namespaces, from the rows.
fn filters(chart: &Chart) -> Markup {
    html! {
        h2 { "Results" }
        div id="filters" {
            label {
                "Policy "
                select id="policy" {
                    option value="" { "all" }
                    @for policy in chart.policies().map(sanitize) {
                        option value=(policy) { (policy) }
                    }
                }
            }
            label { "Namespace " select id="namespace" { option value="" { "all" } } }
            label {
                "Outcome "
                select id="outcome" {
                    option value="" { "all findings" }
                    @for outcome in OUTCOMES { option value=(outcome) { (label(outcome)) } }
                    option value="all" { "everything" }
                }
            }
            span id="count" class="quiet" role="status" {}
        }
    }
}

fn coverage(audit: &AuditSummary<'_>) -> Markup {
    html! {
        h2 { "Coverage" }
        table id="coverage" {
            (table_head(&["Resource", "Objects", "Status"]))
            tbody {
                @for listed in &audit.resources {
                    tr {
                        td { (sanitize(listed.resource)) }
                        td { (listed.objects) }
                        td class=(if listed.is_gap() { "gap" } else { "quiet" }) {
                            (sanitize(&listed.describe_status()))
                        }
                    }
                }
            }
        }
        (list(&audit.remarks()))
    }
}

/// A verdict's name on the page, which is also its CSS class.
fn outcome(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Deny => "deny",
        Verdict::Warn => "warn",
        Verdict::Audit => "audit",
        other => other.outcome(),
    }
}

fn label(outcome: &str) -> String {
    outcome.replace('-', " ")
}
