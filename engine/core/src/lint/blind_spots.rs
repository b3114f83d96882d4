//! Blind spots: a field that a policy reads at only some of the paths where the schema has it. For
//! example, a rule that checks `image` in `containers` can be evaded through `initContainers`.
//!
//! Two paths are equivalent if they have the same name and type, and their parents have the same
//! role and mostly the same fields.

use std::collections::BTreeSet;

use super::abstract_value::{FieldRef, Origin};
use super::access_log::SourceSpan;
use super::policy::ObjectReads;
use super::request_shape::RequestShape;
use super::simulator::{Expected, Simulator};
use super::{Check, RawFinding, join_with_and};
use crate::schema::{FieldType, NodeId, SchemaIndex};

/// A field below one of these is not equivalent to a field outside it: `ingress[].ports` is not
/// `egress[].ports`.
const SEPARATE_SCOPES: [&str; 8] = [
    "status",
    "ingress",
    "egress",
    "podAffinity",
    "podAntiAffinity",
    "volumeClaimTemplate",
    "volumeClaimTemplates",
    "resourceFieldRef",
];

/// Nothing below one of these has an equivalent, because each occurrence has its own meaning.
const WITHOUT_EQUIVALENTS: [&str; 4] =
    ["matchLabels", "matchExpressions", "ownerReferences", "managedFields"];

/// Names that do not say what they hold. The role of such a parent is the next name above it.
const GENERIC_NAMES: [&str; 7] =
    ["reference", "ref", "spec", "config", "options", "source", "items"];

/// The fields that the API server forbids in an ephemeral container.
const FORBIDDEN_IN_EPHEMERAL_CONTAINERS: [&str; 8] = [
    "ports",
    "resources",
    "resizePolicy",
    "restartPolicy",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
];

/// One field, with the equivalent paths at which the policy does and does not read it.
struct BlindSpot<'p> {
    span: SourceSpan<'p>,
    /// The last one or two keys of `suffix`, such as `secretKeyRef.name`.
    name: String,
    /// The paths that are read, without `suffix`.
    read: Vec<String>,
    /// The paths that are not read, without `suffix`.
    unread: Vec<String>,
    /// The ending that all the paths share.
    suffix: String,
}

/// Finds the blind spots for one resource. Fields with the same unread paths share one finding.
pub(super) fn find<'p>(
    simulator: &mut Simulator<'_, '_, 'p>,
    reads: &ObjectReads<'_, 'p>,
) -> Vec<(SourceSpan<'p>, RawFinding)> {
    let Some(root) = reads.shape.object else { return Vec::new() };
    let leaves = leaves(&simulator.linter.schemas, reads);
    let mut blind_spots = Vec::new();
    let mut done = BTreeSet::<NodeId>::new();
    for (node, span) in reads.nodes.iter().filter(|(node, _)| leaves.contains(node)) {
        if done.contains(node) || *simulator.budget == 0 {
            continue;
        }
        let schemas = &simulator.linter.schemas;
        *simulator.budget = simulator.budget.saturating_sub(schemas.descendants(root).len());
        let equivalents = Vec::from_iter(
            schemas.descendants(root).filter(|other| are_equivalent(schemas, *node, *other)),
        );
        let is_read = |equivalent: &NodeId| {
            reads.nodes.contains_key(equivalent)
                || schemas.ancestors(*equivalent).any(|ancestor| leaves.contains(&ancestor))
        };
        let (read, unread): (Vec<_>, Vec<_>) = equivalents.iter().copied().partition(is_read);
        done.extend(&equivalents);
        let settable = Vec::from_iter(
            unread
                .iter()
                .copied()
                .filter(|equivalent| can_be_set(schemas, reads.shape, *equivalent)),
        );
        if !settable.is_empty() && !is_required_where_read(simulator, reads.shape, &read, &settable)
        {
            blind_spots.push(BlindSpot::new(&simulator.linter.schemas, span, &read, &settable));
        }
    }
    blind_spots.sort_by_key(|blind_spot| blind_spot.span.key());
    let mut groups: Vec<Vec<BlindSpot<'p>>> = Vec::new();
    for blind_spot in blind_spots {
        match groups.iter_mut().find(|group| {
            (&group[0].read, &group[0].unread) == (&blind_spot.read, &blind_spot.unread)
        }) {
            Some(group) => group.push(blind_spot),
            None => groups.push(vec![blind_spot]),
        }
    }
    groups
        .iter()
        .map(|group| (group[0].span.clone(), to_finding(&simulator.linter.schemas, root, group)))
        .collect()
}

