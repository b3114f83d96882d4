//! Subresource bypasses: a subresource that the policy does not match, but that can make the change
//! which the policy forbids. For example, `deployments/scale` changes `spec.replicas`.

use celgate_cel::Path;

use super::access_log::SourceSpan;
use super::policy::ObjectReads;
use super::request_shape::{RequestShape, policy_matches};
use super::simulator::{Expected, Simulator};
use super::{Check, RawFinding};
use crate::policy::BoundPolicy;
use crate::request::Operation;
use crate::schema::{NodeId, ServedResource};

/// Finds the unmatched subresources that write a field which the policy reads.
pub(super) fn find_field_bypasses<'p>(
    simulator: &mut Simulator<'_, '_, 'p>,
    reads: &ObjectReads<'_, 'p>,
) -> Vec<(SourceSpan<'p>, RawFinding)> {
    let ObjectReads { shape, nodes, .. } = reads;
    let Some(served) = shape.served.filter(|_| shape.endpoint.name.is_empty()) else {
        return Vec::new();
    };
    // Each subresource, the field that it writes, and how users reach it.
    let mut writers =
        Vec::from_iter(served.replicas_path().map(|path| ("scale", path, "kubectl scale")));
    if is_pods(&served) {
        writers.push(("ephemeralcontainers", "spec.ephemeralContainers", "kubectl debug"));
        writers.push(("resize", "spec.containers[].resources", "resizing in place"));
    }
    let mut found = Vec::new();
    for (name, field, action) in writers {
        let can_be_written = |path: String| match name {
            "ephemeralcontainers" => {
                super::blind_spots::allowed_in_ephemeral_container(&path) == Some(true)
            }
            _ => path == field,
        };
        let read =
            nodes.iter().find(|(node, _)| can_be_written(simulator.linter.schemas.path(**node)));
        let Some((node, span)) =
            read.filter(|_| !matches_subresource(simulator.expressions.bound, &served, name))
        else {
            continue;
        };
        if name == "resize" && !can_resize_violate(simulator, reads, *node) {
            continue;
        }
        let resource = format!("{}/{name}", served.plural);
        let message = format!(
            "{action} changes `{field}` through {resource}, which the policy does not match"
        );
        let subject = resource.replace('/', ".");
        let help = match simulator.expressions.bound.policy.rule {
            Some(_) => format!("match UPDATE of the kind {}/{name} too", served.kind),
            None => format!("add {resource} to its resources, with UPDATE"),
        };
        found.push((
            span.clone(),
            RawFinding::new(Check::SubresourceBypass, &subject, message, help),
        ));
    }
    found
}

/// Whether a resize could make an admitted Pod violate the policy. A resize changes only CPU and
/// memory and cannot remove a value, so it cannot violate a rule that only requires the values to
/// be set.
fn can_resize_violate<'p>(
    simulator: &mut Simulator<'_, '_, 'p>,
    reads: &ObjectReads<'_, 'p>,
    resources: NodeId,
) -> bool {
    let schemas = &simulator.linter.schemas;
    let is_quantity = |node: &NodeId| {
        schemas.descendants(resources).contains(node) && schemas[*node].name.is_empty()
    };
    let quantities = Vec::from_iter(reads.keys.iter().filter(|(node, _)| is_quantity(node)));
    let is_resizable = |(_, key): &&(_, Option<&str>)| matches!(key, None | Some("cpu" | "memory"));
    let all_fields_set =
        [RequestShape { assumes_list_items: true, has_all_fields: true, ..reads.shape.clone() }];
    (quantities.is_empty() || quantities.iter().any(is_resizable))
        && !simulator.all_readers_give(Expected::Pass, reads.shape, &[resources], &all_fields_set)
}

/// Reports a policy that matches DELETE of Pods but not `pods/eviction`, which deletes a Pod with
/// no DELETE request. A policy that matches other operations too is taken not to be about deletion.
pub(super) fn find_eviction_bypass(
    bound: &BoundPolicy,
    shapes: &[RequestShape<'_>],
) -> Option<RawFinding> {
    let of_pods = shapes.iter().filter(|shape| shape.endpoint.name.is_empty());
    let of_pods =
        Vec::from_iter(of_pods.filter(|shape| shape.served.as_ref().is_some_and(is_pods)));
    let [RequestShape { served: Some(served), operation: Operation::Delete, .. }] = of_pods[..]
    else {
        return None;
    };
    let message =
        "kubectl drain deletes Pods through pods/eviction, which the policy does not match";
    let help = "match CREATE of pods/eviction too, or protect the Pods with a PodDisruptionBudget";
    let finding = RawFinding::new(
        Check::SubresourceBypass,
        "pods.eviction",
        message.to_owned(),
        help.to_owned(),
    );
    let location = super::locate_matching(
        &bound.policy,
        &Path::of_keys("spec.matchConstraints.resourceRules"),
    );
    (!matches_subresource(bound, served, "eviction")).then(|| finding.at(location))
}

fn is_pods(served: &ServedResource<'_>) -> bool {
    (served.group, served.plural) == ("", "pods")
}

fn matches_subresource(
    bound: &BoundPolicy,
    served: &ServedResource<'_>,
    subresource: &str,
) -> bool {
    let mut endpoints = served.endpoints().into_iter().filter(|it| it.name == subresource);
    endpoints.any(|it| {
        it.operations().iter().any(|operation| policy_matches(bound, served, it, *operation))
    })
}
