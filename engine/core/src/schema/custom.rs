//! Custom resources: a CRD's schema prunes unknown fields and nulls, and adds defaults.

use std::collections::BTreeMap;

use celgate_cel::Segment;

use super::edit::{Edit, copy};
use super::table::Type;
use super::typed::{self, Misfit};
use super::{Fault, Resource, Sort};
use crate::document::{Content, Node};

const MOST_DEFAULT_BYTES: usize = 64 << 20;

/// One version of a CustomResourceDefinition.
pub(super) struct Definition {
    pub(super) api_version: String,
    kind: String,
    plural: String,
    namespaced: bool,
    pub(super) has_status_subresource: bool,
    /// What its `scale` subresource writes.
    pub(super) replicas_path: Option<String>,
    pub(super) schema: Option<Schema>,
}

impl Definition {
    pub(super) fn of_each_version(crd: &Node) -> impl Iterator<Item = Definition> {
        let versions = crd.at(&["spec", "versions"]).map_or(&[][..], Node::items);
        versions.iter().filter(|version| version.is_true("served")).map(|version| Definition {
            api_version: [crd.text_at(&["spec", "group"]), version.text_at(&["name"])].join("/"),
            kind: crd.text_at(&["spec", "names", "kind"]).to_owned(),
            plural: crd.text_at(&["spec", "names", "plural"]).to_owned(),
            namespaced: crd.text_at(&["spec", "scope"]) != "Cluster",
            has_status_subresource: present(version.at(&["subresources", "status"])).is_some(),
            replicas_path: version
                .at(&["subresources", "scale", "specReplicasPath"])
                .and_then(Node::as_str)
                .map(str::to_owned),
            schema: present(version.at(&["schema", "openAPIV3Schema"]))
                .map(|schema| Schema { is_resource: true, ..Schema::new(schema) }),
        })
    }

    pub(super) fn resource(&self) -> Resource<'_> {
        Resource { kind: &self.kind, plural: &self.plural, namespaced: self.namespaced }
    }
}

fn present(node: Option<&Node>) -> Option<&Node> {
    node.filter(|node| !node.is_null())
}

/// With no definition, only the metadata's type is known.
pub(super) fn conform(object: &mut Node, definition: Option<&Definition>) -> Result<(), Fault> {
    let Some(schema) = definition.and_then(|definition| definition.schema.as_ref()) else {
        return Ok(conform_metadata(object)?);
    };
    schema.prune(object, false);
    let mut room = MOST_DEFAULT_BYTES;
    schema.add_defaults(object, &mut room).ok_or_else(|| Fault {
        position: object.position,
        message: "its CRD's defaults make the object larger than the limit of 64 MiB".to_owned(),
    })?;
    Ok(schema.conform_resources(object)?)
}

fn conform_metadata(object: &mut Node) -> Result<(), Misfit> {
    let Some(metadata) = object.at_mut(&["metadata"]) else { return Ok(()) };
    typed::conform(metadata, &Type::named("meta.v1.ObjectMeta"))
        .map_err(|misfit| misfit.under("metadata"))
}

pub(super) struct Schema {
    pub(super) properties: BTreeMap<String, Schema>,
    pub(super) other_properties: Option<Box<Schema>>,
    pub(super) items: Option<Box<Schema>>,
    /// With its size.
    pub(super) default: Option<(Node, usize)>,
    pub(super) nullable: bool,
    pub(super) keeps_unknown: bool,
    /// It has `apiVersion`, `kind` and `metadata`, whatever its properties say.
    pub(super) is_resource: bool,
    pub(super) is_object: bool,
    pub(super) scalar: Option<Sort>,
    pub(super) required: Vec<String>,
    /// The strings of its `enum`.
    pub(super) values: Vec<String>,
}