/// The fields that are read, and below which no other field is read.
fn leaves(schemas: &SchemaIndex, reads: &ObjectReads<'_, '_>) -> BTreeSet<NodeId> {
    let is_field = |node: &NodeId| !schemas[*node].name.is_empty();
    let is_leaf =
        |node: &NodeId| !reads.nodes.range(schemas.descendants(*node)).any(|it| is_field(it.0));
    reads.nodes.keys().copied().filter(is_field).filter(is_leaf).collect()
}

fn are_equivalent(schemas: &SchemaIndex, left: NodeId, right: NodeId) -> bool {
    if schemas[left].name != schemas[right].name
        || schemas[left].field_type != schemas[right].field_type
    {
        return false;
    }
    let (Some(left_parent), Some(right_parent)) = (schemas.parent(left), schemas.parent(right))
    else {
        return false;
    };
    let names = |node| schemas.ancestors(node).map(|ancestor| &*schemas[ancestor].name);
    let role = |parent| match names(parent)
        .find(|name| !name.is_empty() && !GENERIC_NAMES.contains(name))
    {
        Some(name) if name == "container" || name.ends_with("Containers") => Some("containers"),
        name => name,
    };
    let scopes = |node| Vec::from_iter(names(node).filter(|name| SEPARATE_SCOPES.contains(name)));
    let is_metadata = |ancestor: NodeId| {
        schemas[ancestor].name == "metadata" && schemas.field(ancestor, "labels").is_some()
    };
    let is_unique = |node| {
        names(node).any(|name| WITHOUT_EQUIVALENTS.contains(&name))
            || schemas.ancestors(node).any(is_metadata)
    };
    let fields =
        [left_parent, right_parent].map(|parent| BTreeSet::from_iter(schemas.field_names(parent)));
    let shared = fields[0].intersection(&fields[1]).count();
    left == right
        || role(left_parent) == role(right_parent)
            && 2 * shared >= fields[0].len().min(fields[1].len())
            && scopes(left) == scopes(right)
            && !is_unique(left)
            && !is_unique(right)
            && is_pod_level_resources(schemas, left) == is_pod_level_resources(schemas, right)
}

/// Whether the field is within a Pod's `spec.resources`. Those limit all containers together, so
/// they are not equivalent to one container's `resources`.
fn is_pod_level_resources(schemas: &SchemaIndex, node: NodeId) -> bool {
    let is_pod = |ancestor: NodeId| schemas.field(ancestor, "containers").is_some();
    schemas
        .ancestors(node)
        .any(|it| schemas[it].name == "resources" && schemas.parent(it).is_some_and(is_pod))
}

/// Whether the API server allows `path` to be set. `None` if it is not in an ephemeral container.
pub(super) fn allowed_in_ephemeral_container(path: &str) -> Option<bool> {
    let (_, inside) = path.split_once("ephemeralContainers[].")?;
    Some(!FORBIDDEN_IN_EPHEMERAL_CONTAINERS.contains(&inside.split(['.', '[']).next()?))
}

/// Whether the API server allows the field to be set. The Pod templates of built-in kinds cannot
/// have ephemeral containers at all.
fn can_be_set(schemas: &SchemaIndex, shape: &RequestShape<'_>, node: NodeId) -> bool {
    let is_template =
        shape.served.is_some_and(|served| served.is_built_in() && served.kind != "Pod");
    allowed_in_ephemeral_container(&schemas.path(node))
        .is_none_or(|is_allowed| is_allowed && !is_template)
}

