//! What the API server and its default admission plugins change in an object that is being
//! created, as far as that is the same in every cluster.

use std::collections::HashSet;

use serde_json::json;

use super::built_in::is_zero;
use super::pod;
use crate::document::edit::{Edit, copy};
use crate::document::{Content, Node};
use crate::schema::custom::Definition;
use crate::schema::table::{Kind, Struct, Type};

pub(super) const TEMPLATE_LABELS: [&str; 4] = ["spec", "template", "metadata", "labels"];
pub(super) const DAEMON_SET_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(super) const COUNTS_GENERATIONS: &[&str] = &[
    "CronJob",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "DeviceClass",
    "DeviceTaintRule",
    "EndpointSlice",
    "FlowSchema",
    "Ingress",
    "IngressClass",
    "Job",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "NetworkPolicy",
    "Pod",
    "PodDisruptionBudget",
    "PodTemplate",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ReplicaSet",
    "ReplicationController",
    "ResourceSlice",
    "StatefulSet",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

/// What the admission plugins do that run before mutating policies. They run again after a change.
pub(super) fn admit(object: &mut Node, kind: Option<&Kind>) {
    prepare_metadata(object, false);
    let finalizer = match kind.map_or("", |kind| kind.name) {
        "Node" => return taint_not_ready(object.ensure_path(&["spec"])),
        "Pod" => return pod::admit(object),
        "PersistentVolume" => "kubernetes.io/pv-protection",
        "PersistentVolumeClaim" => "kubernetes.io/pvc-protection",
        "VolumeAttributesClass" => "kubernetes.io/vac-protection",
        _ => return,
    };
    add_finalizer(object, "metadata", finalizer);
}

pub(super) fn prepare(object: &mut Node, kind: &Kind) {
    prepare_metadata(object, COUNTS_GENERATIONS.contains(&kind.name));
    admit(object, Some(kind));
    // A kubelet registers its Node with a status.
    if kind.has_subresource("status") && kind.name != "Node" {
        reset_status(object, kind);
    }
    match kind.name {
        "CustomResourceDefinition" => definition(object),
        "DaemonSet" => object
            .ensure_path(&["metadata", "annotations"])
            .put_if_absent(DAEMON_SET_GENERATION, "1"),
        "Job" => job(object),
        "Namespace" => {
            object.ensure_path(&["status"]).put("phase", "Active");
            add_finalizer(object, "spec", "kubernetes");
        }
        "PersistentVolume" => object.ensure_path(&["status"]).put("phase", "Pending"),
        "PersistentVolumeClaim" => mirror_data_source(object.ensure_path(&["spec"])),
        "Pod" => pod::prepare(object),
        "Service" => address_families(object.ensure_path(&["spec"])),
        "ServiceAccount" => object.items_mut("secrets").iter_mut().for_each(keep_only_name),
        _ => {}
    }
}

pub(super) fn prepare_custom(object: &mut Node, definition: Option<&Definition>) {
    prepare_metadata(object, true);
    if definition.is_some_and(|definition| definition.has_status_subresource) {
        object.take("status");
    }
}

/// Removes `deletionTimestamp`, since rules often skip objects that are being deleted.
fn prepare_metadata(object: &mut Node, counts_generations: bool) {
    let metadata = object.ensure_path(&["metadata"]);
    for key in ["deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] {
        metadata.take(key);
    }
    if counts_generations {
        metadata.put("generation", 1);
    }
    drop_repeated_owners(metadata);
}

pub(super) fn drop_repeated_owners(metadata: &mut Node) {
    if let Some(Node { content: Content::List(owners), .. }) = metadata.at_mut(&["ownerReferences"])
    {
        let mut seen = HashSet::new();
        owners.retain(|owner| seen.insert(owner.to_json()));
    }
}

/// A CertificateSigningRequest names whoever creates it. `user_info` is `None` if that is not known.
pub(super) fn set_requester(request: &mut Node, user_info: Option<&Node>) {
    let spec = request.ensure_path(&["spec"]);
    let unknown =
        Node::from(Content::Unknown { name: "request.userInfo".into(), is_string: false });
    for key in ["username", "uid", "groups", "extra"] {
        spec.take(key);
        let value = user_info.map_or(Some(&unknown), |user_info| user_info.get(key));
        value.into_iter().for_each(|value| spec.put(key, copy(value)));
    }
}

fn reset_status(object: &mut Node, kind: &Kind) {
    if let Some(field) = Struct::find(kind.type_name).and_then(|root| root.field("status")) {
        object.put("status", zero_struct(&field.of_type));
    }
}

/// The fields that Go always writes, without any default.
fn zero_struct(of_type: &Type) -> Node {
    let mut node = Node::from(Content::Map(Vec::new()));
    let Type::Struct(of_type) = of_type else { return node };
    for field in of_type.fields() {
        match field.default_value.as_ref().map(|default| &default.content) {
            Some(Content::Map(_)) => node.put(field.name, zero_struct(&field.of_type)),
            Some(zero) if is_zero(zero) => node.put(field.name, Node::from(zero.clone())),
            _ => {}
        }
    }
    node
}

fn add_finalizer(object: &mut Node, part: &str, name: &str) {
    let part = object.ensure_path(&[part]);
    if !part.items_mut("finalizers").iter().any(|finalizer| finalizer.as_str() == Some(name)) {
        part.append("finalizers", name);
    }
}

fn definition(crd: &mut Node) {
    let versions = crd.ensure_path(&["spec"]).items_mut("versions");
    let stored = versions.iter().find(|version| version.is_true("storage"));
    if let Some(name) = stored.and_then(|version| version.get("name")).map(copy) {
        crd.ensure_path(&["status"]).append("storedVersions", name);
    }
}

/// Whether a Job, as it is written, takes its labels from its template. The two are then one map in
/// Go, so both get what is added on creation. That holds for `labels: {}` too, which decoding drops.
pub(super) fn shares_template_labels(job: &Node) -> bool {
    job.text_at(&["kind"]) == "Job"
        && job.at(&["metadata", "labels"]).is_none_or(|own| own.entries().is_empty())
        && job.at(&TEMPLATE_LABELS).is_some_and(|labels| !labels.is_null())
}

pub(super) fn copy_template_labels(job: &mut Node) {
    if let Some(labels) = job.at(&TEMPLATE_LABELS).map(copy) {
        job.ensure_path(&["metadata"]).put("labels", labels);
    }
}

/// The selector and two more labels hold the Job's UID, which a file cannot know.
fn job(job: &mut Node) {
    let Some(name) = job.at(&["metadata", "name"]).map(copy) else { return };
    if job.ensure_path(&["spec"]).is_true("manualSelector") {
        return;
    }
    let labels = job.ensure_path(&TEMPLATE_LABELS);
    labels.put_if_absent("batch.kubernetes.io/job-name", name.clone());
    labels.put_if_absent("job-name", name);
}

fn taint_not_ready(spec: &mut Node) {
    let key = "node.kubernetes.io/not-ready";
    let effect = "NoSchedule";
    let is_it =
        |taint: &Node| taint.text_at(&["key"]) == key && taint.text_at(&["effect"]) == effect;
    if !spec.items_mut("taints").iter().any(is_it) {
        spec.append("taints", json!({"key": key, "effect": effect}));
    }
}

fn mirror_data_source(spec: &mut Node) {
    let source = ["apiGroup", "kind"].map(|key| spec.text_at(&["dataSource", key]));
    let is_supported = matches!(
        source,
        ["", "PersistentVolumeClaim"] | ["snapshot.storage.k8s.io", "VolumeSnapshot"]
    );
    let is_unknown = spec.get("dataSource").and_then(Node::find_unknown).is_some();
    if !is_supported && !is_unknown && !spec.has("dataSourceRef") {
        spec.take("dataSource");
    }
    let local = spec.get("dataSourceRef").filter(|reference| !reference.has("namespace"));
    if let Some(source) = spec.get("dataSource").or(local).map(copy) {
        spec.put_if_absent("dataSource", source.clone());
        spec.put_if_absent("dataSourceRef", source);
    }
}

/// A Service's IP families, as a cluster with only IPv4 sets them.
pub(super) fn address_families(spec: &mut Node) {
    if spec.text_at(&["type"]) == "ExternalName" {
        return;
    }
    if let Some(address) = spec.get("clusterIP").filter(|_| !spec.has("clusterIPs")).map(copy) {
        spec.append("clusterIPs", address);
    }
    let needs_no_address = spec.text_at(&["clusterIP"]) == "None" && !spec.has("selector");
    let policy = if needs_no_address { "RequireDualStack" } else { "SingleStack" };
    spec.put_if_absent("ipFamilyPolicy", policy);
    let both = needs_no_address && spec.text_at(&["ipFamilyPolicy"]) != "SingleStack";
    spec.put_if_absent("ipFamilies", json!(["IPv4"]));
    if let (true, [only]) = (both, spec.items_mut("ipFamilies")) {
        let other = if only.as_str() == Some("IPv4") { "IPv6" } else { "IPv4" };
        spec.append("ipFamilies", other);
    }
}

fn keep_only_name(reference: &mut Node) {
    if let Content::Map(entries) = &mut reference.content {
        entries.retain(|entry| entry.key == "name");
    }
}
