//! The defaults that the generated table cannot hold: those that depend on other fields or on
//! where a type is used, and those of admission's own kinds, which no webhook can observe.
//!
//! A rule runs once a struct's fields are done, and before the table's defaults.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::built_in::is_zero;
use super::{pod, pull_policy};
use crate::document::edit::{Edit, copy};
use crate::document::{Content, Node};
use crate::schema::table::Struct;

pub(super) type Rule = fn(&mut Node);

/// The defaulting rule of a type such as `core.v1.PodSpec`.
pub(super) fn rule_for(of_type: &Struct) -> Option<Rule> {
    let (group, name) = of_type.group_and_name();
    Some(match (group, name) {
        ("admissionregistration", _) => return admission_rule(name),
        ("apiextensions", "CustomResourceDefinitionSpec") => definition_spec,
        ("apps", "DaemonSetUpdateStrategy" | "DeploymentStrategy") => rolling_update,
        ("apps", "StatefulSetUpdateStrategy") => stateful_rolling_update,
        ("autoscaling", "HorizontalPodAutoscalerBehavior") => scaling_behavior,
        ("batch", "Job") => job,
        ("core", "Container" | "EphemeralContainer") => pull_policy::container,
        ("core", "ImageVolumeSource") => pull_policy::volume,
        ("core", "LimitRangeItem") => limit_range_item,
        ("core", "Namespace") => namespace,
        ("core", "NodeStatus") => |status| fill_from(status, "allocatable", "capacity"),
        ("core", "PersistentVolume") => persistent_volume,
        ("core", "Pod") => pod::add_defaults,
        ("core", "PodSpec") => pod::service_account_alias,
        ("core", "ReplicationController") => replication_controller,
        ("core", "Secret") => secret,
        ("core", "ServicePort") => service_port,
        ("core", "ServiceSpec") => service_spec,
        ("core", "Volume") => volume,
        ("networking", "NetworkPolicySpec") => network_policy_spec,
        ("rbac", "Subject") => subject,
        ("resource", "DeviceRequest" | "DeviceSubRequest" | "ExactDeviceRequest") => device_request,
        _ => return None,
    })
}

fn admission_rule(name: &str) -> Option<Rule> {
    Some(match name {
        "MatchResources" => matching,
        "MutatingWebhook" => |node| {
            webhook(node);
            node.put_if_absent("reinvocationPolicy", "Never");
        },
        "MutatingAdmissionPolicySpec" | "ValidatingAdmissionPolicySpec" => {
            |spec| spec.put_if_absent("failurePolicy", "Fail")
        }
        "NamedRuleWithOperations" | "RuleWithOperations" => |rule| rule.put_if_absent("scope", "*"),
        "ServiceReference" => |service| service.put_if_absent("port", 443),
        "ValidatingWebhook" => webhook,
        _ => return None,
    })
}

fn matching(node: &mut Node) {
    node.put_if_absent("matchPolicy", "Equivalent");
    node.put_if_absent("namespaceSelector", json!({}));
    node.put_if_absent("objectSelector", json!({}));
}

fn webhook(webhook: &mut Node) {
    matching(webhook);
    webhook.put_if_absent("failurePolicy", "Fail");
    webhook.put_if_absent("timeoutSeconds", 10);
}

fn definition_spec(spec: &mut Node) {
    spec.put_if_absent("conversion", json!({"strategy": "None"}));
    let Some(names) = spec.at_mut(&["names"]) else { return };
    let kind = names.text_at(&["kind"]).to_owned();
    names.put_if_absent("singular", kind.to_lowercase());
    names.put_if_absent("listKind", kind + "List");
}

fn rolling_update(strategy: &mut Node) {
    if matches!(strategy.text_at(&["type"]), "" | "RollingUpdate") {
        strategy.put_if_absent("rollingUpdate", json!({}));
    }
}

fn stateful_rolling_update(strategy: &mut Node) {
    if !strategy.has("type") {
        strategy.put_if_absent("rollingUpdate", json!({}));
    }
}

fn scaling_behavior(behavior: &mut Node) {
    let policy = |unit, value| json!({"type": unit, "value": value, "periodSeconds": 15});
    let up = behavior.ensure_path(&["scaleUp"]);
    up.put_if_absent("stabilizationWindowSeconds", 0);
    up.put_if_absent("selectPolicy", "Max");
    up.put_if_absent("policies", json!([policy("Pods", 4), policy("Percent", 100)]));
    let down = behavior.ensure_path(&["scaleDown"]);
    down.put_if_absent("selectPolicy", "Max");
    down.put_if_absent("policies", json!([policy("Percent", 100)]));
}

