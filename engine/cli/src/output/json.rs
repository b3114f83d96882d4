//! Every result as JSON. Later versions may add fields, but none is removed or changed.

use std::io::{self, Write};

use celgate::{Diagnostic, Field, RuleResult};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Formatter, ObjectResults, Report, Stdout, Verdict, VerdictCounts, audit};

const OPENING: &str = "{\n  \"results\": [";

#[derive(Default)]
pub(super) struct Json {
    results: StreamedArray,
    explanations: Vec<Value>,
}

/// A pretty-printed array that is written an item at a time, as the first thing in a document.
#[derive(Default)]
pub(super) struct StreamedArray {
    has_items: bool,
}

/// The fields that follow `results`.
#[derive(Serialize)]
struct Trailer<'a> {
    summary: Summary,
    errors: Vec<Value>,
    assumptions: &'a [&'a str],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    skipped: &'a [&'a str],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    explanations: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repository: Option<Value>,
}

#[derive(Serialize)]
struct Entry<'a> {
    policy: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    validation: Option<usize>,
    outcome: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    undetermined: bool,
    action: String,
    message: &'a str,
    resource: Resource<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owned: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rendered: Option<&'a str>,
    fields: Vec<FieldEntry<'a>>,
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
struct FieldEntry<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    missing: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defaulted: bool,
    #[serde(rename = "mutatedBy", skip_serializing_if = "Option::is_none")]
    mutated_by: Option<&'a str>,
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

impl Formatter for Json {
    fn add(&mut self, out: &mut Stdout, object: &ObjectResults<'_, '_>) -> io::Result<()> {
        self.explanations.extend(explanations(object));
        let mut entries = object.results.iter().map(|result| entry(object, result));
        entries.try_for_each(|entry| self.results.push(out, OPENING, &entry))
    }

    fn finish(
        self: Box<Self>,
        out: &mut Stdout,
        report: &Report<'_>,
        counts: &VerdictCounts,
    ) -> io::Result<()> {
        let [pass, fail, error, skip, not_auditable] =
            ["pass", "fail", "error", "skip", "not-auditable"]
                .map(|outcome| counts.count(|verdict| verdict.outcome() == outcome));
        let not_auditable = report.audit.map(|_| not_auditable);
        let trailer = Trailer {
            summary: Summary { pass, fail, error, skip, not_auditable },
            errors: report.errors.iter().map(error_entry).collect(),
            assumptions: &report.assumptions,
            skipped: &report.skipped,
            explanations: self.explanations,
            coverage: audit::to_json(report),
            repository: report.check.and_then(|check| check.to_json()),
        };
        self.results.end(out, OPENING, &trailer)?;
        writeln!(out)
    }
}

impl StreamedArray {
    /// `opening` is the document up to and including the array's bracket.
    pub(super) fn push(
        &mut self,
        out: &mut Stdout,
        opening: &str,
        item: &impl Serialize,
    ) -> io::Result<()> {
        let prefix = if std::mem::replace(&mut self.has_items, true) { "," } else { opening };
        let item = serde_json::to_string_pretty(item)?;
        let indent = indent_of(opening);
        out.write_all(prefix.as_bytes())?;
        item.split('\n').try_for_each(|line| write!(out, "\n{indent}  {line}"))
    }

    /// Closes the array, writes the fields of `rest` after it, and closes the enclosing object.
    pub(super) fn end(
        self,
        out: &mut Stdout,
        opening: &str,
        rest: &impl Serialize,
    ) -> io::Result<()> {
        let rest = serde_json::to_string_pretty(rest)?;
        let indent = indent_of(opening);
        if self.has_items { write!(out, "\n{indent}],") } else { write!(out, "{opening}],") }?;
        let outer = indent.strip_prefix("  ").unwrap_or(indent);
        rest.split('\n').skip(1).try_for_each(|line| write!(out, "\n{outer}{line}"))
    }
}

/// The indentation of the last line of `text`.
fn indent_of(text: &str) -> &str {
    let line = text.rsplit('\n').next().unwrap_or(text);
    &line[..line.len() - line.trim_start().len()]
}

fn entry<'a>(object: &'a ObjectResults<'_, '_>, result: &'a RuleResult<'_>) -> Entry<'a> {
    Entry {
        policy: result.policy(),
        binding: result.binding(),
        rule: result.rule(),
        validation: result.validation(),
        outcome: Verdict::of(object, result).outcome(),
        undetermined: result.is_undetermined(),
        action: result.action().to_string(),
        message: result.message(),
        resource: resource(object),
        owned: object
            .owned
            .map(|owned| json!({"kind": owned.kind, "names": owned.names, "count": owned.count})),
        file: object.location.map(|location| &*location.file),
        line: object.location.map(|location| location.line),
        rendered: object.rendered,
        fields: result.fields().iter().map(field_entry).collect(),
    }
}

fn resource<'a>(object: &'a ObjectResults<'_, '_>) -> Resource<'a> {
    let subject = object.subject;
    Resource {
        api_version: &subject.api_version,
        kind: &subject.kind,
        namespace: &subject.namespace,
        name: &subject.name,
    }
}

fn field_entry(field: &Field) -> FieldEntry<'_> {
    FieldEntry {
        path: &field.path,
        value: field.value.as_deref().and_then(|value| serde_json::from_str(value).ok()),
        missing: field.missing,
        defaulted: field.defaulted,
        mutated_by: field.mutated_by.as_deref(),
        line: field.location.as_ref().map(|location| location.line),
        column: field.location.as_ref().map(|location| location.column),
    }
}

pub(super) fn error_entry(error: &Diagnostic) -> Value {
    let location = error.location.as_deref();
    json!({"message": error.message, "file": location.map(|at| &at.file), "line": location.map(|at| at.line)})
}

fn explanations(object: &ObjectResults<'_, '_>) -> Vec<Value> {
    let all = object.explanations.iter().map(|explanation| {
        let steps = explanation.steps.iter().map(
            |step| json!({"depth": step.depth, "expression": step.expression, "value": step.value}),
        );
        json!({
            "policy": explanation.policy,
            "resource": resource(object),
            "file": object.location.map(|location| &location.file),
            "line": object.location.map(|location| location.line),
            "summary": explanation.summary,
            "steps": Vec::from_iter(steps),
        })
    });
    all.collect()
}
