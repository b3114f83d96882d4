//! What the API server makes of an object that replaces a stored one, as with `kubectl replace`.
//!
//! A field that the server or admission set, and that no update may remove, is kept too, though the
//! server would refuse the replacement: `kubectl apply` leaves such a field alone.

use super::creation::{self, COUNTS_GENERATIONS, DAEMON_SET_GENERATION, TEMPLATE_LABELS};
use super::{built_in_kind, pod};
use crate::document::edit::{Edit, copy};
use crate::document::{Content, Node};
use crate::schema::Kinds;

const SERVER_METADATA: [&str; 6] = [
    "uid",
    "creationTimestamp",
    "resourceVersion",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];
const JOB_LABELS: [&str; 4] = [
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
];
/// The name of the volume that holds a Pod's service account token starts with this.
const TOKEN_VOLUME: &str = "kube-api-access-";

/// Both objects are decoded.
pub(super) fn prepare(kinds: &Kinds, new: &mut Node, old: &Node) {
    let kind = built_in_kind(new);
    let has_status_subresource = match (kind, kinds.definition(new)) {
        (Some(kind), _) => kind.has_subresource("status"),
        (None, Some(definition)) => definition.has_status_subresource,
        // A manifest that has no status is most likely of a kind whose controller writes it.
        (None, None) => !new.has("status"),
    };
    if has_status_subresource {
        restore(new, old, &[], "status");
    }
    for key in SERVER_METADATA.into_iter().filter(|key| old.at(&["metadata", key]).is_some()) {
        restore(new, old, &["metadata"], key);
    }
    creation::drop_repeated_owners(new.ensure_path(&["metadata"]));
    let name = kind.map_or("", |kind| kind.name);
    match name {
        "CertificateSigningRequest" => restore(new, old, &[], "spec"),
        "DaemonSet" => daemon_set(new, old),
        "Job" if !new.ensure_path(&["spec"]).is_true("manualSelector") => {
            keep(new, old, &["spec"], &["selector"]);
            keep(new, old, &TEMPLATE_LABELS, &JOB_LABELS);
        }
        "Namespace" => restore(new, old, &["spec"], "finalizers"),
        "Node" => keep(new, old, &["spec"], &["podCIDR", "podCIDRs", "providerID"]),
        "PersistentVolumeClaim" => {
            let fields = ["volumeName", "storageClassName", "dataSource", "dataSourceRef"];
            keep(new, old, &["spec"], &fields);
        }
        "Pod" => admitted_pod(new, old),
        "Service" => service(new, old),
        _ => {}
    }
    restore(new, old, &["metadata"], "generation");
    if kind.is_none() || COUNTS_GENERATIONS.contains(&name) && name != "PriorityClass" {
        count_generation(new, old, name);
    }
}

/// Gives the map at `keys` the old object's `field`, or none if that has none.
fn restore(new: &mut Node, old: &Node, keys: &[&str], field: &str) {
    new.at_mut(keys).and_then(|map| map.take(field));
    keep(new, old, keys, &[field]);
}

/// Gives the map at `keys` those of the old object's `fields` that it lacks.
fn keep(new: &mut Node, old: &Node, keys: &[&str], fields: &[&str]) {
    for field in fields {
        if let Some(value) = old.at(keys).and_then(|map| map.get(field)) {
            new.ensure_path(keys).put_if_absent(field, copy(value));
        }
    }
}

fn count_generation(new: &mut Node, old: &Node, kind: &str) {
    let counted = |object: &Node| {
        let mut counted = object.clone();
        let metadata = counted.take("metadata").map(|entry| entry.value);
        counted.take("apiVersion");
        let key = match kind {
            "Deployment" => "annotations",
            "EndpointSlice" => "labels",
            _ => return counted,
        };
        let part = metadata.and_then(|mut metadata| metadata.take(key));
        part.into_iter().for_each(|entry| counted.put("metadata", entry.value));
        counted
    };
    let before = match old.at(&["metadata", "generation"]).map(|it| &it.content) {
        Some(Content::Int(generation)) => *generation,
        _ => 1,
    };
    let (now, earlier) = (counted(new), counted(old));
    let generation = match now.find_unknown().or(earlier.find_unknown()) {
        Some(unknown) => copy(unknown),
        None => {
            Content::Int(before.saturating_add((now.to_json() != earlier.to_json()).into())).into()
        }
    };
    new.ensure_path(&["metadata"]).put("generation", generation);
}

fn daemon_set(new: &mut Node, old: &Node) {
    let template = |object: &Node| object.at(&["spec", "template"]).map(Node::to_json);
    let before = old.text_at(&["metadata", "annotations", DAEMON_SET_GENERATION]).parse::<i64>();
    let generation = before.unwrap_or(0).saturating_add((template(new) != template(old)).into());
    new.ensure_path(&["metadata", "annotations"])
        .put(DAEMON_SET_GENERATION, generation.to_string());
}

fn admitted_pod(new: &mut Node, old: &Node) {
    let fields = [
        "nodeName",
        "serviceAccountName",
        "serviceAccount",
        "imagePullSecrets",
        "priority",
        "priorityClassName",
        "preemptionPolicy",
        "overhead",
        "ephemeralContainers",
    ];
    keep(new, old, &["spec"], &fields);
    pod::admit(new);
    pod::copy_from_metadata(new);
    let (spec, Some(old)) = (new.ensure_path(&["spec"]), old.get("spec")) else { return };
    keep_token_items(spec, old, "volumes");
    for list in pod::CONTAINER_LISTS {
        for container in spec.items_mut(list) {
            if let Some(old) = same_name(old, list, container) {
                keep_token_items(container, old, "volumeMounts");
            }
        }
    }
}

fn keep_token_items(new: &mut Node, old: &Node, list: &str) {
    for item in old.get(list).map_or(&[][..], Node::items) {
        if item.text_at(&["name"]).starts_with(TOKEN_VOLUME) && same_name(new, list, item).is_none()
        {
            new.append(list, copy(item));
        }
    }
}

/// The item of `holder`'s `list` that is named as `item` is.
fn same_name<'n>(holder: &'n Node, list: &str, item: &Node) -> Option<&'n Node> {
    holder
        .get(list)?
        .items()
        .iter()
        .find(|other| other.text_at(&["name"]) == item.text_at(&["name"]))
}

/// A Service keeps the addresses and ports that were allocated to it, for as long as it needs them.
fn service(new: &mut Node, old: &Node) {
    let service_type = new.text_at(&["spec", "type"]).to_owned();
    if service_type != "ExternalName" {
        keep(new, old, &["spec"], &["clusterIP", "clusterIPs", "ipFamilyPolicy", "ipFamilies"]);
    }
    if service_type != "LoadBalancer" {
        new.ensure_path(&["status"]).put("loadBalancer", serde_json::json!({}));
    } else if new.text_at(&["spec", "externalTrafficPolicy"]) == "Local" {
        keep(new, old, &["spec"], &["healthCheckNodePort"]);
    }
    let (spec, Some(old)) = (new.ensure_path(&["spec"]), old.get("spec")) else { return };
    if service_type == "NodePort" || spec.is_true("allocateLoadBalancerNodePorts") {
        for port in spec.items_mut("ports") {
            if let Some(old) = same_name(old, "ports", port) {
                keep(port, old, &[], &["nodePort"]);
            }
        }
    }
    creation::address_families(spec);
}
