//! An audit's coverage: what it checked and what it left out.
//!
//! These types mirror the operator's, so that the formats compile without the feature `cluster`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::terminal::sanitize;
use super::{Report, Stdout, pluralize};

pub(crate) struct AuditSummary<'a> {
    /// The API server's host and port.
    pub(crate) cluster: &'a str,
    pub(crate) started: jiff::Timestamp,
    pub(crate) resources: Vec<ResourceCoverage<'a>>,
    /// The only namespaces that were audited. Empty for all.
    pub(crate) namespaces: &'a [String],
    pub(crate) excluded_namespaces: &'a [String],
    /// The number of objects whose verdict depends on the requesting user.
    pub(crate) undetermined: usize,
    /// The number of objects that are reported under their controllers.
    pub(crate) under_controllers: usize,
    /// For each policy that depends on the requesting user, the number of objects affected.
    pub(crate) not_auditable: &'a BTreeMap<String, usize>,
    pub(crate) unmatched_policies: &'a [String],
}

pub(crate) struct ResourceCoverage<'a> {
    /// Such as `deployments.apps`.
    pub(crate) resource: &'a str,
    pub(crate) objects: usize,
    pub(crate) status: ListStatus,
    /// Why the list is not complete, or "".
    pub(crate) cause: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "only `audit` lists resources"))]
pub(crate) enum ListStatus {
    Complete,
    /// The options leave the resource out.
    Excluded,
    Forbidden,
    Failed,
}

/// Objects of one controller that all have the same results.
#[derive(Clone, Copy)]
pub(crate) struct OwnedObjects<'a> {
    pub(crate) kind: &'a str,
    /// The names of the first few objects.
    pub(crate) names: &'a [String],
    pub(crate) count: usize,
}

impl AuditSummary<'_> {
    pub(super) fn write_text(&self, out: &mut Stdout) -> io::Result<()> {
        writeln!(out, "Coverage of {}:", sanitize(self.cluster))?;
        let width = self.resources.iter().map(|listed| listed.resource.len()).max().unwrap_or(0);
        for listed in &self.resources {
            let resource = sanitize(listed.resource);
            let status = listed.describe_status();
            writeln!(out, "  {resource:width$} {:>7}  {}", listed.objects, sanitize(&status))?;
        }
        for remark in self.remarks() {
            writeln!(out, "  {}", sanitize(&remark))?;
        }
        writeln!(out)
    }

    /// The limits of the audit that the table of resources does not show.
    pub(super) fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for (label, namespaces) in [
            ("only these namespaces were audited", self.namespaces),
            ("these namespaces were left out", self.excluded_namespaces),
        ] {
            if !namespaces.is_empty() {
                remarks.push(format!("{label}: {}", namespaces.join(", ")));
            }
        }
        if self.under_controllers > 0 {
            remarks.push(pluralize(
                self.under_controllers,
                "object is reported under its controller",
                "objects are reported under their controllers",
            ));
        }
        remarks.extend(self.not_auditable.iter().map(|(policy, count)| {
            let objects = pluralize(*count, "object", "objects");
            format!("{policy} is not auditable for {objects}: it depends on who asked")
        }));
        if !self.not_auditable.is_empty() {
            remarks.push("with --as USER, the objects are judged as if that user asked".to_owned());
        }
        let unmatched = self.unmatched_policies.iter();
        remarks
            .extend(unmatched.map(|policy| format!("{policy} matched the creation of no object")));
        remarks
    }
}

impl ResourceCoverage<'_> {
    /// Whether objects that should have been audited were not.
    pub(super) fn is_gap(&self) -> bool {
        matches!(self.status, ListStatus::Forbidden | ListStatus::Failed)
    }

    /// Such as `complete`, or `forbidden: ` and the cause.
    pub(super) fn describe_status(&self) -> String {
        match self.status {
            ListStatus::Complete => self.status.as_str().to_owned(),
            status => format!("{}: {}", status.as_str(), self.cause),
        }
    }
}

impl ListStatus {
    fn as_str(self) -> &'static str {
        match self {
            ListStatus::Complete => "complete",
            ListStatus::Excluded => "excluded",
            ListStatus::Forbidden => "forbidden",
            ListStatus::Failed => "failed",
        }
    }
}

/// The excluded resources and the remarks, for formats that have no table of resources.
pub(super) fn notes(report: &Report<'_>) -> Vec<String> {
    let Some(audit) = report.audit else { return Vec::new() };
    let excluded = audit.resources.iter().filter(|listed| listed.status == ListStatus::Excluded);
    let excluded =
        excluded.map(|listed| format!("{} are {}", listed.resource, listed.describe_status()));
    excluded.chain(audit.remarks()).collect()
}

pub(super) fn to_json(report: &Report<'_>) -> Option<Value> {
    let audit = report.audit?;
    let resources = audit.resources.iter().map(|listed| {
        let ResourceCoverage { resource, objects, status, cause } = listed;
        let cause = Some(cause).filter(|cause| !cause.is_empty());
        json!({"resource": resource, "objects": objects, "status": status.as_str(), "cause": cause})
    });
    let not_auditable = audit.not_auditable.iter();
    let not_auditable =
        not_auditable.map(|(policy, objects)| json!({"policy": policy, "objects": objects}));
    Some(json!({
        "cluster": audit.cluster,
        "started": format!("{:.0}", audit.started),
        "complete": report.errors.is_empty(),
        "objects": report.objects,
        "denied": report.denied,
        "undetermined": audit.undetermined,
        "namespaces": audit.namespaces,
        "excludedNamespaces": audit.excluded_namespaces,
        "underControllers": audit.under_controllers,
        "resources": Vec::from_iter(resources),
        "notAuditable": Vec::from_iter(not_auditable),
        "unmatchedPolicies": audit.unmatched_policies,
    }))
}
