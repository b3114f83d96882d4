//! Fields that a rule reads in some of the places where the schema has them.
//!
//! Two places are peers if they are the same field of the same sort of thing: their names agree,
//! so do their parents' roles, and the parents have mostly the same fields.

use std::collections::BTreeSet;

use super::guess::{Owner, Spot};
use super::policy::Reads;
use super::probe::Prober;
use super::scene::Scene;
use super::trail::Site;
use super::{Check, Remark, listed};
use crate::schema::{Atlas, PlaceId, Sort};

/// Below these a field means something else than it does outside.
const OWN_WORLDS: [&str; 8] = [
    "status",
    "ingress",
    "egress",
    "podAffinity",
    "podAntiAffinity",
    "volumeClaimTemplate",
    "volumeClaimTemplates",
    "resourceFieldRef",
];

/// Each instance of these describes something else.
const ONE_OF_A_KIND: [&str; 4] =
    ["matchLabels", "matchExpressions", "ownerReferences", "managedFields"];

/// These say nothing of what they hold, so the name above them counts.
const VAGUE: [&str; 7] = ["reference", "ref", "spec", "config", "options", "source", "items"];

/// What the API server refuses in an ephemeral container.
const NOT_EPHEMERAL: [&str; 8] = [
    "ports",
    "resources",
    "resizePolicy",
    "restartPolicy",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
];

/// One field in all its places.
struct Gap<'p> {
    site: Site<'p>,
    /// The end that its paths share, such as `secretKeyRef.name`.
    name: String,
    /// The starts of the paths that are read, and of the others.
    read: Vec<String>,
    unread: Vec<String>,
    suffix: String,
}

pub(super) fn find<'p>(
    prober: &mut Prober<'_, '_, 'p>,
    reads: &Reads<'_, 'p>,
) -> Vec<(Site<'p>, Remark)> {
    let Some(root) = reads.scene.object else { return Vec::new() };
    let ends = ends(&prober.linter.atlas, reads);
    let (mut gaps, mut done) = (Vec::new(), BTreeSet::<PlaceId>::new());
    for (place, site) in reads.places.iter().filter(|(place, _)| ends.contains(place)) {
        if done.contains(place) || *prober.fuel == 0 {
            continue;
        }
        let atlas = &prober.linter.atlas;
        *prober.fuel = prober.fuel.saturating_sub(atlas.descendants(root).len());
        let peers = Vec::from_iter(
            atlas.descendants(root).filter(|other| are_peers(atlas, *place, *other)),
        );
        let is_read = |peer: &PlaceId| {
            reads.places.contains_key(peer)
                || atlas.lineage(*peer).any(|outer| ends.contains(&outer))
        };
        let (read, unread): (Vec<_>, Vec<_>) = peers.iter().copied().partition(is_read);
        done.extend(&peers);
        let open = Vec::from_iter(
            unread.iter().copied().filter(|peer| can_be_set(atlas, reads.scene, *peer)),
        );
        if !open.is_empty() && !is_demanded(prober, reads.scene, &read, &open) {
            gaps.push(Gap::new(&prober.linter.atlas, site, &read, &unread));
        }
    }
    gaps.sort_by_key(|gap| gap.site.key());
    let mut groups: Vec<Vec<Gap<'p>>> = Vec::new();
    for gap in gaps {
        match groups
            .iter_mut()
            .find(|group| (&group[0].read, &group[0].unread) == (&gap.read, &gap.unread))
        {
            Some(group) => group.push(gap),
            None => groups.push(vec![gap]),
        }
    }
    groups
        .iter()
        .map(|group| (group[0].site.clone(), remark(&prober.linter.atlas, root, group)))
        .collect()
}

/// The fields that are read for their own sake, not on the way to another.
fn ends(atlas: &Atlas, reads: &Reads<'_, '_>) -> BTreeSet<PlaceId> {
    let is_field = |place: &PlaceId| !atlas[*place].name.is_empty();
    let is_end =
        |place: &PlaceId| !reads.places.range(atlas.descendants(*place)).any(|it| is_field(it.0));
    reads.places.keys().copied().filter(is_field).filter(is_end).collect()
}

fn are_peers(atlas: &Atlas, left: PlaceId, right: PlaceId) -> bool {
    if atlas[left].name != atlas[right].name || atlas[left].sort != atlas[right].sort {
        return false;
    }
    let (Some(left_parent), Some(right_parent)) = (atlas.parent(left), atlas.parent(right)) else {
        return false;
    };
    let names = |place| atlas.lineage(place).map(|outer| &*atlas[outer].name);
    let role = |parent| match names(parent).find(|name| !name.is_empty() && !VAGUE.contains(name)) {
        Some(name) if name == "container" || name.ends_with("Containers") => Some("containers"),
        name => name,
    };
    let world = |place| Vec::from_iter(names(place).filter(|name| OWN_WORLDS.contains(name)));
    let is_metadata =
        |outer: PlaceId| atlas[outer].name == "metadata" && atlas.field(outer, "labels").is_some();
    let is_unique = |place| {
        names(place).any(|name| ONE_OF_A_KIND.contains(&name))
            || atlas.lineage(place).any(is_metadata)
    };
    let fields =
        [left_parent, right_parent].map(|parent| BTreeSet::from_iter(atlas.field_names(parent)));
    let shared = fields[0].intersection(&fields[1]).count();
    left == right
        || role(left_parent) == role(right_parent)
            && 2 * shared >= fields[0].len().min(fields[1].len())
            && world(left) == world(right)
            && !is_unique(left)
            && !is_unique(right)
            && is_pod_budget(atlas, left) == is_pod_budget(atlas, right)
}