/// Whether the rule requires the field at the paths that it reads, so that the unread paths offer
/// no way to evade the rule. There are two cases:
///
/// - The rule fails when the lists are empty, so it wants one item to have the field.
/// - The rule fails when the field is absent, so each container must set it, and the Pod's default
///   does not matter.
fn is_required_where_read<'p>(
    simulator: &mut Simulator<'_, '_, 'p>,
    shape: &RequestShape<'p>,
    read: &[NodeId],
    unread: &[NodeId],
) -> bool {
    let schemas = &simulator.linter.schemas;
    let in_object = |node| FieldRef { origin: Origin::Object, node };
    let outermost_list = |node: &NodeId| {
        schemas
            .ancestors(*node)
            .skip(1)
            .filter(|it| schemas[*it].field_type == FieldType::List)
            .last()
    };
    let base = RequestShape { assumes_list_items: true, ..shape.clone() };
    let mut scenarios = vec![RequestShape {
        empty_lists: read.iter().filter_map(outermost_list).map(in_object).collect(),
        ..base.clone()
    }];
    if unread.iter().all(|node| outermost_list(node).is_none()) {
        let absent = read.iter().copied().map(in_object).chain(shape.absent_fields.iter().copied());
        scenarios.push(RequestShape { absent_fields: absent.collect(), ..base });
    }
    simulator.all_readers_give(Expected::Fail, shape, read, &scenarios)
}

impl<'p> BlindSpot<'p> {
    fn new(
        schemas: &SchemaIndex,
        span: &SourceSpan<'p>,
        read: &[NodeId],
        unread: &[NodeId],
    ) -> Self {
        let paths = Vec::from_iter(read.iter().chain(unread).map(|node| schemas.path(*node)));
        let endings = paths[0].match_indices('.').map(|(offset, _)| &paths[0][offset..]);
        let mut shared = endings.filter(|end| paths.iter().all(|path| path.ends_with(end)));
        let suffix = shared.next().unwrap_or_default().to_owned();
        let keys = Vec::from_iter(suffix.split('.').skip(1));
        let name = keys[keys.len().saturating_sub(2)..].join(".");
        let mut prefixes =
            Vec::from_iter(paths.iter().map(|path| path[..path.len() - suffix.len()].to_owned()));
        let unread = prefixes.split_off(read.len());
        BlindSpot { span: span.clone(), name, read: prefixes, unread, suffix }
    }
}

/// The finding for `blind_spots`, which all have the same read and unread paths.
fn to_finding(schemas: &SchemaIndex, root: NodeId, blind_spots: &[BlindSpot<'_>]) -> RawFinding {
    let BlindSpot { name, read, unread, suffix, .. } = &blind_spots[0];
    let names =
        join_with_and(blind_spots.iter().map(|blind_spot| format!("`{}`", blind_spot.name)));
    let count = read.len();
    let total = count + unread.len();
    let message = format!("reads {names} in {count} of {total} places in {}", schemas[root].name);
    let schemaless = schemaless(schemas, root);
    let help = if total > 8 {
        let key = name.split(['.', '[']).next().unwrap_or(name);
        format!("in a celgate.dev/v1 policy, `object.descendants('{key}')` finds them all")
    } else if unread.iter().any(|prefix| {
        prefix == "spec.ephemeralContainers[]"
            && allowed_in_ephemeral_container(&format!("{prefix}{suffix}")) == Some(true)
    }) {
        "read the others too, and match pods/ephemeralcontainers".to_owned()
    } else {
        "read the others too".to_owned()
    };
    let suffix = if blind_spots.len() == 1 { suffix } else { "" };
    RawFinding {
        unread: unread.iter().map(|prefix| format!("{prefix}{suffix}")).collect(),
        schemaless,
        ..RawFinding::new(Check::BlindSpot, name.rsplit('.').next().unwrap_or(name), message, help)
    }
}

/// The paths that users can write and that have no schema, so that the field could be there too.
fn schemaless(schemas: &SchemaIndex, root: NodeId) -> Vec<String> {
    let is_written_by_users = |node: &NodeId| {
        schemas
            .ancestors(*node)
            .all(|ancestor| !matches!(&*schemas[ancestor].name, "status" | "managedFields"))
    };
    let untyped = schemas
        .descendants(root)
        .filter(|it| matches!(schemas[*it].field_type, FieldType::Any | FieldType::OpenStruct));
    untyped.filter(is_written_by_users).map(|node| schemas.path(node)).collect()
}
