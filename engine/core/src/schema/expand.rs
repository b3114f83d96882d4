//! Expands built-in types and CRD schemas into the nodes of a [`SchemaIndex`].

use serde_json::json;

use super::custom::Schema;
use super::index::{FieldType, NodeId, ObjectStage, SchemaIndex, SchemaNode};
use super::served::{Endpoint, SCALE, SchemaSource, ServedResource};
use super::table::{Field, Struct, Type};
use crate::document::Node;

const METADATA: &str = "meta.v1.ObjectMeta";

/// Fields that OpenAPI marks as optional but that are always set: the API server's validation
/// requires them, or it computes their default from other fields.
const ALWAYS_SET: [(&str, &[&str]); 15] = [
    ("apps.v1.StatefulSetUpdateStrategy", &["type"]),
    ("batch.v1.JobSpec", &["parallelism"]),
    ("core.v1.ConfigMapEnvSource", &["name"]),
    ("core.v1.ConfigMapKeySelector", &["name"]),
    ("core.v1.ConfigMapVolumeSource", &["name"]),
    ("core.v1.Container", &["image", "imagePullPolicy"]),
    ("core.v1.EphemeralContainer", &["image", "imagePullPolicy"]),
    ("core.v1.PersistentVolumeClaimSpec", &["accessModes"]),
    ("core.v1.ReplicationControllerSpec", &["selector", "template"]),
    ("core.v1.SecretEnvSource", &["name"]),
    ("core.v1.SecretKeySelector", &["name"]),
    ("core.v1.SecretVolumeSource", &["secretName"]),
    ("core.v1.ServicePort", &["targetPort"]),
    ("core.v1.VolumeResourceRequirements", &["requests"]),
    ("networking.v1.NetworkPolicySpec", &["policyTypes"]),
];

/// The same for fields that are set in one kind, though not in every use of their type.
const ALWAYS_SET_IN_KIND: [(&str, &[&str]); 4] = [
    (
        "batch.v1.Job",
        &[
            "spec.backoffLimit",
            "spec.completionMode",
            "spec.selector",
            "spec.suspend",
            "spec.template.metadata.labels",
        ],
    ),
    ("core.v1.Namespace", &["metadata.labels", "status.phase"]),
    (
        "core.v1.Pod",
        &[
            "spec.enableServiceLinks",
            "spec.priority",
            "spec.serviceAccountName",
            "spec.tolerations",
        ],
    ),
    ("core.v1.ReplicationController", &["spec.template.metadata.labels"]),
];

impl SchemaIndex {
    /// The schema of the objects that are sent to a resource or subresource.
    pub(crate) fn object_root(
        &mut self,
        served: &ServedResource<'_>,
        endpoint: Endpoint,
    ) -> NodeId {
        let (type_name, crd_schema) = match served.source {
            SchemaSource::BuiltIn(kind) => (endpoint.type_name.or(Some(kind.type_name)), None),
            SchemaSource::Custom(definition) => (endpoint.type_name, definition.schema.as_ref()),
        };
        let key =
            type_name.map_or_else(|| [served.api_version, served.plural].join("/"), Into::into);
        self.cached_root(key, |index, root| {
            match (type_name, crd_schema) {
                (Some(name), _) => {
                    let kind = name.rsplit('.').next().unwrap_or(name);
                    index.add_built_in(None, kind, &Type::named(name), &mut Vec::new());
                }
                (None, Some(schema)) => _ = index.add_custom(None, served.kind, schema, false),
                (None, None) => index.add_schemaless(served.kind),
            }
            index.mark_server_set_fields(root, served.namespaced);
            // A workload's template has labels, because its selector must match them.
            if served.group == "apps" {
                index.mark_always_set(root, "spec.template.metadata.labels");
            }
            let is_set = |kind| match index.stage {
                ObjectStage::Validating => true,
                ObjectStage::Mutating => kind == "core.v1.Pod",
                ObjectStage::Template => false,
            };
            for (_, paths) in Vec::from_iter(
                ALWAYS_SET_IN_KIND.iter().filter(|it| Some(it.0) == type_name && is_set(it.0)),
            ) {
                paths.iter().for_each(|path| index.mark_always_set(root, path));
            }
            // Unlike a ClusterRole's, a Role's rule cannot be for URLs.
            let rules = index.field(root, "rules").filter(|_| type_name == Some("rbac.v1.Role"));
            if let Some(rule) = rules.and_then(|rules| index.element(rules)) {
                index.mark_always_set(rule, "apiGroups");
                index.mark_always_set(rule, "resources");
            }
        })
    }

