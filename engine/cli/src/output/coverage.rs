//! What an audit saw and what it did not, for people and for programs.

use std::io::{self, Write};

use celgate_server::cluster::audit::{Coverage, Listed, Reach};
use serde_json::{Value, json};

use super::terminal::printable;
use super::text::counted;
use super::{Audit, Out, Report};

pub(super) fn write(out: &mut Out, audit: Audit<'_>) -> io::Result<()> {
    writeln!(out, "Coverage of {}:", printable(audit.cluster))?;
    let resources = &audit.coverage.resources;
    let width = resources.iter().map(|listed| listed.resource.len()).max().unwrap_or(0);
    for listed in resources {
        let resource = printable(&listed.resource);
        writeln!(out, "  {resource:width$} {:>7}  {}", listed.objects, printable(&reach(listed)))?;
    }
    for remark in remarks(audit.coverage) {
        writeln!(out, "  {}", printable(&remark))?;
    }
    writeln!(out)
}

/// Such as `complete`, or `forbidden: ` and the cause.
pub(super) fn reach(listed: &Listed) -> String {
    match listed.reach {
        Reach::Complete => listed.reach.as_str().to_owned(),
        reach => format!("{}: {}", reach.as_str(), listed.cause),
    }
}

/// What the list of resources does not show.
pub(super) fn remarks(coverage: &Coverage) -> Vec<String> {
    let mut remarks = Vec::new();
    for (lead, namespaces) in [
        ("only these namespaces were audited", &coverage.namespaces),
        ("these namespaces were left out", &coverage.excluded_namespaces),
    ] {
        remarks
            .extend((!namespaces.is_empty()).then(|| format!("{lead}: {}", namespaces.join(", "))));
    }
    if let count @ 1.. = coverage.under_controllers {
        let (one, many) = (
            "object is reported under its controller",
            "objects are reported under their controllers",
        );
        remarks.push(counted(count, one, many));
    }
    remarks.extend(coverage.not_auditable.iter().map(|(policy, count)| {
        let objects = counted(*count, "object", "objects");
        format!("{policy} is not auditable for {objects}: it depends on who asked")
    }));
    if !coverage.not_auditable.is_empty() {
        remarks.push("with --as USER, the objects are judged as if that user asked".to_owned());
    }
    let unmatched = coverage.unmatched_policies.iter();
    remarks.extend(unmatched.map(|policy| format!("{policy} matched the creation of no object")));
    remarks
}

/// The resources that the options left out, and the remarks, for formats that have no table.
pub(super) fn notes(report: &Report<'_>) -> Vec<String> {
    let Some(Audit { coverage, .. }) = report.audit else { return Vec::new() };
    let excluded = coverage.resources.iter().filter(|listed| listed.reach == Reach::Excluded);
    let excluded = excluded.map(|listed| format!("{} are {}", listed.resource, reach(listed)));
    excluded.chain(remarks(coverage)).collect()
}

pub(super) fn to_json(report: &Report<'_>) -> Option<Value> {
    let Audit { cluster, started, coverage } = report.audit?;
    let resource = |listed: &Listed| {
        let Listed { resource, objects, reach, cause, .. } = listed;
        let cause = Some(cause).filter(|cause| !cause.is_empty());
        json!({"resource": resource, "objects": objects, "status": reach.as_str(), "cause": cause})
    };
    let not_auditable = coverage.not_auditable.iter();
    Some(json!({
        "cluster": cluster,
        "started": format!("{started:.0}"),
        "complete": report.faults.is_empty(),
        "objects": report.objects,
        "denied": report.denied,
        "undetermined": coverage.undetermined,
        "namespaces": coverage.namespaces,
        "excludedNamespaces": coverage.excluded_namespaces,
        "underControllers": coverage.under_controllers,
        "resources": Vec::from_iter(coverage.resources.iter().map(resource)),
        "notAuditable": Vec::from_iter(not_auditable.map(|it| json!({"policy": it.0, "objects": it.1}))),
        "unmatchedPolicies": coverage.unmatched_policies,
    }))
}
