//! Builds one report. Every result is counted, and findings are listed
//! up to a size limit.

use std::collections::BTreeMap;

use celgate::{Action, Outcome, RuleResult};
use kube::api::ApiResource;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{AuditedObject, Coverage};

/// The prefixes of the annotations `severity` and `category`, in order of precedence.
const ANNOTATION_PREFIXES: [&str; 2] = ["celgate.dev", "policies.kyverno.io"];
const SEVERITIES: [&str; 5] = ["critical", "high", "medium", "low", "info"];
const SOURCE: &str = "celgate";
const OMITTED_ANNOTATION: &str = "celgate.dev/omitted-results";
/// The size limit for one report's results, well under etcd's 1.5 MiB for an object.
const MAX_RESULT_BYTES: usize = 128 << 10;
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_FIELDS: usize = 10;
const MAX_NOT_AUDITABLE_POLICIES: usize = 20;

#[derive(Clone, Default)]
pub(super) struct Report {
    summary: Summary,
    results: Vec<Box<RawValue>>,
    bytes: usize,
    /// The number of findings that did not fit.
    omitted: usize,
    /// The number of undetermined results of each policy. A policy gets one entry for all of them,
    /// so that they do not crowd out findings.
    not_auditable: BTreeMap<String, usize>,
}

#[derive(Clone, Default, Serialize)]
struct Summary {
    pass: usize,
    fail: usize,
    warn: usize,
    error: usize,
    skip: usize,
}

impl Report {
    /// `budget` is the number of bytes that all reports together may still take.
    pub(super) fn add(&mut self, audited: &AuditedObject<'_, '_>, budget: &mut usize) {
        for result in audited.results {
            let summary = &mut self.summary;
            if result.is_undetermined() {
                summary.skip += 1;
                *self.not_auditable.entry(result.policy().to_owned()).or_default() += 1;
                continue;
            }
            let (outcome, count) = match (result.outcome(), result.action()) {
                (Outcome::Pass, _) => ("pass", &mut summary.pass),
                (Outcome::Fail, Action::Warn) => ("warn", &mut summary.warn),
                (Outcome::Fail, _) => ("fail", &mut summary.fail),
                (Outcome::Error, _) => ("error", &mut summary.error),
                (Outcome::Skip, _) => ("skip", &mut summary.skip),
            };
            *count += 1;
            if !result.is_violation() {
                continue;
            }
            let entry = (self.omitted == 0).then(|| to_raw_value(&entry(audited, result, outcome)));
            let available = (MAX_RESULT_BYTES - self.bytes).min(*budget);
            match entry.and_then(Result::ok).filter(|entry| entry.get().len() <= available) {
                Some(entry) => {
                    self.bytes += entry.get().len();
                    *budget -= entry.get().len();
                    self.results.push(entry);
                }
                None => self.omitted += 1,
            }
        }
    }

    /// The report has no timestamp, so that it changes, and is written, only when the findings
    /// change.
    pub(super) fn into_object(
        mut self,
        resource: &ApiResource,
        name: &str,
        coverage: &Coverage,
    ) -> Value {
        if let Some(entry) = incomplete_entry(coverage).and_then(|entry| to_raw_value(&entry).ok())
        {
            self.summary.error += 1;
            self.results.insert(0, entry);
        }
        let not_auditable =
            self.not_auditable.iter().take(MAX_NOT_AUDITABLE_POLICIES).map(|(policy, count)| {
                let message = "not auditable: it depends on who asked";
                let properties = json!({"results": count.to_string()});
                json!({
                    "source": SOURCE,
                    "policy": policy,
                    "result": "skip",
                    "message": message,
                    "properties": properties,
                })
            });
        self.results.extend(not_auditable.filter_map(|entry| to_raw_value(&entry).ok()));
        json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {
                "name": name,
                "labels": {"app.kubernetes.io/managed-by": SOURCE},
                "annotations": {OMITTED_ANNOTATION: self.omitted.to_string()},
            },
            "summary": self.summary,
            "results": self.results,
        })
    }
}

pub(super) fn is_up_to_date(stored: &Value, desired: &Value) -> bool {
    ["summary", "results"].iter().all(|key| stored[key] == desired[key])
        && stored["metadata"]["annotations"][OMITTED_ANNOTATION]
            == desired["metadata"]["annotations"][OMITTED_ANNOTATION]
}

/// One entry of `results`. The values of fields are left out, since a report's readers may not be
/// allowed to read the object.
fn entry(audited: &AuditedObject<'_, '_>, result: &RuleResult<'_>, outcome: &str) -> Value {
    let subject = audited.subject;
    let message = result.message();
    let mut properties = json!({"action": result.action().to_string()});
    let paths = result.fields().iter().take(MAX_FIELDS).map(|field| field.path.as_str());
    let owned = audited.owned;
    for (key, value) in [
        ("binding", result.binding().map(str::to_owned)),
        ("fields", Some(Vec::from_iter(paths).join(", ")).filter(|paths| !paths.is_empty())),
        ("ownedKind", owned.map(|owned| owned.kind.to_owned())),
        ("ownedNames", owned.map(|owned| owned.names.join(", "))),
        ("ownedCount", owned.map(|owned| owned.count.to_string())),
    ] {
        if let Some(value) = value {
            properties[key] = value.into();
        }
    }
    let mut entry = json!({
        "source": SOURCE,
        "policy": result.policy(),
        "result": outcome,
        "message": message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)],
        "resources": [{
            "apiVersion": subject.api_version,
            "kind": subject.kind,
            "name": subject.name,
            "uid": subject.uid,
        }],
        "properties": properties,
    });
    if !subject.namespace.is_empty() {
        entry["resources"][0]["namespace"] = subject.namespace.as_str().into();
    }
    let by_index = || result.validation().map(|index| format!("validations[{index}]"));
    let annotation = |key: &str| {
        let values =
            ANNOTATION_PREFIXES.map(|prefix| result.policy_annotation(&format!("{prefix}/{key}")));
        values.into_iter().find(|value| !value.is_empty()).map(str::to_owned)
    };
    // The CRDs refuse a whole report for a severity that they do not know.
    let severity = annotation("severity")
        .map(|it| it.to_ascii_lowercase())
        .filter(|it| SEVERITIES.contains(&&**it));
    for (key, value) in [
        ("rule", result.rule().map(str::to_owned).or_else(by_index)),
        ("severity", severity),
        ("category", annotation("category")),
    ] {
        if let Some(value) = value {
            entry[key] = value.into();
        }
    }
    entry
}

/// The entry that marks an incomplete audit. The causes go only to the log, since they can mention
/// other namespaces.
fn incomplete_entry(coverage: &Coverage) -> Option<Value> {
    let message = "the audit was incomplete, so findings may be missing; celgate's log says why";
    let entry =
        json!({"source": SOURCE, "policy": "celgate-audit", "result": "error", "message": message});
    (!coverage.gaps().is_empty()).then_some(entry)
}
