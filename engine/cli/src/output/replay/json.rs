//! A replay's results, for programs.

use std::io::{self, Write};

use celgate_journal::{Registration, Source};
use serde_json::{Value, json};

use super::{Report, ending_name};
use crate::output::Stdout;
use crate::replay::changes::{Change, Changes};

pub(crate) fn write(out: &mut Stdout, report: &Report) -> io::Result<()> {
    let Report { changes, coverage, untested, .. } = report;
    let untested = untested.iter().map(|((registration, group, resource), operations)| {
        let reason = match registration {
            Registration::Never => "notRegistered",
            Registration::Partly => "partlySent",
            Registration::Unknown | Registration::Always => "notSeen",
        };
        json!({"group": group, "resource": resource, "operations": operations, "reason": reason})
    });
    let mut document = json!({
        "newlyDenied": groups(changes, Change::Denied),
        "newlyAllowed": groups(changes, Change::Allowed),
        "mutatedDifferently": groups(changes, Change::Mutated),
        "undetermined": groups(changes, Change::Undetermined),
        "newlyFlagged": groups(changes, Change::Flagged),
        "summary": {
            "requests": changes.requests,
            "unmatched": changes.unmatched,
            "newlyDenied": changes.count(Change::Denied),
            "newlyAllowed": changes.count(Change::Allowed),
            "undetermined": changes.count(Change::Undetermined),
            "newlyFlagged": changes.count(Change::Flagged),
        },
        "coverage": {
            "since": coverage.window.since,
            "until": coverage.window.until,
            "sources": Vec::from_iter(coverage.sources.iter().map(source)),
            "gaps": coverage.gaps,
        },
        "unsent": Vec::from_iter(untested),
        "assumptions": Vec::from_iter(report.assumptions()),
        "skipped": report.skipped,
    });
    if let count @ 1.. = changes.count(Change::Mutated) {
        document["summary"]["mutatedDifferently"] = count.into();
    }
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn groups(changes: &Changes, wanted: Change) -> Vec<Value> {
    let mut groups = Vec::new();
    for ((_, policy), by_user) in changes.by_policy.iter().filter(|(key, _)| key.0 == wanted) {
        for (user, by_object) in by_user {
            groups.extend(by_object.iter().map(|(target, group)| {
                json!({
                    "policy": policy,
                    "user": user,
                    "resource": {"kind": target.kind, "namespace": target.namespace, "name": target.name},
                    "requests": group.requests,
                    "operations": group.operations,
                    "first": group.first,
                    "last": group.last,
                    "uids": group.uids,
                    "message": group.reason.message,
                    "fields": group.reason.fields,
                })
            }));
        }
    }
    groups
}

fn source(source: &Source) -> Value {
    let (from, to) = source.span.unzip();
    json!({
        "name": source.name,
        "replica": source.replica,
        "from": from,
        "to": to,
        "ending": ending_name(source.ending),
        "refused": source.refused,
    })
}
