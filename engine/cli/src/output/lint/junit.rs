//! Findings as JUnit cases. A document without findings gets one passing case.

use std::io;

use super::{LintResults, explanation};
use crate::output::Stdout;
use crate::output::junit::{Case, Junit};

pub(super) fn write(out: &mut Stdout, lint: &LintResults<'_>) -> io::Result<()> {
    let mut junit = Junit::default();
    for document in 0..lint.documents.len() {
        let case = |name: &str, location, child| Case {
            suite: "lint",
            location,
            class: lint.title(document),
            name: name.to_owned(),
            child,
        };
        let findings = lint.report.findings.iter().filter(|finding| finding.document == document);
        if findings.clone().next().is_none() {
            junit.push(&case("has no findings", None, None))?;
        }
        for finding in findings {
            let tag = match &finding.silenced {
                Some(_) => "skipped",
                None if lint.fails(finding) => "failure",
                None => "system-out",
            };
            let diagnostic = &finding.diagnostic;
            let location = diagnostic.location.as_deref();
            let headline = location
                .iter()
                .fold(diagnostic.message.clone(), |text, at| format!("{at}: {text}"));
            let lines = [headline].into_iter().chain(explanation(finding)).collect();
            junit.push(&case(finding.check, location, Some((tag, &*diagnostic.message, lines))))?;
        }
    }
    junit.close(out, &lint.run_report())
}
