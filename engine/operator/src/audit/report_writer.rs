//! Maintains one report in each namespace and one for the cluster, writing only those
//! that have changed.

use std::collections::BTreeMap;

use kube::api::{ApiResource, ListParams, Patch, PatchParams};
use serde_json::Value;
use tokio::runtime::Handle;

use super::error::ReportError;
use super::pager::Lister;
use super::report::{Report, is_up_to_date};
use super::{AuditedObject, Coverage};
use crate::Settings;
use crate::client::{self, ApiError, DynamicApi};
use crate::lookups::cache::ClusterCache;

/// The size limit for the results of all reports together. It bounds both celgate's memory and the
/// space used in etcd.
const MAX_TOTAL_BYTES: usize = 32 << 20;
const PAGE_SIZE: u32 = 20;
/// Each API with the plural of its namespaced reports. Both have the same fields.
const REPORT_APIS: [(&str, &str); 2] =
    [("wgpolicyk8s.io/v1alpha2", "policyreports"), ("openreports.io/v1alpha1", "reports")];

pub(super) struct Reports {
    /// The key "" holds the report for cluster-scoped objects.
    by_namespace: BTreeMap<String, Report>,
    budget: usize,
}

impl Default for Reports {
    fn default() -> Self {
        Reports { by_namespace: BTreeMap::new(), budget: MAX_TOTAL_BYTES }
    }
}

/// Writes the reports of one audit. Writing blocks, so do not do it from an async task.
pub(super) struct ReportWriter<'a> {
    pub(super) runtime: &'a Handle,
    pub(super) cache: &'a ClusterCache,
    pub(super) settings: &'a Settings,
    pub(super) coverage: &'a Coverage,
}

impl Reports {
    pub(super) fn add(&mut self, audited: &AuditedObject<'_, '_>) {
        let report = self.by_namespace.entry(audited.subject.namespace.clone()).or_default();
        report.add(audited, &mut self.budget);
    }
}

impl ReportWriter<'_> {
    /// Returns how many reports were written, or the first error. A kind of report whose CRD is not
    /// installed is skipped.
    pub(super) fn write(&self, reports: Reports) -> Result<usize, ReportError> {
        let mut namespaced = reports.by_namespace;
        let cluster_wide = BTreeMap::from_iter(namespaced.remove_entry(""));
        let mut outcomes = Vec::new();
        for (api_version, plural) in REPORT_APIS {
            let served = self.runtime.block_on(self.cache.discovery.fetch_resources(api_version));
            let served = served.map_err(ReportError::Discovery)?;
            let find = |plural: &str| served.iter().find(|found| found.resource.plural == plural);
            if let Some(found) = find(plural) {
                outcomes.extend(self.reconcile(&found.resource, &namespaced));
            }
            if let Some(found) = find(&format!("cluster{plural}"))
                && self.settings.watch_namespaces.is_empty()
            {
                outcomes.extend(self.reconcile(&found.resource, &cluster_wide));
            }
        }
        outcomes.into_iter().map(|outcome| outcome.map(usize::from)).sum()
    }

    /// Brings the reports of one kind up to date. Each outcome says whether that report was
    /// written. A report whose objects are gone is emptied, so that celgate needs no permission to
    /// delete.
    fn reconcile(
        &self,
        resource: &ApiResource,
        reports: &BTreeMap<String, Report>,
    ) -> Vec<Result<bool, ReportError>> {
        let ReportWriter { runtime, cache, settings, coverage } = *self;
        let name = &settings.name;
        let mut reports = BTreeMap::from_iter(reports);
        let reconcile = |namespace: &str, report: Report, stored: &Value| {
            let desired = report.into_object(resource, name, coverage);
            match is_up_to_date(stored, &desired) {
                true => Ok(false),
                false => runtime.block_on(apply(cache, resource, namespace, name, desired)),
            }
        };
        let page = ListParams::default().fields(&format!("metadata.name={name}")).limit(PAGE_SIZE);
        let lister = Lister::new(&cache.client, &settings.watch_namespaces, page);
        let mut pager = lister.start(runtime, resource);
        let mut outcomes = Vec::new();
        while let Some(item) = pager.next_if(|_| true) {
            let namespace = &item.metadata.namespace;
            let stored = serde_json::from_str(&item.json).unwrap_or_default();
            let report = reports.remove(namespace).cloned().unwrap_or_default();
            outcomes.push(reconcile(namespace, report, &stored));
        }
        if let Some(error) = pager.error {
            outcomes.push(Err(ReportError::List(error)));
        } else {
            outcomes.extend(
                reports
                    .into_iter()
                    .map(|(namespace, report)| reconcile(namespace, report.clone(), &Value::Null)),
            );
        }
        outcomes
    }
}

/// Returns whether the report was written, which it is not in a deleted or terminating namespace.
///
/// Server-side apply is used because, unlike a create, it has the object's name in its URL. RBAC
/// can then limit celgate to that one name.
async fn apply(
    cache: &ClusterCache,
    resource: &ApiResource,
    namespace: &str,
    name: &str,
    report: Value,
) -> Result<bool, ReportError> {
    let objects = DynamicApi::new(&cache.client, resource.clone(), namespace);
    let params = PatchParams::apply("celgate").force();
    match client::call(objects.api.patch(name, &params, &Patch::Apply(report))).await {
        Ok(_) => Ok(true),
        Err(ApiError::NotFound(_)) => Ok(false),
        Err(error) if is_namespace_terminating(&error) => Ok(false),
        Err(error) => Err(ReportError::Apply(error)),
    }
}

fn is_namespace_terminating(error: &ApiError) -> bool {
    let details = error.status().and_then(|status| status.details.as_ref());
    details.is_some_and(|details| {
        details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    })
}
