//! The requests without which a cluster cannot bring celgate back: those through which a Node joins,
//! and those that repair celgate's own RBAC objects and CRDs.
//!
//! The webhooks with `failurePolicy: Fail` leave them out, and one with `Ignore` sends them instead. So
//! they are judged as usual while celgate is up, and pass while it is down.

use celgate::internal::KINDS;
use serde_json::json;

use super::rules::{ANY, Apis, Rules, Scope};
use crate::Settings;
use crate::policies::kinds::CELGATE_GROUP;

const CERTIFICATE_REQUESTS: &str = "certificatesigningrequests";
const NODE_RESOURCES: [(&str, &str); 3] =
    [("", "nodes"), ("storage.k8s.io", "csinodes"), ("certificates.k8s.io", CERTIFICATE_REQUESTS)];
const NODE_SUBRESOURCES: [&str; 2] = ["status", "approval"];
const NODE_OPERATIONS: [&str; 2] = ["CREATE", "UPDATE"];
const KUBELET_SIGNERS: [&str; 2] =
    ["kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"];

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
const CRDS: (&str, &str) = ("apiextensions.k8s.io", "customresourcedefinitions");
const CLUSTER_RBAC: [&str; 2] = ["clusterroles", "clusterrolebindings"];
const NAMESPACED_RBAC: [&str; 2] = ["roles", "rolebindings"];
/// A binding's `roleRef` can be repaired only by deleting the binding.
const REPAIR_OPERATIONS: [&str; 3] = ["CREATE", "UPDATE", "DELETE"];

// What the chart adds to the release's name.
const CLUSTER_SUFFIXES: [&str; 5] = ["", "-lookups", "-audit", "-audit-policies", "-locks-status"];
const WATCH_SUFFIXES: [&str; 4] = ["-watch", "-lookups", "-audit", "-locks-status"];
const EXCEPTION_SUFFIXES: [&str; 1] = ["-watch"];
const LOCK_SUFFIXES: [&str; 1] = ["-locks-impersonate"];

/// Whether a rule for `plural` in `groups` names a resource through which a Node joins.
pub(super) fn is_node_resource(groups: &[&str], plural: &str) -> bool {
    NODE_RESOURCES
        .iter()
        .any(|(group, name)| *name == plural && (groups.contains(group) || groups.contains(&ANY)))
}

/// The part of `rules` that may send a request for recovery.
pub(super) fn rules_within(rules: &Rules) -> Rules {
    let mut within = Rules::default();
    let mut add = |group, resource: &str, scope, operations: &[&'static str]| {
        let sent = operations.iter().copied().filter(|it| rules.sends(group, resource, scope, it));
        within.insert(Apis::new(&[group], &[ANY], scope), &[resource], &Vec::from_iter(sent));
    };
    for (group, plural) in NODE_RESOURCES {
        let subresources = NODE_SUBRESOURCES.map(|subresource| format!("{plural}/{subresource}"));
        for resource in subresources.iter().map(String::as_str).chain([plural]) {
            add(group, resource, Scope::Cluster, &NODE_OPERATIONS);
        }
    }
    add(CRDS.0, CRDS.1, Scope::Cluster, &REPAIR_OPERATIONS);
    for (plurals, scope) in [(CLUSTER_RBAC, Scope::Cluster), (NAMESPACED_RBAC, Scope::Namespaced)] {
        plurals.iter().for_each(|plural| add(RBAC_GROUP, plural, scope, &REPAIR_OPERATIONS));
    }
    within
}

/// CEL that is true of a request for recovery. A JSON list of strings is also a CEL list.
pub(super) fn expression(settings: &Settings) -> String {
    format!("{} || {}", node_expression(), repair_expression(settings))
}

fn node_expression() -> String {
    let resources = json!(NODE_RESOURCES.map(|(group, plural)| format!("{group}/{plural}")));
    format!(
        "request.resource.group + '/' + request.resource.resource in {resources} \
         && request.operation in {} \
         && (!has(request.subResource) || request.subResource in {}) \
         && (request.resource.resource != '{CERTIFICATE_REQUESTS}' || object.spec.?signerName.orValue('') in {})",
        json!(NODE_OPERATIONS),
        json!(NODE_SUBRESOURCES),
        json!(KUBELET_SIGNERS),
    )
}

fn repair_expression(settings: &Settings) -> String {
    let is_named = |group: &str, plurals: &[&str], names: Vec<String>| {
        format!(
            "request.resource.group == '{group}' && request.resource.resource in {} && request.name in {}",
            json!(plurals),
            json!(names)
        )
    };
    let names = |suffixes: &[&str]| {
        Vec::from_iter(suffixes.iter().map(|it| format!("{}{it}", settings.name)))
    };
    let own_kinds = KINDS.iter().filter(|kind| kind.group == CELGATE_GROUP);
    let crds = own_kinds.map(|kind| format!("{}.{CELGATE_GROUP}", kind.plural)).collect();
    let mut objects = vec![
        is_named(CRDS.0, &[CRDS.1], crds),
        is_named(RBAC_GROUP, &CLUSTER_RBAC, names(&CLUSTER_SUFFIXES)),
    ];
    // Without `watchNamespaces`, the ClusterRole covers the exceptions' namespaces.
    let for_exceptions =
        if settings.watch_namespaces.is_empty() { &[] } else { &settings.exception_namespaces[..] };
    for (namespaces, suffixes) in [
        (&settings.watch_namespaces[..], &WATCH_SUFFIXES[..]),
        (for_exceptions, &EXCEPTION_SUFFIXES),
        (&settings.lock_namespaces, &LOCK_SUFFIXES),
    ] {
        if !namespaces.is_empty() {
            let is_named = is_named(RBAC_GROUP, &NAMESPACED_RBAC, names(suffixes));
            objects.push(format!("{is_named} && request.namespace in {}", json!(namespaces)));
        }
    }
    format!("has(request.name) && !has(request.subResource) && ({})", objects.join(" || "))
}