    /// The schema for an object of unknown kind: `apiVersion`, `kind`, `metadata` and anything
    /// else.
    pub(crate) fn any_object_root(&mut self) -> NodeId {
        self.cached_root("any object".to_owned(), |index, root| {
            index.add_schemaless("any object");
            index.mark_server_set_fields(root, true);
        })
    }

    /// The schema of `request`. It has only the fields about which lint knows more than CEL's type
    /// checker does.
    pub(crate) fn request_root(&mut self) -> NodeId {
        let text = json!({"type": "string"});
        let names = |last: &str| {
            let properties = json!({"group": text, "version": text, last: text});
            json!({"required": ["group", "version", last], "properties": properties})
        };
        let user = json!({"username": text, "groups": {"type": "array", "items": text}, "uid": text,
            "extra": {"additionalProperties": {"type": "array", "items": text}}});
        let schema = json!({
            "x-kubernetes-preserve-unknown-fields": true,
            "required": ["kind", "requestKind", "resource", "requestResource", "name", "operation", "userInfo"],
            "properties": {
                "kind": names("kind"),
                "requestKind": names("kind"),
                "resource": names("resource"),
                "requestResource": names("resource"),
                "name": text,
                "namespace": text,
                "subResource": text,
                "requestSubResource": text,
                "operation": {"type": "string", "enum": ["CREATE", "UPDATE", "DELETE", "CONNECT"]},
                "userInfo": {"required": ["username", "groups"], "properties": user},
            },
        });
        self.cached_root("request".to_owned(), |index, _| {
            index.add_custom(None, "AdmissionRequest", &Schema::new(&Node::from(schema)), false);
        })
    }

    /// The root that is cached under `key`. On first use, `fill` adds its nodes.
    fn cached_root(&mut self, key: String, fill: impl FnOnce(&mut SchemaIndex, NodeId)) -> NodeId {
        let key = format!("{key} {:?}", self.stage);
        if let Some(root) = self.roots.get(&key) {
            return *root;
        }
        let root = self.nodes.len();
        fill(self, root);
        self.roots.insert(key, root);
        root
    }

    /// Marks the fields that the API server has set by the time of validating admission. `spec`
    /// counts too: schemas rarely require it, but objects rarely omit it.
    fn mark_server_set_fields(&mut self, root: NodeId, namespaced: bool) {
        let metadata = ["metadata.name", "metadata.uid", "metadata.creationTimestamp"];
        let is_created = self.stage == ObjectStage::Validating;
        let metadata = metadata.into_iter().filter(|_| is_created);
        let namespace = namespaced.then_some("metadata.namespace");
        for path in
            ["apiVersion", "kind", "metadata", "spec"].into_iter().chain(metadata).chain(namespace)
        {
            self.mark_always_set(root, path);
        }
    }

    fn mark_always_set(&mut self, root: NodeId, path: &str) {
        if let Some(id) = self.at(root, path) {
            self.nodes[id].is_always_set = true;
        }
    }

    fn add_schemaless(&mut self, kind: &str) {
        self.add(None, kind, FieldType::OpenStruct, SchemaIndex::add_standard_fields);
    }

    fn add_standard_fields(&mut self, id: NodeId) {
        for (name, of_type) in
            [("apiVersion", "string"), ("kind", "string"), ("metadata", METADATA)]
        {
            self.add_built_in(Some(id), name, &Type::named(of_type), &mut Vec::new());
        }
    }

