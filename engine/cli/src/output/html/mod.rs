//! One page that needs nothing else: a summary, a chart, the results with filters, and an audit's
//! coverage. The script only filters, so the page can be read without it.

mod chart;
mod rows;

use std::io::{self, Write};

use quick_xml::escape::escape;

use self::chart::Chart;
use super::spool::Spool;
use super::terminal::printable;
use super::{Audit, Judged, Out, Report, Sheet, Tally, Verdict, coverage};
use crate::commands::Status;

/// The values of [`outcome`], the gravest first.
const OUTCOMES: [&str; 7] = ["deny", "error", "warn", "audit", "not-auditable", "skip", "pass"];

#[derive(Default)]
pub(super) struct Html {
    chart: Chart,
    rows: Spool,
}

impl Sheet for Html {
    fn add(&mut self, _: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()> {
        rows::write(&mut self.rows, judged, &mut self.chart)
    }

    fn end(self: Box<Self>, out: &mut Out, report: &Report<'_>, tally: &Tally) -> io::Result<()> {
        let title = match report.audit {
            Some(audit) => format!("Audit of {}", text(audit.cluster)),
            None => "Check of manifests".to_owned(),
        };
        open_page(out, &title, include_str!("page.js"))?;
        heading(out, &title, report, tally)?;
        self.chart.write(out, tally)?;
        filters(out, &self.chart)?;
        writeln!(out, r#"<table id="results">"#)?;
        column_names(out, &["Outcome", "Policy", "Namespace", "Object", "Details"])?;
        self.rows.empty_into(out)?;
        writeln!(out, r#"</tbody></table><button id="more" hidden="">Show more</button>"#)?;
        report.audit.into_iter().try_for_each(|audit| write_coverage(out, audit))?;
        if !report.assumptions.is_empty() {
            writeln!(out, "<h2>Assumptions</h2>")?;
            list(out, &report.assumptions)?;
        }
        writeln!(out, "</main>\n</body>\n</html>")
    }
}

/// `title` is markup.
pub(super) fn open_page(out: &mut Out, title: &str, script: &str) -> io::Result<()> {
    write!(
        out,
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<title>{title} · celgate</title>
<style>
{}</style>
<script>
{script}</script>
</head>
<body>
<main>
"#,
        include_str!("page.css"),
    )
}

fn heading(out: &mut Out, title: &str, report: &Report<'_>, tally: &Tally) -> io::Result<()> {
    let (class, status) = match report.status() {
        Status::Clean => ("pass", "Nothing denied"),
        Status::Denied => ("deny", "Denied"),
        Status::Incomplete => ("error", "Incomplete"),
    };
    let started = report.audit.map(|audit| audit.started.strftime(", %Y-%m-%d %H:%M UTC"));
    writeln!(
        out,
        r#"<header><h1>{title}</h1><span class="badge {class}">{status}</span></header>
<p class="quiet">celgate {}{}</p><p id="summary">{}</p>"#,
        env!("CARGO_PKG_VERSION"),
        started.map(|started| started.to_string()).unwrap_or_default(),
        text(&report.summary(tally)),
    )?;
    if !report.faults.is_empty() {
        writeln!(out, r#"<section class="faults error"><b>Findings may be missing.</b>"#)?;
        list(out, report.faults)?;
        writeln!(out, "</section>")?;
    }
    Ok(())
}

/// The script adds the namespaces.
fn filters(out: &mut Out, chart: &Chart) -> io::Result<()> {
    let option = |value: &str, label: &str| format!(r#"<option value="{value}">{label}</option>"#);
    let policies = String::from_iter(chart.policies().map(text).map(|name| option(&name, &name)));
    let outcomes = String::from_iter(OUTCOMES.map(|outcome| option(outcome, &label(outcome))));
    writeln!(
        out,
        r#"<h2>Results</h2><div id="filters">
<label>Policy <select id="policy"><option value="">all</option>{policies}</select></label>
<label>Namespace <select id="namespace"><option value="">all</option></select></label>
<label>Outcome <select id="outcome"><option value="">all findings</option>{outcomes}<option value="all">everything</option></select></label>
<span id="count" class="quiet" role="status"></span></div>"#
    )
}

fn write_coverage(out: &mut Out, audit: Audit<'_>) -> io::Result<()> {
    writeln!(out, r#"<h2>Coverage</h2><table id="coverage">"#)?;
    column_names(out, &["Resource", "Objects", "Status"])?;
    for listed in &audit.coverage.resources {
        let (resource, reach) = (text(&listed.resource), text(&coverage::reach(listed)));
        let class = if listed.is_gap() { "gap" } else { "quiet" };
        let objects = listed.objects;
        writeln!(
            out,
            r#"<tr><td>{resource}</td><td>{objects}</td><td class="{class}">{reach}</td></tr>"#
        )?;
    }
    writeln!(out, "</tbody></table>")?;
    list(out, &coverage::remarks(audit.coverage))
}

/// Also opens the table's body.
pub(super) fn column_names(out: &mut Out, names: &[&str]) -> io::Result<()> {
    let cells = String::from_iter(names.iter().map(|name| format!("<th>{name}</th>")));
    writeln!(out, "<thead><tr>{cells}</tr></thead><tbody>")
}

pub(super) fn list(out: &mut Out, items: &[impl ToString]) -> io::Result<()> {
    let items = items.iter().map(|item| format!("<li>{}</li>", text(&item.to_string())));
    writeln!(out, "<ul>{}</ul>", String::from_iter(items))
}

/// Also its CSS class.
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

/// Users' text, for an element's content or an attribute in quotes.
pub(super) fn text(text: &str) -> String {
    escape(printable(text)).into_owned()
}
