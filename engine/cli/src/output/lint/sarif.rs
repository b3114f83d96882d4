//! Findings as SARIF results, with a rule for each check.

use std::io;

use celgate::internal::describe_check;
use serde_json::json;

use super::{LintResults, explanation};
use crate::output::Stdout;
use crate::output::sarif::{Rule, Sarif, message, physical_location};

pub(super) fn write(out: &mut Stdout, lint: &LintResults<'_>) -> io::Result<()> {
    let mut sarif = Sarif::default();
    for finding in &lint.report.findings {
        let diagnostic = &finding.diagnostic;
        let headline = format!("{} ({})", diagnostic.message, lint.title(finding.document));
        let lines = Vec::from_iter([headline].into_iter().chain(explanation(finding)));
        let suppression = |reason| json!({"kind": "inSource", "justification": reason});
        let result = json!({
            "level": if diagnostic.severity == celgate::Severity::Error { "error" } else { "warning" },
            "message": message(&lines.join("\n")),
            "locations": Vec::from_iter(diagnostic.location.as_deref().map(physical_location)),
            "suppressions": Vec::from_iter(finding.silenced.iter().map(suppression)),
        });
        let rule = Rule {
            id: finding.check,
            title: finding.check,
            description: describe_check(finding.check),
        };
        let identity = json!([lint.title(finding.document), finding.annotation]);
        sarif.push(out, &rule, &identity, result)?;
    }
    sarif.close(out, &lint.run_report())
}
