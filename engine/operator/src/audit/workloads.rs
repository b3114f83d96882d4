//! The built-in workload kinds: which controls which, and how each selects its objects.

use std::collections::BTreeMap;

use celgate_types::{LabelSelector, Operator, Requirement};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{self as meta, OwnerReference};
use kube::api::ApiResource;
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
    pub(super) fn selector(&self, item: &Item) -> Option<LabelSelector> {
        match self.kind {
            // A CronJob has no selector, and finds its Jobs by their owner references alone.
            "CronJob" => Some(LabelSelector::default()),
            "ReplicationController" => {
                let match_labels = Some(selector_field::<BTreeMap<_, _>>(item)?);
                to_selector(meta::LabelSelector { match_labels, match_expressions: None })
            }
            _ => to_selector(selector_field(item)?),
        }
    }
}

/// `None` if the selector has an unknown operator, or an `In` or `NotIn` without `values`.
fn to_selector(selector: meta::LabelSelector) -> Option<LabelSelector> {
    let labels = selector.match_labels.into_iter().flatten();
    let labels = labels.map(|(key, value)| Some(Requirement::equals(key, value)));
    let expressions = selector.match_expressions.into_iter().flatten().map(|expression| {
        let operator = expression.operator.parse().ok()?;
        let values = match operator {
            Operator::In | Operator::NotIn => expression.values?,
            Operator::Exists | Operator::DoesNotExist => Vec::new(),
        };
        Some(Requirement { key: expression.key, operator, values })
    });
    labels.chain(expressions).collect()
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::client::resources;

    /// Whether a workload with `selector` selects an object whose only label is `app=web`.
    fn selects(api_version: &str, kind: &str, selector: Value) -> bool {
        let text = json!({"metadata": {}, "spec": {"selector": selector}}).to_string();
        let item = Item::parse(&text, &resources::new(api_version, kind, "")).unwrap();
        let selector = Workload::of(api_version, kind).unwrap().selector(&item);
        selector.is_some_and(|selector| selector.matches(|key| (key == "app").then_some("web")))
    }

    #[test]
    fn a_workload_selects_by_labels_and_expressions_and_an_invalid_selector_selects_nothing() {
        let expression = |operator: &str, values: Value| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": values}]});
        for (selector, expected) in [
            (json!({"matchLabels": {"app": "web"}}), true),
            (json!({"matchLabels": {"app": "web", "tier": "front"}}), false),
            (expression("In", json!(["db", "web"])), true),
            (expression("NotIn", json!(["web"])), false),
            (expression("Exists", Value::Null), true),
            (expression("NotIn", Value::Null), false),
            (expression("Like", json!(["web"])), false),
            (Value::Null, false),
        ] {
            assert_eq!(selects("apps/v1", "ReplicaSet", selector.clone()), expected, "{selector}");
        }
        assert!(selects("v1", "ReplicationController", json!({"app": "web"})));
        assert!(!selects("v1", "ReplicationController", json!({"app": "db"})));
    }
}
