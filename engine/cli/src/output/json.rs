//! Every result as JSON. Fields may be added to it, but none is removed or changed.

use std::io::{self, Write};

use celgate::{Diagnostic, Field, Outcome, RuleResult};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Judged, Out, Report};

#[derive(Serialize)]
struct Document<'a> {
    results: Vec<Entry<'a>>,
    summary: Summary,
    errors: Vec<Value>,
    assumptions: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanations: Vec<Value>,
}

#[derive(Serialize)]
struct Entry<'a> {
    policy: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    validation: Option<usize>,
    outcome: String,
    action: String,
    message: &'a str,
    resource: Resource<'a>,
    file: &'a str,
    line: usize,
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
    line: Option<usize>,
    column: Option<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    pass: usize,
    fail: usize,
    error: usize,
    skip: usize,
}

pub(super) fn write(out: &mut Out, report: &Report<'_>) -> io::Result<()> {
    let [pass, fail, error, skip] = [Outcome::Pass, Outcome::Fail, Outcome::Error, Outcome::Skip]
        .map(|outcome| report.count(outcome));
    let document = Document {
        results: report.results().map(|(judged, result)| entry(judged, result)).collect(),
        summary: Summary { pass, fail, error, skip },
        errors: report.faults.iter().map(fault).collect(),
        assumptions: report.assumptions(),
        explanations: report.judged.iter().flat_map(explanations).collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn entry<'a>(judged: &'a Judged<'_>, result: &'a RuleResult<'_>) -> Entry<'a> {
    Entry {
        policy: result.policy(),
        binding: result.binding(),
        validation: result.validation(),
        outcome: result.outcome().to_string(),
        action: result.action().to_string(),
        message: result.message(),
        resource: resource(judged),
        file: &judged.location.file,
        line: judged.location.line,
        fields: result.fields().iter().map(offender).collect(),
    }
}

fn resource<'a>(judged: &'a Judged<'_>) -> Resource<'a> {
    let subject = judged.decision.subject();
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

fn fault(fault: &Diagnostic) -> Value {
    let location = fault.location.as_deref();
    json!({"message": fault.message, "file": location.map(|at| &at.file), "line": location.map(|at| at.line)})
}

fn explanations(judged: &Judged<'_>) -> Vec<Value> {
    let all = judged.decision.explanations().iter().map(|explanation| {
        let steps = explanation.steps.iter().map(
            |step| json!({"depth": step.depth, "expression": step.expression, "value": step.value}),
        );
        json!({
            "policy": explanation.policy,
            "resource": resource(judged),
            "file": judged.location.file,
            "line": judged.location.line,
            "summary": explanation.summary,
            "steps": Vec::from_iter(steps),
        })
    });
    all.collect()
}
