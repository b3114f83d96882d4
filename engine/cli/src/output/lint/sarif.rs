//! Findings as SARIF results, with a rule for each check.

use std::io;

use serde_json::json;

use super::{Linted, explanation};
use crate::output::sarif::{Sarif, message, physical};
use crate::output::{Out, Report};

pub(super) fn write(out: &mut Out, linted: &Linted<'_>) -> io::Result<()> {
    let mut sarif = Sarif::default();
    for finding in &linted.report.findings {
        let diagnostic = &finding.diagnostic;
        let lead = format!("{} ({})", diagnostic.message, linted.title(finding.document));
        let lines = Vec::from_iter([lead].into_iter().chain(explanation(finding)));
        let suppression = |reason| json!({"kind": "inSource", "justification": reason});
        let result = json!({
            "level": if diagnostic.severity == celgate::Severity::Error { "error" } else { "warning" },
            "message": message(&lines.join("\n")),
            "locations": Vec::from_iter(diagnostic.location.as_deref().map(physical)),
            "suppressions": Vec::from_iter(finding.silenced.iter().map(suppression)),
        });
        sarif.push(out, finding.check, result)?;
    }
    let assumptions = linted.report.notes.iter().map(String::as_str).collect();
    sarif.finish(out, &Report { faults: &linted.report.faults, assumptions, ..Report::default() })
}
