//! Keeps one PolicyReport in each namespace and one for the cluster, and writes only those that have changed.

use std::collections::BTreeMap;

use kube::Error;
use kube::api::{ApiResource, ListParams, Patch, PatchParams};
use serde_json::Value;
use tokio::runtime::Handle;

use super::pager::Lister;
use super::report::{API_VERSION, Report, is_up_to_date};
use super::{Audited, Coverage};
use crate::Settings;
use crate::client::dynamic::{self as api, Objects};
use crate::lookups::cache::LiveState;

/// Of all reports' results together, which bounds both this process and etcd.
const MOST_BYTES: usize = 32 << 20;
const PAGE_SIZE: u32 = 20;

pub(super) struct Reports {
    /// "" for cluster-scoped objects.
    by_namespace: BTreeMap<String, Report>,
    room: usize,
}

impl Default for Reports {
    fn default() -> Self {
        Reports { by_namespace: BTreeMap::new(), room: MOST_BYTES }
    }
}

/// Writes the reports of one audit. Its methods block, so it must be used off the async workers.
pub(super) struct Writer<'a> {
    pub(super) runtime: &'a Handle,
    pub(super) state: &'a LiveState,
    pub(super) settings: &'a Settings,
    pub(super) coverage: &'a Coverage,
}

impl Reports {
    pub(super) fn add(&mut self, audited: &Audited<'_, '_>) {
        let report = self.by_namespace.entry(audited.subject.namespace.clone()).or_default();
        report.add(audited, &mut self.room);
    }
}

impl Writer<'_> {
    /// Gives how many were written, or the first fault. A kind that is not installed gets none.
    pub(super) fn write(&self, reports: Reports) -> Result<usize, String> {
        let served = self.runtime.block_on(self.state.discovery.ask(API_VERSION))?;
        let find = |plural: &str| served.iter().find(|found| found.resource.plural == plural);
        let mut namespaced = reports.by_namespace;
        let cluster_wide = BTreeMap::from_iter(namespaced.remove_entry(""));
        let mut outcomes = Vec::new();
        if let Some(found) = find("policyreports") {
            outcomes.extend(self.keep(&found.resource, namespaced));
        }
        if let Some(found) = find("clusterpolicyreports")
            && self.settings.watch_namespaces.is_empty()
        {
            outcomes.extend(self.keep(&found.resource, cluster_wide));
        }
        outcomes.into_iter().map(|outcome| outcome.map(usize::from)).sum()
    }

    /// A report whose objects are gone is emptied, so that no permission to delete is needed.
    fn keep(
        &self,
        resource: &ApiResource,
        mut reports: BTreeMap<String, Report>,
    ) -> Vec<Result<bool, String>> {
        let Writer { runtime, state, settings, coverage } = *self;
        let name = &settings.name;
        let keep = |namespace: &str, report: Report, stored: &Value| {
            let wanted = report.into_object(&resource.kind, name, coverage);
            match is_up_to_date(stored, &wanted) {
                true => Ok(false),
                false => runtime.block_on(apply(state, resource, namespace, name, wanted)),
            }
        };
        let page = ListParams::default().fields(&format!("metadata.name={name}")).limit(PAGE_SIZE);
        let lister = Lister::new(&state.client, &settings.watch_namespaces, page);
        let (mut pages, mut outcomes) = (lister.start(runtime, resource), Vec::new());
        while let Some(item) = pages.next_if(|_| true) {
            let (namespace, stored) = (&item.metadata.namespace, serde_json::from_str(&item.json));
            let report = reports.remove(namespace).unwrap_or_default();
            outcomes.push(keep(namespace, report, &stored.unwrap_or_default()));
        }
        if pages.listed.is_gap() {
            outcomes.push(Err(pages.listed.cause));
        } else {
            outcomes
                .extend(reports.into_iter().map(|(at, report)| keep(&at, report, &Value::Null)));
        }
        outcomes
    }
}

/// Whether it was written: a namespace that is being deleted takes nothing new. An apply names
/// its object even when it creates it, so that RBAC can hold celgate to that one name.
async fn apply(
    state: &LiveState,
    resource: &ApiResource,
    namespace: &str,
    name: &str,
    report: Value,
) -> Result<bool, String> {
    let objects = Objects::new(&state.client, resource.clone(), namespace);
    let (options, patch) = (PatchParams::apply("celgate").force(), Patch::Apply(report));
    let applied = async {
        match objects.api.patch(name, &options, &patch).await {
            Err(Error::Api(status)) => {
                let mut causes = status.details.iter().flat_map(|details| &details.causes);
                let is_going = causes.any(|cause| cause.reason == "NamespaceTerminating");
                if is_going || status.is_not_found() { Ok(false) } else { Err(Error::Api(status)) }
            }
            answer => answer.map(|_| true),
        }
    };
    api::call(applied).await
}