impl Schema {
    pub(super) fn new(node: &Node) -> Schema {
        let strings = |key| {
            let items = node.get(key).map_or(&[][..], Node::items).iter();
            items.filter_map(Node::as_str).map(str::to_owned).collect()
        };
        let inner = |key| present(node.get(key)).map(|inner| Box::new(Schema::new(inner)));
        let properties = node.get("properties").map_or(&[][..], Node::entries).iter();
        let properties = properties.map(|entry| (entry.key.clone(), Schema::new(&entry.value)));
        Schema {
            properties: properties.collect(),
            other_properties: inner("additionalProperties"),
            items: inner("items"),
            default: present(node.get("default")).map(|value| (copy(value), size(value))),
            nullable: node.is_true("nullable"),
            keeps_unknown: node.is_true("x-kubernetes-preserve-unknown-fields"),
            is_resource: node.is_true("x-kubernetes-embedded-resource"),
            is_object: node.text_at(&["type"]) == "object",
            scalar: match node.text_at(&["type"]) {
                _ if node.is_true("x-kubernetes-int-or-string") => Some(Sort::IntOrString),
                "boolean" => Some(Sort::Bool),
                "integer" | "number" => Some(Sort::Number),
                "string" => Some(Sort::String),
                _ => None,
            },
            required: strings("required"),
            values: strings("enum"),
        }
    }

    fn of_key(&self, key: &str) -> Option<&Schema> {
        self.properties.get(key).or(self.other_properties.as_deref())
    }

    /// A list that keeps unknown fields passes that on to its items.
    fn prune(&self, node: &mut Node, list_keeps_unknown: bool) {
        let keeps_unknown = self.keeps_unknown || list_keeps_unknown;
        match (&mut node.content, &self.items) {
            (Content::Map(entries), _) => entries.retain_mut(|entry| {
                if self.is_resource && matches!(&*entry.key, "apiVersion" | "kind" | "metadata") {
                    return true;
                }
                let Some(inner) = self.of_key(&entry.key) else { return keeps_unknown };
                inner.prune(&mut entry.value, false);
                !entry.value.is_null() || inner.nullable || inner.default.is_some()
            }),
            (Content::List(items), Some(inner)) => {
                items.iter_mut().for_each(|item| inner.prune(item, keeps_unknown));
            }
            _ => {}
        }
    }

    /// `None` once the defaults need more than `room`.
    fn add_defaults(&self, node: &mut Node, room: &mut usize) -> Option<()> {
        if node.is_null() && !self.nullable && self.default.is_some() {
            *node = self.default_within(room)?;
        }
        for (key, inner) in &self.properties {
            if inner.default.is_some() && !node.has(key) {
                *room = room.checked_sub(key.len())?;
                node.put_if_absent(key, inner.default_within(room)?);
            }
        }
        match (&mut node.content, &self.items) {
            (Content::Map(entries), _) => entries.iter_mut().try_for_each(|entry| {
                let inner = self.of_key(&entry.key);
                inner.map_or(Some(()), |inner| inner.add_defaults(&mut entry.value, room))
            }),
            (Content::List(items), Some(inner)) => {
                items.iter_mut().try_for_each(|item| inner.add_defaults(item, room))
            }
            _ => Some(()),
        }
    }

    fn default_within(&self, room: &mut usize) -> Option<Node> {
        let (value, size) = self.default.as_ref()?;
        *room = room.checked_sub(*size)?;
        Some(value.clone())
    }

    fn conform_resources(&self, node: &mut Node) -> Result<(), Misfit> {
        if self.is_resource {
            conform_metadata(node)?;
        }
        match (&mut node.content, &self.items) {
            (Content::Map(entries), _) => entries.iter_mut().try_for_each(|entry| {
                let Some(inner) = self.of_key(&entry.key) else { return Ok(()) };
                inner.conform_resources(&mut entry.value).map_err(|misfit| misfit.under(&entry.key))
            }),
            (Content::List(items), Some(inner)) => {
                items.iter_mut().enumerate().try_for_each(|(index, item)| {
                    let outcome = inner.conform_resources(item);
                    outcome.map_err(|misfit| misfit.within(Segment::Index(index)))
                })
            }
            _ => Ok(()),
        }
    }
}

/// Roughly the memory that a copy takes.
fn size(node: &Node) -> usize {
    let entries = node.entries().iter().map(|entry| entry.key.len() + size(&entry.value));
    let inner: usize = entries.chain(node.items().iter().map(size)).sum();
    size_of::<Node>() + node.as_str().map_or(0, str::len) + inner
}
