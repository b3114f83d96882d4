//! Findings as JUnit cases, and one that passes for each document without any.

use std::io;

use super::{Linted, explanation};
use crate::output::Out;
use crate::output::junit::{Case, Junit};

pub(super) fn write(out: &mut Out, linted: &Linted<'_>) -> io::Result<()> {
    let mut junit = Junit::default();
    for document in 0..linted.documents.len() {
        let case = |name: &str, location, ending| Case {
            suite: "lint",
            location,
            class: linted.title(document),
            name: name.to_owned(),
            ending,
        };
        let findings = linted.report.findings.iter().filter(|finding| finding.document == document);
        if findings.clone().next().is_none() {
            junit.push(&case("has no findings", None, None))?;
        }
        for finding in findings {
            let tag = match &finding.silenced {
                Some(_) => "skipped",
                None if linted.fails(finding) => "failure",
                None => "system-out",
            };
            let diagnostic = &finding.diagnostic;
            let location = diagnostic.location.as_deref();
            let lead = location
                .iter()
                .fold(diagnostic.message.clone(), |text, at| format!("{at}: {text}"));
            let lines = [lead].into_iter().chain(explanation(finding)).collect();
            junit.push(&case(finding.check, location, Some((tag, &*diagnostic.message, lines))))?;
        }
    }
    junit.finish(out, &linted.report.faults)
}
