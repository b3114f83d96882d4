//! The table of results: a row for each, except that an object's passes share one.

use std::io::{self, Write};

use celgate::RuleResult;

use super::chart::Chart;
use super::{label, outcome, text};
use crate::output::text::counted;
use crate::output::{Judged, Verdict, describe};

pub(super) fn write(
    out: &mut impl Write,
    judged: &Judged<'_, '_>,
    chart: &mut Chart,
) -> io::Result<()> {
    let (object, mut passed) = (object_cells(judged), Vec::new());
    let mut row = |outcome: &str, policies: &[&str], details: &str| {
        let name = match policies {
            [only] => text(only),
            _ => counted(policies.len(), "policy", "policies"),
        };
        writeln!(
            out,
            r#"<tr class="{outcome}" data-policies="{}"><td><span class="badge">{}</span></td><td>{name}</td>{object}<td>{details}</td></tr>"#,
            text(&policies.join(" ")),
            label(outcome),
        )
    };
    for result in judged.results {
        let verdict = Verdict::of(result);
        chart.add(result.policy(), verdict);
        if verdict == Verdict::Pass {
            passed.push(result.policy());
        } else {
            row(outcome(verdict), &[result.policy()], &details(result, verdict))?;
        }
    }
    passed.dedup();
    if passed.is_empty() { Ok(()) } else { row("pass", &passed, "") }
}

/// The namespace and the object.
fn object_cells(judged: &Judged<'_, '_>) -> String {
    let subject = judged.subject;
    let place = judged.location.map(|location| format!("{}:{}", location.file, location.line));
    let remark = place.or_else(|| judged.owned().map(|owned| format!("in {owned}")));
    format!(
        "<td>{}</td><td>{} <b>{}</b>{}</td>",
        text(&subject.namespace),
        text(&subject.kind),
        text(&subject.name),
        remark.as_deref().map(small).unwrap_or_default(),
    )
}

fn details(result: &RuleResult<'_>, verdict: Verdict) -> String {
    let mut details = text(result.message());
    for field in result.fields() {
        let line = field.location.as_ref().map(|location| format!(" (line {})", location.line));
        details += &format!("<code>{}{}</code>", text(&describe(field)), line.unwrap_or_default());
    }
    let binding = result.binding().filter(|binding| *binding != result.policy());
    details.extend(binding.map(|binding| small(&format!("by the binding {binding}"))));
    if let Verdict::Error(action) = verdict {
        details += &small(&format!("the rule itself ended in an error, with the action {action}"));
    }
    details
}

fn small(remark: &str) -> String {
    format!("<small>{}</small>", text(remark))
}
