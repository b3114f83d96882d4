//! CustomResourceDefinitions: the names of a custom resource, and its OpenAPI schema.

use std::collections::BTreeMap;

use super::{FieldType, Resource};
use crate::document::edit::{Edit, copy};
use crate::document::{Content, Node};

/// One version of a CustomResourceDefinition.
pub(crate) struct Definition {
    pub(crate) api_version: String,
    kind: String,
    plural: String,
    namespaced: bool,
    pub(crate) has_status_subresource: bool,
    /// The field that the `scale` subresource writes: the CRD's `specReplicasPath`.
    pub(crate) replicas_path: Option<String>,
    pub(crate) schema: Option<Schema>,
}

impl Definition {
    pub(crate) fn of_each_version(crd: &Node) -> impl Iterator<Item = Definition> {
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

    pub(crate) fn resource(&self) -> Resource<'_> {
        Resource { kind: &self.kind, plural: &self.plural, namespaced: self.namespaced }
    }
}

fn present(node: Option<&Node>) -> Option<&Node> {
    node.filter(|node| !node.is_null())
}

/// A node of a CRD's `openAPIV3Schema`.
pub(crate) struct Schema {
    pub(crate) properties: BTreeMap<String, Schema>,
    /// `additionalProperties`.
    pub(crate) additional_properties: Option<Box<Schema>>,
    pub(crate) items: Option<Box<Schema>>,
    /// The default value, and roughly the bytes that a copy of it takes.
    pub(crate) default: Option<(Node, usize)>,
    pub(crate) nullable: bool,
    /// `x-kubernetes-preserve-unknown-fields`.
    pub(crate) keeps_unknown: bool,
    /// Whether this is the root or an embedded resource. Those have `apiVersion`, `kind` and
    /// `metadata`, whatever their `properties` say.
    pub(crate) is_resource: bool,
    pub(crate) is_object: bool,
    pub(crate) scalar: Option<FieldType>,
    pub(crate) required: Vec<String>,
    /// The strings of the schema's `enum`.
    pub(crate) enum_values: Vec<String>,
}

impl Schema {
    pub(crate) fn new(node: &Node) -> Schema {
        let strings = |key| {
            let items = node.get(key).map_or(&[][..], Node::items).iter();
            items.filter_map(Node::as_str).map(str::to_owned).collect()
        };
        let inner = |key| present(node.get(key)).map(|inner| Box::new(Schema::new(inner)));
        let properties = node.get("properties").map_or(&[][..], Node::entries).iter();
        let properties = properties.map(|entry| (entry.key.clone(), Schema::new(&entry.value)));
        Schema {
            properties: properties.collect(),
            additional_properties: inner("additionalProperties"),
            items: inner("items"),
            default: present(node.get("default")).map(|value| (copy(value), size(value))),
            // `additionalProperties: true` is no map, and keeps a null.
            nullable: node.is_true("nullable") || matches!(node.content, Content::Bool(true)),
            keeps_unknown: node.is_true("x-kubernetes-preserve-unknown-fields"),
            is_resource: node.is_true("x-kubernetes-embedded-resource"),
            is_object: node.text_at(&["type"]) == "object",
            scalar: match node.text_at(&["type"]) {
                _ if node.is_true("x-kubernetes-int-or-string") => Some(FieldType::IntOrString),
                "boolean" => Some(FieldType::Bool),
                "integer" | "number" => Some(FieldType::Number),
                "string" => Some(FieldType::String),
                _ => None,
            },
            required: strings("required"),
            enum_values: strings("enum"),
        }
    }
}

/// Roughly the bytes that a copy of `node` takes.
fn size(node: &Node) -> usize {
    let entries = node.entries().iter().map(|entry| entry.key.len() + size(&entry.value));
    let inner: usize = entries.chain(node.items().iter().map(size)).sum();
    size_of::<Node>() + node.as_str().map_or(0, str::len) + inner
}
