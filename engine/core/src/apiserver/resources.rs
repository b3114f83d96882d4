//! What follows from a Pod's requests and limits.

use celgate_cel::Arena;
use celgate_types::{Quantity, canonical_quantity};

use crate::document::edit::{Edit, copy};
use crate::document::{Content, Node};

const CPU_AND_MEMORY: [&str; 2] = ["cpu", "memory"];

/// A Pod with resources of its own is limited to its containers' huge pages.
pub(super) fn default_huge_page_limits(spec: &mut Node) {
    if spec.get("resources").is_none_or(|own| own.entries().is_empty()) {
        return;
    }
    let limits = containers(spec).filter_map(|container| container.at(&["resources", "limits"]));
    let names = limits.flat_map(Node::entries).map(|entry| entry.key.clone());
    for name in Vec::from_iter(names.filter(|name| name.starts_with("hugepages-"))) {
        if spec.at(&["resources", "requests", &name]).is_none()
            && let Some(total) = total(spec, "limits", &name)
        {
            spec.ensure_path(&["resources", "limits"]).put_if_absent(&name, total);
        }
    }
}

/// With Pod-level limits, the Pod-level requests default to the containers' sum, or else the limits.
pub(super) fn default_pod_requests(spec: &mut Node) {
    if spec.at(&["resources", "limits"]).is_none() {
        return;
    }
    for name in CPU_AND_MEMORY {
        if let Some(total) = total(spec, "requests", name) {
            spec.ensure_path(&["resources", "requests"]).put_if_absent(name, total);
        }
    }
    super::defaults::fill_from(spec.ensure_path(&["resources"]), "requests", "limits");
}

/// Sidecars run beside the containers; any other init container runs before them.
fn total(spec: &Node, side: &str, name: &str) -> Option<Node> {
    if let Some(unknown) = unknown_amount(containers(spec)) {
        return Some(unknown);
    }
    let request = |container| Edit::at(container, &["resources", side, name]);
    let first = containers(spec).find_map(request)?;
    let amount_of = |container| request(container).map_or(0, millis);
    let mut running = 0;
    let mut peak = 0;
    for container in list(spec, "initContainers") {
        peak = peak.max(running + amount_of(container));
        if container.text_at(&["restartPolicy"]) == "Always" {
            running += amount_of(container);
        }
    }
    let total = peak.max(running + list(spec, "containers").iter().map(amount_of).sum::<i128>());
    let text = match first.as_str()?.ends_with('i') {
        _ if total == millis(first) => return Some(copy(first)),
        true if total % 1_024_000 == 0 => format!("{}Ki", total / 1_024_000),
        _ => format!("{total}m"),
    };
    Some(Node::from(Content::String(canonical_quantity(&text)?)))
}

pub(super) fn quality_of_service(spec: &Node) -> Node {
    let holders = if spec.has("resources") { vec![spec] } else { containers(spec).collect() };
    if let Some(unknown) = unknown_amount(holders.iter().copied()) {
        return unknown;
    }
    let mut pairs = holders.iter().flat_map(|holder| {
        let amount = |side, name| holder.at(&["resources", side, name]).map_or(0, millis);
        CPU_AND_MEMORY.map(|name| (amount("requests", name), amount("limits", name)))
    });
    let class = if pairs.clone().all(|pair| pair == (0, 0)) {
        "BestEffort"
    } else if pairs.all(|(request, limit)| limit > 0 && request == limit) {
        "Guaranteed"
    } else {
        "Burstable"
    };
    Node::from(Content::String(class.to_owned()))
}

fn unknown_amount<'n>(holders: impl Iterator<Item = &'n Node>) -> Option<Node> {
    holders.filter_map(|holder| holder.get("resources")).find_map(Node::find_unknown).map(copy)
}

fn containers(spec: &Node) -> impl Iterator<Item = &Node> {
    list(spec, "containers").iter().chain(list(spec, "initContainers"))
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}

/// A quantity in thousandths, capped so that sums cannot overflow.
fn millis(quantity: &Node) -> i128 {
    let arena = Arena::new();
    let quantity = Quantity::parse(quantity.as_str().unwrap_or(""), &arena);
    quantity.map_or(0, Quantity::saturating_millis).clamp(0, 1 << 90)
}
