//! What happens to Pods: their defaults, the default admission plugins, and their creation.

use std::collections::HashMap;

use celgate_cel::{Arena, Value};
use serde_json::{Value as Json, json};

use super::defaults::fill_from;
use super::{built_in, resources};
use crate::document::Node;
use crate::document::edit::{Edit, copy};
use crate::schema::table::Type;

pub(super) const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];
pub(super) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
pub(super) const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";

/// `serviceAccount` is an old name for `serviceAccountName`, and the two are kept equal.
pub(super) fn service_account_alias(spec: &mut Node) {
    let Some(name) = spec.get("serviceAccountName").or(spec.get("serviceAccount")) else { return };
    let name = copy(name);
    if spec.get("serviceAccount").and_then(Node::as_str) != name.as_str() {
        spec.put("serviceAccount", name.clone());
    }
    spec.put_if_absent("serviceAccountName", name);
}

/// The defaults that a Pod gets and a template does not.
pub(super) fn add_defaults(pod: &mut Node) {
    let Some(spec) = pod.at_mut(&["spec"]) else { return };
    spec.put_if_absent("enableServiceLinks", true);
    let host_network = spec.is_true("hostNetwork");
    let unknown_network = spec.get("hostNetwork").filter(|it| it.is_unknown()).map(copy);
    for_each_container(spec, |container| {
        fill_from(container.ensure_path(&["resources"]), "requests", "limits");
        for port in container.items_mut("ports") {
            let number = port.get("containerPort").filter(|_| host_network).map(copy);
            if let Some(number) = number.or_else(|| unknown_network.clone()) {
                port.put_if_absent("hostPort", number);
            }
        }
    });
    resources::default_huge_page_limits(spec);
    resources::default_pod_requests(spec);
}

fn for_each_container(spec: &mut Node, mut change: impl FnMut(&mut Node)) {
    for list in CONTAINER_LISTS {
        spec.items_mut(list).iter_mut().for_each(&mut change);
    }
}

/// What the Pods of a template would be when they are created. `pod` has the template's defaults.
pub(crate) fn pod_from_template<'a>(pod: Value<'a>, arena: &'a Arena) -> Value<'a> {
    edited(pod, arena, |pod| {
        add_defaults(pod);
        admit(pod);
        prepare(pod);
    })
}

/// The first half of [`pod_from_template`]: the Pod as mutating policies see it.
pub(crate) fn admitted_pod<'a>(pod: Value<'a>, arena: &'a Arena) -> Value<'a> {
    edited(pod, arena, |pod| {
        add_defaults(pod);
        admit(pod);
    })
}

/// The second half, for the Pod that mutation gave. Mutation has checked its types.
pub(crate) fn created_pod<'a>(pod: Value<'a>, arena: &'a Arena) -> Value<'a> {
    edited(pod, arena, |pod| {
        drop(built_in::conform(pod, &Type::named("core.v1.Pod")));
        admit(pod);
        prepare(pod);
    })
}

fn edited<'a>(pod: Value<'a>, arena: &'a Arena, edit: fn(&mut Node)) -> Value<'a> {
    if pod.as_map().is_none() {
        return pod;
    }
    let mut pod = Node::from_value(pod);
    edit(&mut pod);
    pod.to_value(arena)
}

/// What the default admission plugins add to a Pod's `spec`.
pub(super) fn admit(pod: &mut Node) {
    let is_mirror = pod.at(&["metadata", "annotations", MIRROR_ANNOTATION]).is_some();
    let Some(spec) = pod.at_mut(&["spec"]) else { return };
    if !is_mirror {
        spec.put_if_absent("serviceAccountName", "default");
        service_account_alias(spec);
    }
    set_priority(spec);
    tolerate(spec, "node.kubernetes.io/not-ready");
    tolerate(spec, "node.kubernetes.io/unreachable");
}

/// What creation adds to a Pod's `spec` from its metadata, once admission is done with that.
pub(super) fn copy_from_metadata(pod: &mut Node) {
    let labels = strings(pod, "labels");
    let annotations = strings(pod, "annotations");
    let Some(spec) = pod.at_mut(&["spec"]) else { return };
    resolve_label_keys(spec, &labels);
    copy_app_armor_annotations(spec, &annotations);
}