/// The defaults of a Job. A CronJob's job template does not get them.
fn job(job: &mut Node) {
    inherit_template_labels(job, "metadata", "labels");
    let Some(spec) = job.at_mut(&["spec"]) else { return };
    if !spec.has("parallelism") {
        spec.put_if_absent("completions", 1);
        spec.put_if_absent("parallelism", 1);
    }
    spec.put_if_absent("backoffLimit", if spec.has("backoffLimitPerIndex") { i32::MAX } else { 6 });
    let replacement = if spec.has("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
    spec.put_if_absent("podReplacementPolicy", replacement);
    spec.put_if_absent("completionMode", "NonIndexed");
    spec.put_if_absent("manualSelector", false);
    spec.put_if_absent("suspend", false);
}

fn replication_controller(controller: &mut Node) {
    inherit_template_labels(controller, "metadata", "labels");
    inherit_template_labels(controller, "spec", "selector");
}

fn inherit_template_labels(controller: &mut Node, part: &str, key: &str) {
    if let Some(labels) = controller.at(&["spec", "template", "metadata", "labels"]).map(copy) {
        controller.ensure_path(&[part]).put_if_absent(key, labels);
    }
}

/// The map under `key` gets what it lacks from the map under `source`.
pub(super) fn fill_from(node: &mut Node, key: &str, source: &str) {
    match node.get(source).cloned() {
        Some(source) if source.is_unknown() => node.put(key, copy(&source)),
        Some(source) => node.merge_missing(key, source.entries()),
        None => {}
    }
}

fn limit_range_item(item: &mut Node) {
    if item.text_at(&["type"]) == "Container" {
        fill_from(item, "default", "max");
        fill_from(item, "defaultRequest", "default");
        fill_from(item, "defaultRequest", "min");
    }
}

fn namespace(namespace: &mut Node) {
    if let Some(name) = namespace.at(&["metadata", "name"]).map(copy) {
        namespace.ensure_path(&["metadata", "labels"]).put("kubernetes.io/metadata.name", name);
    }
}

fn persistent_volume(volume: &mut Node) {
    let spec = volume.ensure_path(&["spec"]);
    spec.put_if_absent("persistentVolumeReclaimPolicy", "Retain");
    spec.put_if_absent("volumeMode", "Filesystem");
}

/// The entries of `stringData` move to `data` with their positions.
fn secret(secret: &mut Node) {
    let Some(mut plain) = secret.take("stringData") else { return };
    let Content::Map(moved) = &mut plain.value.content else {
        return secret.put("data", plain.value);
    };
    for entry in moved.iter_mut().filter(|entry| !entry.value.is_unknown()) {
        entry.value.content = Content::String(STANDARD.encode(entry.value.as_str().unwrap_or("")));
    }
    if let Some(data) = secret.at_mut(&["data"]) {
        if !data.is_unknown() {
            data.content = Content::map([data.entries(), moved].concat());
        }
    } else if let Content::Map(entries) = &mut secret.content {
        plain.key = "data".to_owned();
        entries.push(plain);
    }
}

fn service_port(port: &mut Node) {
    if port.get("targetPort").is_none_or(|target| is_zero(&target.content))
        && let Some(number) = port.get("port").map(copy)
    {
        port.put("targetPort", number);
    }
}

fn service_spec(spec: &mut Node) {
    if spec.text_at(&["sessionAffinity"]) == "ClientIP" {
        spec.ensure_path(&["sessionAffinityConfig", "clientIP"])
            .put_if_absent("timeoutSeconds", 10800);
    } else {
        spec.take("sessionAffinityConfig");
    }
    let service_type = spec.text_at(&["type"]).to_owned();
    if service_type == "ExternalName" {
        spec.take("internalTrafficPolicy");
        return;
    }
    spec.put_if_absent("internalTrafficPolicy", "Cluster");
    if matches!(&*service_type, "NodePort" | "LoadBalancer") || spec.has("externalIPs") {
        spec.put_if_absent("externalTrafficPolicy", "Cluster");
    }
    if service_type == "LoadBalancer" {
        spec.put_if_absent("allocateLoadBalancerNodePorts", true);
    }
}

fn volume(volume: &mut Node) {
    if volume.entries().iter().all(|entry| entry.key == "name") {
        volume.put("emptyDir", json!({}));
    }
}

fn network_policy_spec(spec: &mut Node) {
    let types = if spec.has("egress") { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) };
    spec.put_if_absent("policyTypes", types);
}

fn subject(subject: &mut Node) {
    if matches!(subject.text_at(&["kind"]), "User" | "Group") {
        subject.put_if_absent("apiGroup", "rbac.authorization.k8s.io");
    }
}

fn device_request(request: &mut Node) {
    if !request.text_at(&["deviceClassName"]).is_empty() {
        request.put_if_absent("allocationMode", "ExactCount");
    }
    if request.text_at(&["allocationMode"]) == "ExactCount" {
        request.put_if_absent("count", 1);
    }
}
