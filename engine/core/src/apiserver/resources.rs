//! What follows from a Pod's requests and limits.

use celgate_types::canonical_quantity;

use crate::document::edit::{Edit, copy};
use crate::document::{Content, Node};

const CPU_AND_MEMORY: [&str; 2] = ["cpu", "memory"];

/// With Pod-level limits, the Pod-level requests default to the containers' sum, or else the limits.
pub(super) fn default_pod_requests(spec: &mut Node) {
    if spec.at(&["resources", "limits"]).is_none() {
        return;
    }
    for name in CPU_AND_MEMORY {
        if let Some(total) = total_request(spec, name) {
            spec.ensure_path(&["resources", "requests"]).put_if_absent(name, total);
        }
    }
    super::defaults::fill_from(spec.ensure_path(&["resources"]), "requests", "limits");
}

/// Sidecars run beside the containers; any other init container runs before them.
fn total_request(spec: &Node, name: &str) -> Option<Node> {
    let request = |container| Edit::at(container, &["resources", "requests", name]);
    let first = containers(spec).find_map(request)?;
    let amount_of = |container| request(container).map_or(0, thousandths);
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
        _ if total == thousandths(first) => return Some(copy(first)),
        true if total % 1_024_000 == 0 => format!("{}Ki", total / 1_024_000),
        _ => format!("{total}m"),
    };
    Some(Node::from(Content::String(canonical_quantity(&text)?)))
}

pub(super) fn quality_of_service(spec: &Node) -> &'static str {
    let own = spec.get("resources").is_some_and(|resources| !resources.entries().is_empty());
    let holders = if own { vec![spec] } else { containers(spec).collect() };
    let mut pairs = holders.iter().flat_map(|holder| {
        let amount = |side, name| holder.at(&["resources", side, name]).map_or(0, thousandths);
        CPU_AND_MEMORY.map(|name| (amount("requests", name), amount("limits", name)))
    });
    if pairs.clone().all(|pair| pair == (0, 0)) {
        "BestEffort"
    } else if pairs.all(|(request, limit)| limit > 0 && request == limit) {
        "Guaranteed"
    } else {
        "Burstable"
    }
}

fn containers(spec: &Node) -> impl Iterator<Item = &Node> {
    list(spec, "containers").iter().chain(list(spec, "initContainers"))
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}

/// Of a canonical quantity, which is a whole number and a suffix. The cap keeps sums in range.
fn thousandths(quantity: &Node) -> i128 {
    const MOST: i128 = 1 << 90;
    let text = quantity.as_str().unwrap_or("");
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let step = |letters: &str| letters.find(&suffix[..1]).map_or(0, |index| index as u32 + 1);
    let unit = match suffix.as_bytes() {
        [] => 1000,
        [b'm'] => 1,
        [_] => 1000 * 1000_i128.pow(step("kMGTPE")),
        [b'A'..=b'Z', b'i'] => 1000 * 1024_i128.pow(step("KMGTPE")),
        _ => {
            let power = suffix.get(1..).and_then(|power| power.parse::<i32>().ok()).unwrap_or(0);
            10_i128.pow(power.clamp(-3, 30).saturating_add(3) as u32)
        }
    };
    digits.parse().unwrap_or(MOST).saturating_mul(unit).clamp(0, MOST)
}
