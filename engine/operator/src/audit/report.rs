//! One namespace's PolicyReport, or the cluster's: every result is counted, and the first findings are listed.

use std::collections::BTreeMap;

use celgate::{Action, Outcome, RuleResult};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{Audited, Coverage};

pub(super) const API_VERSION: &str = "wgpolicyk8s.io/v1alpha2";
const SOURCE: &str = "celgate";
const OMITTED: &str = "celgate.dev/omitted-results";
/// Of a report's results. etcd takes 1.5 MiB an object.
const MOST_BYTES: usize = 128 << 10;
const MOST_MESSAGE_BYTES: usize = 1024;
const MOST_FIELDS: usize = 10;
const MOST_NOT_AUDITABLE: usize = 20;

#[derive(Default)]
pub(super) struct Report {
    summary: Summary,
    results: Vec<Box<RawValue>>,
    bytes: usize,
    omitted: usize,
    /// Results by policy. Each policy gets one entry, so that they do not crowd findings out.
    not_auditable: BTreeMap<String, usize>,
}

#[derive(Default, Serialize)]
struct Summary {
    pass: usize,
    fail: usize,
    warn: usize,
    error: usize,
    skip: usize,
}

impl Report {
    /// `room` is the number of bytes that all reports together may still take.
    pub(super) fn add(&mut self, audited: &Audited<'_, '_>, room: &mut usize) {
        for result in audited.results {
            let summary = &mut self.summary;
            if result.is_undetermined() {
                summary.skip += 1;
                *self.not_auditable.entry(result.policy().to_owned()).or_default() += 1;
                continue;
            }
            let (word, count) = match (result.outcome(), result.action()) {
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
            let entry = (self.omitted == 0).then(|| to_raw_value(&entry(audited, result, word)));
            let most = (MOST_BYTES - self.bytes).min(*room);
            match entry.and_then(Result::ok).filter(|entry| entry.get().len() <= most) {
                Some(entry) => {
                    self.bytes += entry.get().len();
                    *room -= entry.get().len();
                    self.results.push(entry);
                }
                None => self.omitted += 1,
            }
        }
    }

    /// It holds no time, so that it changes only when the findings do.
    pub(super) fn into_object(mut self, kind: &str, name: &str, coverage: &Coverage) -> Value {
        if let Some(entry) = incompleteness(coverage).and_then(|it| to_raw_value(&it).ok()) {
            self.summary.error += 1;
            self.results.insert(0, entry);
        }
        let open = self.not_auditable.iter().take(MOST_NOT_AUDITABLE).map(|(policy, count)| {
            let message = "not auditable: it depends on who asked";
            let properties = json!({"results": count.to_string()});
            json!({"source": SOURCE, "policy": policy, "result": "skip", "message": message, "properties": properties})
        });
        self.results.extend(open.filter_map(|entry| to_raw_value(&entry).ok()));
        json!({
            "apiVersion": API_VERSION,
            "kind": kind,
            "metadata": {
                "name": name,
                "labels": {"app.kubernetes.io/managed-by": SOURCE},
                "annotations": {OMITTED: self.omitted.to_string()},
            },
            "summary": self.summary,
            "results": self.results,
        })
    }
}

pub(super) fn is_up_to_date(stored: &Value, wanted: &Value) -> bool {
    ["summary", "results"].iter().all(|key| stored[key] == wanted[key])
        && stored["metadata"]["annotations"][OMITTED] == wanted["metadata"]["annotations"][OMITTED]
}

/// Fields' values stay out, since a report's readers need not be allowed to read the object.
fn entry(audited: &Audited<'_, '_>, result: &RuleResult<'_>, word: &str) -> Value {
    let (subject, message) = (audited.subject, result.message());
    let mut properties = json!({"action": result.action().to_string()});
    let paths = result.fields().iter().take(MOST_FIELDS).map(|field| field.path.as_str());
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
        "result": word,
        "message": message[..message.floor_char_boundary(MOST_MESSAGE_BYTES)],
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
    if let Some(index) = result.validation() {
        entry["rule"] = format!("validations[{index}]").into();
    }
    entry
}

/// The causes stay in the log, since they may speak of other namespaces.
fn incompleteness(coverage: &Coverage) -> Option<Value> {
    let message = "the audit was incomplete, so findings may be missing; celgate's log says why";
    (!coverage.gaps().is_empty()).then(
        || json!({"source": SOURCE, "policy": "celgate-audit", "result": "error", "message": message}),
    )
}
