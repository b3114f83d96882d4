//! Every result as JSON. Fields may be added to it, but none is removed or changed.

use std::io::{self, Write};

use celgate::{Diagnostic, Field, RuleResult};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Judged, Out, Report, Sheet, Tally, Verdict, coverage};

const OPENING: &str = "{\n  \"results\": [";

#[derive(Default)]
pub(super) struct Json {
    results: Array,
    explanations: Vec<Value>,
}

/// A pretty-printed array that is written an item at a time, as the first thing in a document.
#[derive(Default)]
pub(super) struct Array {
    has_items: bool,
}

/// What follows the results.
#[derive(Serialize)]
struct Ending<'a> {
    summary: Summary,
    errors: Vec<Value>,
    assumptions: &'a [&'a str],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanations: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<Value>,
}

#[derive(Serialize)]
struct Entry<'a> {
    policy: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    validation: Option<usize>,
    outcome: &'static str,
    action: String,
    message: &'a str,
    resource: Resource<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owned: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    fields: Vec<Offender<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resource<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
struct Offender<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    missing: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defaulted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    pass: usize,
    fail: usize,
    error: usize,
    skip: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_auditable: Option<usize>,
}

impl Sheet for Json {
    fn add(&mut self, out: &mut Out, judged: &Judged<'_, '_>) -> io::Result<()> {
        self.explanations.extend(explanations(judged));
        let mut entries = judged.results.iter().map(|result| entry(judged, result));
        entries.try_for_each(|entry| self.results.push(out, OPENING, &entry))
    }

    fn end(self: Box<Self>, out: &mut Out, report: &Report<'_>, tally: &Tally) -> io::Result<()> {
        let [pass, fail, error, skip, not_auditable] =
            ["pass", "fail", "error", "skip", "not-auditable"]
                .map(|outcome| tally.count(|verdict| verdict.outcome() == outcome));
        let not_auditable = report.audit.map(|_| not_auditable);
        let ending = Ending {
            summary: Summary { pass, fail, error, skip, not_auditable },
            errors: report.faults.iter().map(fault).collect(),
            assumptions: &report.assumptions,
            explanations: self.explanations,
            coverage: coverage::to_json(report),
        };
        self.results.end(out, OPENING, &ending)?;
        writeln!(out)
    }
}

impl Array {
    /// `opening` is the document up to and including the array's bracket.
    pub(super) fn push(
        &mut self,
        out: &mut Out,
        opening: &str,
        item: &impl Serialize,
    ) -> io::Result<()> {
        let lead = if std::mem::replace(&mut self.has_items, true) { "," } else { opening };
        let (item, indent) = (serde_json::to_string_pretty(item)?, indent_of(opening));
        out.write_all(lead.as_bytes())?;
        item.split('\n').try_for_each(|line| write!(out, "\n{indent}  {line}"))
    }

    /// Also ends the object that holds the array, with the fields of `rest`.
    pub(super) fn end(self, out: &mut Out, opening: &str, rest: &impl Serialize) -> io::Result<()> {
        let (rest, indent) = (serde_json::to_string_pretty(rest)?, indent_of(opening));
        if self.has_items { write!(out, "\n{indent}],") } else { write!(out, "{opening}],") }?;
        let outer = indent.strip_prefix("  ").unwrap_or(indent);
        rest.split('\n').skip(1).try_for_each(|line| write!(out, "\n{outer}{line}"))
    }
}

/// That of its last line.
fn indent_of(text: &str) -> &str {
    let line = text.rsplit('\n').next().unwrap_or(text);
    &line[..line.len() - line.trim_start().len()]
}

fn entry<'a>(judged: &'a Judged<'_, '_>, result: &'a RuleResult<'_>) -> Entry<'a> {
    Entry {
        policy: result.policy(),
        binding: result.binding(),
        validation: result.validation(),
        outcome: Verdict::of(result).outcome(),
        action: result.action().to_string(),
        message: result.message(),
        resource: resource(judged),
        owned: judged
            .owned
            .map(|it| json!({"kind": it.kind, "names": it.names, "count": it.count})),
        file: judged.location.map(|location| &*location.file),
        line: judged.location.map(|location| location.line),
        fields: result.fields().iter().map(offender).collect(),
    }
}

fn resource<'a>(judged: &'a Judged<'_, '_>) -> Resource<'a> {
    let subject = judged.subject;
    Resource {
        api_version: &subject.api_version,
        kind: &subject.kind,
        namespace: &subject.namespace,
        name: &subject.name,
    }
}

fn offender(field: &Field) -> Offender<'_> {
    Offender {
        path: &field.path,
        value: field.value.as_deref().and_then(|value| serde_json::from_str(value).ok()),
        missing: field.missing,
        defaulted: field.defaulted,
        line: field.location.as_ref().map(|location| location.line),
        column: field.location.as_ref().map(|location| location.column),
    }
}

pub(super) fn fault(fault: &Diagnostic) -> Value {
    let location = fault.location.as_deref();
    json!({"message": fault.message, "file": location.map(|at| &at.file), "line": location.map(|at| at.line)})
}

fn explanations(judged: &Judged<'_, '_>) -> Vec<Value> {
    let all = judged.explanations.iter().map(|explanation| {
        let steps = explanation.steps.iter().map(
            |step| json!({"depth": step.depth, "expression": step.expression, "value": step.value}),
        );
        json!({
            "policy": explanation.policy,
            "resource": resource(judged),
            "file": judged.location.map(|location| &location.file),
            "line": judged.location.map(|location| location.line),
            "summary": explanation.summary,
            "steps": Vec::from_iter(steps),
        })
    });
    all.collect()
}
