//! Subresources that do what a policy guards against without being sent to it.

use celgate_cel::Path;

use super::policy::Reads;
use super::probe::Prober;
use super::scene::{Scene, reaches};
use super::trail::Site;
use super::{Check, Remark};
use crate::policy::BoundPolicy;
use crate::request::Operation;
use crate::schema::{PlaceId, Served};

/// For each subresource that writes a field which the policy reads.
pub(super) fn round_fields<'p>(
    prober: &mut Prober<'_, '_, 'p>,
    reads: &Reads<'_, 'p>,
) -> Vec<(Site<'p>, Remark)> {
    let Reads { scene, places, .. } = reads;
    let Some(served) = scene.served.filter(|_| scene.endpoint.name.is_empty()) else {
        return Vec::new();
    };
    let mut writers =
        Vec::from_iter(served.replicas_path().map(|path| ("scale", path, "kubectl scale")));
    if is_pods(&served) {
        writers.push(("ephemeralcontainers", "spec.ephemeralContainers", "kubectl debug"));
        writers.push(("resize", "spec.containers[].resources", "resizing in place"));
    }
    let mut found = Vec::new();
    for (name, field, means) in writers {
        let can_be_written = |path: String| match name {
            "ephemeralcontainers" => super::blind_spots::ephemeral_field(&path) == Some(true),
            _ => path == field,
        };
        let read =
            places.iter().find(|(place, _)| can_be_written(prober.linter.atlas.path(**place)));
        let Some((place, site)) = read.filter(|_| !is_sent(prober.parts.enforced, &served, name))
        else {
            continue;
        };
        if name == "resize" && !can_resizing_break(prober, reads, *place) {
            continue;
        }
        let resource = format!("{}/{name}", served.plural);
        let message = format!(
            "{means} changes `{field}` through {resource}, which the policy does not match"
        );
        let (subject, help) =
            (resource.replace('/', "."), format!("add {resource} to its resources, with UPDATE"));
        found.push((site.clone(), Remark::new(Check::SubresourceBypass, &subject, message, help)));
    }
    found
}

/// A resize changes only CPU and memory, and cannot remove an amount.
fn can_resizing_break<'p>(
    prober: &mut Prober<'_, '_, 'p>,
    reads: &Reads<'_, 'p>,
    resources: PlaceId,
) -> bool {
    let atlas = &prober.linter.atlas;
    let is_amount = |place: &PlaceId| {
        atlas.descendants(resources).contains(place) && atlas[*place].name.is_empty()
    };
    let amounts = Vec::from_iter(reads.keys.iter().filter(|(place, _)| is_amount(place)));
    let is_resizable = |(_, key): &&(_, Option<&str>)| matches!(key, None | Some("cpu" | "memory"));
    let full = [Scene { is_probe: true, has_all_fields: true, ..reads.scene.clone() }];
    (amounts.is_empty() || amounts.iter().any(is_resizable))
        && !prober.readers_give(true, reads.scene, &[resources], &full)
}

/// An eviction deletes a Pod without a DELETE. A policy for every change is not about deletion.
pub(super) fn round_deletion(enforced: &BoundPolicy, scenes: &[Scene<'_>]) -> Option<Remark> {
    let of_pods = scenes.iter().filter(|scene| scene.endpoint.name.is_empty());
    let of_pods =
        Vec::from_iter(of_pods.filter(|scene| scene.served.as_ref().is_some_and(is_pods)));
    let [Scene { served: Some(served), operation: Operation::Delete, .. }] = of_pods[..] else {
        return None;
    };
    let message =
        "kubectl drain deletes Pods through pods/eviction, which the policy does not match";
    let help = "match CREATE of pods/eviction too, or protect the Pods with a PodDisruptionBudget";
    let remark =
        Remark::new(Check::SubresourceBypass, "pods.eviction", message.to_owned(), help.to_owned());
    let location = enforced
        .policy
        .manifest
        .locate_field(&Path::of_keys("spec.matchConstraints.resourceRules"));
    (!is_sent(enforced, served, "eviction")).then(|| remark.at(location))
}

fn is_pods(served: &Served<'_>) -> bool {
    (served.group, served.plural) == ("", "pods")
}

fn is_sent(enforced: &BoundPolicy, served: &Served<'_>, subresource: &str) -> bool {
    let mut endpoints = served.endpoints().into_iter().filter(|it| it.name == subresource);
    endpoints
        .any(|it| it.operations().iter().any(|operation| reaches(enforced, served, it, *operation)))
}