pub(super) fn prepare(pod: &mut Node) {
    copy_from_metadata(pod);
    let Some(spec) = pod.get("spec") else { return };
    let gated = spec.has("schedulingGates");
    let class = resources::quality_of_service(spec);
    let status = pod.ensure_path(&["status"]);
    status.put("phase", "Pending");
    status.put("qosClass", class);
    if gated {
        let message = "Scheduling is blocked due to non-empty scheduling gates";
        let condition = json!({
            "type": "PodScheduled", "status": "False", "reason": "SchedulingGated",
            "message": message, "lastProbeTime": null
        });
        status.append("conditions", condition);
    }
}

fn strings(pod: &Node, key: &str) -> HashMap<String, String> {
    let entries = pod.at(&["metadata", key]).map_or(&[][..], Node::entries).iter();
    entries
        .filter_map(|entry| Some((entry.key.clone(), entry.value.as_str()?.to_owned())))
        .collect()
}

/// Only the classes that every cluster has are known.
fn set_priority(spec: &mut Node) {
    let priority = match spec.text_at(&["priorityClassName"]) {
        _ if let Some(class) = spec.get("priorityClassName").filter(|it| it.is_unknown()) => {
            return spec.put_if_absent("priority", copy(class));
        }
        "" => 0,
        "system-cluster-critical" => 2_000_000_000,
        "system-node-critical" => 2_000_001_000,
        _ => return,
    };
    spec.put_if_absent("priority", priority);
    spec.put_if_absent("preemptionPolicy", "PreemptLowerPriority");
}

fn tolerate(spec: &mut Node, taint: &str) {
    let covers = |toleration: &Node| {
        ["", taint].contains(&toleration.text_at(&["key"]))
            && ["", "NoExecute"].contains(&toleration.text_at(&["effect"]))
    };
    if !spec.items_mut("tolerations").iter().any(covers) {
        let toleration = json!({
            "key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300
        });
        spec.append("tolerations", toleration);
    }
}

/// `matchLabelKeys` and `mismatchLabelKeys` become expressions over the Pod's own labels.
fn resolve_label_keys(spec: &mut Node, labels: &HashMap<String, String>) {
    let resolve = |term: &mut Node| {
        for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            let keys = term.items_mut(list).iter().filter_map(Node::as_str);
            let expressions = Vec::from_iter(keys.filter_map(|key| {
                Some(json!({"key": key, "operator": operator, "values": [labels.get(key)?]}))
            }));
            if let Some(selector) = term.at_mut(&["labelSelector"]) {
                for item in expressions {
                    if !selector.items_mut("matchExpressions").iter().any(|it| it.to_json() == item)
                    {
                        selector.append("matchExpressions", item);
                    }
                }
            }
        }
    };
    spec.items_mut("topologySpreadConstraints").iter_mut().for_each(resolve);
    for side in ["podAffinity", "podAntiAffinity"] {
        let Some(affinity) = spec.at_mut(&["affinity", side]) else { continue };
        affinity
            .items_mut("requiredDuringSchedulingIgnoredDuringExecution")
            .iter_mut()
            .for_each(resolve);
        let preferred =
            affinity.items_mut("preferredDuringSchedulingIgnoredDuringExecution").iter_mut();
        preferred.filter_map(|weighted| weighted.at_mut(&["podAffinityTerm"])).for_each(resolve);
    }
}

fn copy_app_armor_annotations(spec: &mut Node, annotations: &HashMap<String, String>) {
    if annotations.is_empty() || spec.text_at(&["os", "name"]) == "windows" {
        return;
    }
    let of_pod = |key| spec.text_at(&["securityContext", "appArmorProfile", key]);
    let of_pod = profile(of_pod("type"), of_pod("localhostProfile"));
    for_each_container(spec, |container| {
        let key = [APP_ARMOR_ANNOTATION, container.text_at(&["name"])].concat();
        let wanted = match annotations.get(&key).map_or("", String::as_str) {
            "runtime/default" => profile("RuntimeDefault", ""),
            "unconfined" => profile("Unconfined", ""),
            other => match other.strip_prefix("localhost/") {
                Some(name) if !name.is_empty() && name.trim() == name => profile("Localhost", name),
                _ => return,
            },
        };
        if wanted != of_pod {
            container.ensure_path(&["securityContext"]).put_if_absent("appArmorProfile", wanted);
        }
    });
}

fn profile(kind: &str, name: &str) -> Json {
    if name.is_empty() {
        json!({"type": kind})
    } else {
        json!({"type": kind, "localhostProfile": name})
    }
}