/// A Pod's own `resources` are a budget for its containers, not one more container's.
fn is_pod_budget(atlas: &Atlas, place: PlaceId) -> bool {
    let is_pod = |outer: PlaceId| atlas.field(outer, "containers").is_some();
    atlas
        .lineage(place)
        .any(|it| atlas[it].name == "resources" && atlas.parent(it).is_some_and(is_pod))
}

/// For a path within an ephemeral container, whether the API server lets it be set.
pub(super) fn ephemeral_field(path: &str) -> Option<bool> {
    let (_, inside) = path.split_once("ephemeralContainers[].")?;
    Some(!NOT_EPHEMERAL.contains(&inside.split(['.', '[']).next()?))
}

/// The built-in templates take no ephemeral containers at all.
fn can_be_set(atlas: &Atlas, scene: &Scene<'_>, place: PlaceId) -> bool {
    let is_template =
        scene.served.is_some_and(|served| served.is_built_in() && served.kind != "Pod");
    ephemeral_field(&atlas.path(place)).is_none_or(|is_allowed| is_allowed && !is_template)
}

/// Whether the rule insists on the field where it reads it, so that the other places add nothing:
/// it wants one item of a list to have it, or wants it in each container, whatever the Pod says.
fn is_demanded<'p>(
    prober: &mut Prober<'_, '_, 'p>,
    scene: &Scene<'p>,
    read: &[PlaceId],
    unread: &[PlaceId],
) -> bool {
    let atlas = &prober.linter.atlas;
    let spot = |place| Spot { owner: Owner::Object, place };
    let list_around = |place: &PlaceId| {
        atlas.lineage(*place).skip(1).filter(|it| atlas[*it].sort == Sort::List).last()
    };
    let probe = Scene { is_probe: true, ..scene.clone() };
    let mut probes = vec![Scene {
        empty: read.iter().filter_map(list_around).map(spot).collect(),
        ..probe.clone()
    }];
    if unread.iter().all(|place| list_around(place).is_none()) {
        let absent = read.iter().copied().map(spot).chain(scene.absent.iter().copied());
        probes.push(Scene { absent: absent.collect(), ..probe });
    }
    prober.readers_give(false, scene, read, &probes)
}

impl<'p> Gap<'p> {
    fn new(atlas: &Atlas, site: &Site<'p>, read: &[PlaceId], unread: &[PlaceId]) -> Self {
        let paths = Vec::from_iter(read.iter().chain(unread).map(|place| atlas.path(*place)));
        let ends = paths[0].match_indices('.').map(|(offset, _)| &paths[0][offset..]);
        let mut shared = ends.filter(|end| paths.iter().all(|path| path.ends_with(end)));
        let suffix = shared.next().unwrap_or_default().to_owned();
        let keys = Vec::from_iter(suffix.split('.').skip(1));
        let name = keys[keys.len().saturating_sub(2)..].join(".");
        let mut starts =
            Vec::from_iter(paths.iter().map(|path| path[..path.len() - suffix.len()].to_owned()));
        let unread = starts.split_off(read.len());
        Gap { site: site.clone(), name, read: starts, unread, suffix }
    }
}

/// `gaps` are fields that are read in the same places.
fn remark(atlas: &Atlas, root: PlaceId, gaps: &[Gap<'_>]) -> Remark {
    let Gap { name, read, unread, suffix, .. } = &gaps[0];
    let names = listed(gaps.iter().map(|gap| format!("`{}`", gap.name)));
    let (count, total) = (read.len(), read.len() + unread.len());
    let message = format!("reads {names} in {count} of {total} places in {}", atlas[root].name);
    let schemaless = schemaless(atlas, root);
    let help = if total > 8 {
        let key = name.split(['.', '[']).next().unwrap_or(name);
        format!("in a celgate.dev/v1 policy, `object.descendants('{key}')` finds them all")
    } else if unread.iter().any(|start| {
        start == "spec.ephemeralContainers[]"
            && ephemeral_field(&format!("{start}{suffix}")) == Some(true)
    }) {
        "read the others too, and match pods/ephemeralcontainers".to_owned()
    } else {
        "read the others too".to_owned()
    };
    let suffix = if gaps.len() == 1 { suffix } else { "" };
    Remark {
        unread: unread.iter().map(|start| format!("{start}{suffix}")).collect(),
        schemaless,
        ..Remark::new(Check::BlindSpot, name.rsplit('.').next().unwrap_or(name), message, help)
    }
}

fn schemaless(atlas: &Atlas, root: PlaceId) -> Vec<String> {
    let is_written_by_users = |place: &PlaceId| {
        atlas
            .lineage(*place)
            .all(|outer| !matches!(&*atlas[outer].name, "status" | "managedFields"))
    };
    let open = atlas
        .descendants(root)
        .filter(|it| matches!(atlas[*it].sort, Sort::Any | Sort::OpenStruct));
    open.filter(is_written_by_users).map(|place| atlas.path(place)).collect()
}