    /// Adds the nodes of a built-in type. `enclosing` has the types of the node's ancestors, so
    /// that a recursive type ends in a node with no schema.
    fn add_built_in(
        &mut self,
        parent: Option<NodeId>,
        name: &str,
        of_type: &Type,
        enclosing: &mut Vec<&'static str>,
    ) -> &mut SchemaNode {
        let field_type = match of_type {
            Type::Struct(inner) if !enclosing.contains(&inner.name) => FieldType::Struct,
            Type::Any | Type::Struct(_) => FieldType::Any,
            Type::Bool => FieldType::Bool,
            Type::Int32 | Type::Int64 | Type::Number => FieldType::Number,
            Type::String | Type::Bytes | Type::Time | Type::MicroTime => FieldType::String,
            Type::IntOrString => FieldType::IntOrString,
            Type::Quantity | Type::Amount => FieldType::Quantity,
            Type::List(_) => FieldType::List,
            Type::Map(_) => FieldType::Map,
        };
        self.add(parent, name, field_type, |index, id| match of_type {
            Type::List(element) | Type::Map(element) => {
                index.add_built_in(Some(id), "", element, enclosing);
            }
            Type::Struct(inner) if field_type == FieldType::Struct => {
                enclosing.push(inner.name);
                for field in inner.fields() {
                    let node = index.add_built_in(Some(id), field.name, &field.of_type, enclosing);
                    node.is_always_set = is_always_set(inner, field);
                    node.is_nullable = !field.is_required
                        && field.default_value.as_ref().is_some_and(|value| value.is_null());
                    node.enum_values = field.enum_values().map(str::to_owned).collect();
                }
                enclosing.pop();
            }
            _ => {}
        })
    }

    /// Adds the nodes of a CRD's schema. The items of a list inherit its
    /// `x-kubernetes-preserve-unknown-fields`.
    fn add_custom(
        &mut self,
        parent: Option<NodeId>,
        name: &str,
        schema: &Schema,
        list_keeps_unknown: bool,
    ) -> &mut SchemaNode {
        let keeps_unknown = schema.keeps_unknown || list_keeps_unknown;
        let has_fields = !schema.properties.is_empty() || schema.is_resource;
        let element = schema.items.as_ref().or(schema.additional_properties.as_ref());
        let field_type = match schema.scalar {
            Some(field_type) => field_type,
            None if schema.items.is_some() => FieldType::List,
            None if has_fields && (keeps_unknown || element.is_some()) => FieldType::OpenStruct,
            None if has_fields => FieldType::Struct,
            None if element.is_some() => FieldType::Map,
            None if keeps_unknown || !schema.is_object => FieldType::Any,
            None => FieldType::Struct,
        };
        let node = self.add(parent, name, field_type, |index, id| {
            if let (FieldType::List | FieldType::Map, Some(element)) = (field_type, element) {
                index.add_custom(
                    Some(id),
                    "",
                    element,
                    keeps_unknown && field_type == FieldType::List,
                );
                return;
            }
            if schema.is_resource {
                index.add_standard_fields(id);
            }
            for (name, inner) in &schema.properties {
                if !schema.is_resource || !matches!(&**name, "apiVersion" | "kind" | "metadata") {
                    index.add_custom(Some(id), name, inner, false).is_always_set =
                        inner.default.is_some() || schema.required.contains(name);
                }
            }
        });
        node.is_nullable = schema.nullable;
        node.enum_values = schema.enum_values.clone();
        node
    }
}

fn is_always_set(of_type: &Struct, field: &Field) -> bool {
    let is_listed =
        |(name, fields): &(&str, &[&str])| *name == of_type.name && fields.contains(&field.name);
    // OpenAPI gives a Scale's `replicas` a default, but the API server omits the field when it is
    // zero.
    let is_omitted = of_type.name.strip_suffix("Spec") == Some(SCALE);
    !is_omitted
        && (field.is_required || field.default_value.is_some() || ALWAYS_SET.iter().any(is_listed))
}
