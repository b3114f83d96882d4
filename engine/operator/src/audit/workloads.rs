//! Kubernetes' own controllers of Pods, and what each one selects.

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
    /// The kind that it makes, or "".
    pub(super) controls: &'static str,
}

/// Each comes before what it controls.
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
        WORKLOADS.iter().find(|it| (it.api_version, it.kind) == (api_version, kind))
    }

    /// Its place in the order in which a namespace's workloads must be judged.
    pub(super) fn rank(resource: &ApiResource) -> Option<usize> {
        let workload = Workload::of(&resource.api_version, &resource.kind)?;
        WORKLOADS.iter().position(|it| it.kind == workload.kind)
    }

    /// Operators make Pods too. No other core kind does, so no claim can lead to a Secret.
    pub(super) fn may_belong_to(&self, claim: &OwnerReference) -> bool {
        match Workload::of(&claim.api_version, &claim.kind) {
            Some(owner) => owner.controls == self.kind,
            None => self.controls.is_empty() && claim.api_version.contains('/'),
        }
    }

    /// `None` selects nothing.
    pub(super) fn selector(&self, item: &Item) -> Option<Selector> {
        match self.kind {
            // It has none, and knows its Jobs by their references alone.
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
    struct Selecting<T> {
        spec: Spec<T>,
    }
    #[derive(Deserialize)]
    struct Spec<T> {
        selector: T,
    }
    Some(serde_json::from_str::<Selecting<T>>(&item.json).ok()?.spec.selector)
}
