//! The built-in workload kinds: which controls which, and how each selects its objects.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, OwnerReference};
use kube::api::ApiResource;
use kube::core::Selector;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::item::Item;

pub(super) struct Workload {
    pub(super) api_version: &'static str,
    pub(super) kind: &'static str,
    /// The kind that this workload creates. Empty for a Pod.
    pub(super) controls: &'static str,
}

/// A controller comes before the kind that it controls, which is the order of the scan.
static WORKLOADS: [Workload; 8] = [
    Workload { api_version: "batch/v1", kind: "CronJob", controls: "Job" },
    Workload { api_version: "apps/v1", kind: "Deployment", controls: "ReplicaSet" },
    Workload { api_version: "apps/v1", kind: "DaemonSet", controls: "Pod" },
    Workload { api_version: "apps/v1", kind: "StatefulSet", controls: "Pod" },
    Workload { api_version: "batch/v1", kind: "Job", controls: "Pod" },
    Workload { api_version: "apps/v1", kind: "ReplicaSet", controls: "Pod" },
    Workload { api_version: "v1", kind: "ReplicationController", controls: "Pod" },
    Workload { api_version: "v1", kind: "Pod", controls: "" },
];

impl Workload {
    pub(super) fn of(api_version: &str, kind: &str) -> Option<&'static Workload> {
        WORKLOADS
            .iter()
            .find(|workload| workload.api_version == api_version && workload.kind == kind)
    }

    /// The position of `resource` in the order of the scan. `None` if it is not a workload.
    pub(super) fn scan_order(resource: &ApiResource) -> Option<usize> {
        let workload = Workload::of(&resource.api_version, &resource.kind)?;
        WORKLOADS.iter().position(|other| other.kind == workload.kind)
    }

    /// Whether `reference` can name this workload's controller. A Pod may also belong to a kind
    /// outside the core group, as an operator's does. Other core kinds are refused, so that an
    /// owner reference cannot make the audit fetch a Secret.
    pub(super) fn may_belong_to(&self, reference: &OwnerReference) -> bool {
        match Workload::of(&reference.api_version, &reference.kind) {
            Some(owner) => owner.controls == self.kind,
            None => self.controls.is_empty() && reference.api_version.contains('/'),
        }
    }

    /// The selector of `item`. `None`, for a missing or invalid selector, selects nothing.
    pub(super) fn selector(&self, item: &Item) -> Option<Selector> {
        match self.kind {
            // A CronJob has no selector, and finds its Jobs by their owner references alone.
            "CronJob" => Some(Selector::default()),
            "ReplicationController" => {
                let match_labels = Some(selector_field::<BTreeMap<_, _>>(item)?);
                LabelSelector { match_labels, ..LabelSelector::default() }.try_into().ok()
            }
            _ => selector_field::<LabelSelector>(item)?.try_into().ok(),
        }
    }
}

fn selector_field<T: DeserializeOwned>(item: &Item) -> Option<T> {
    #[derive(Deserialize)]
    struct WithSpec<T> {
        spec: Spec<T>,
    }
    #[derive(Deserialize)]
    struct Spec<T> {
        selector: T,
    }
    Some(serde_json::from_str::<WithSpec<T>>(&item.json).ok()?.spec.selector)
}
