//! Fills the [`Atlas`] from the table of built-in types and from CRDs.

use serde_json::json;

use super::atlas::{Atlas, Place, PlaceId, Sort};
use super::custom::Schema;
use super::served::{Declared, Endpoint, SCALE, Served};
use super::table::{Field, Struct, Type};
use crate::document::Node;

const METADATA: &str = "meta.v1.ObjectMeta";

/// Optional in OpenAPI, but validation demands them or a default that depends on others fills them.
const ALWAYS_SET: [(&str, &[&str]); 14] = [
    ("apps.v1.StatefulSetUpdateStrategy", &["type"]),
    ("batch.v1.JobSpec", &["parallelism"]),
    ("core.v1.ConfigMapEnvSource", &["name"]),
    ("core.v1.ConfigMapKeySelector", &["name"]),
    ("core.v1.ConfigMapVolumeSource", &["name"]),
    ("core.v1.Container", &["image", "imagePullPolicy"]),
    ("core.v1.EphemeralContainer", &["image", "imagePullPolicy"]),
    ("core.v1.PersistentVolumeClaimSpec", &["accessModes"]),
    ("core.v1.SecretEnvSource", &["name"]),
    ("core.v1.SecretKeySelector", &["name"]),
    ("core.v1.SecretVolumeSource", &["secretName"]),
    ("core.v1.ServicePort", &["targetPort"]),
    ("core.v1.VolumeResourceRequirements", &["requests"]),
    ("networking.v1.NetworkPolicySpec", &["policyTypes"]),
];

impl Atlas {
    /// The objects that are sent to an endpoint.
    pub(crate) fn of(&mut self, served: &Served<'_>, endpoint: Endpoint) -> PlaceId {
        let built_in = match served.declared {
            Declared::BuiltIn(kind) => Ok(endpoint.type_name.unwrap_or(kind.type_name)),
            Declared::Custom(definition) => endpoint.type_name.ok_or(&definition.schema),
        };
        let key =
            built_in.map_or_else(|_| [served.api_version, served.plural].join("/"), Into::into);
        self.root_once(key, |atlas, root| {
            match built_in {
                Ok(name) => {
                    let kind = name.rsplit('.').next().unwrap_or(name);
                    atlas.built_in(None, kind, &Type::named(name), &mut Vec::new());
                }
                Err(Some(schema)) => _ = atlas.custom(None, served.kind, schema, false),
                Err(None) => atlas.schemaless(served.kind),
            }
            atlas.complete(root, served.namespaced);
            // A selector must match a template's labels, and a Namespace is labelled with its name.
            if served.group == "apps" {
                atlas.make_certain(root, "spec.template.metadata.labels");
            } else if matches!(built_in, Ok("core.v1.Namespace")) {
                atlas.make_certain(root, "metadata.labels");
            }
        })
    }

    /// An object of which only the metadata's type is known.
    pub(crate) fn any_object(&mut self) -> PlaceId {
        self.root_once("any object".to_owned(), |atlas, root| {
            atlas.schemaless("any object");
            atlas.complete(root, true);
        })
    }

    /// An AdmissionRequest, as far as the type checker leaves anything open.
    pub(crate) fn request(&mut self) -> PlaceId {
        let (text, open) = (json!({"type": "string"}), "x-kubernetes-preserve-unknown-fields");
        let names = |last: &str| {
            let properties = json!({"group": text, "version": text, last: text});
            json!({"required": ["group", "version", last], "properties": properties})
        };
        let user = json!({"username": text, "groups": {"type": "array", "items": text}, "uid": text,
            "extra": {"additionalProperties": {"type": "array", "items": text}}});
        let schema = json!({
            open: true,
            "required": ["kind", "requestKind", "resource", "requestResource", "operation", "userInfo"],
            "properties": {
                "kind": names("kind"),
                "requestKind": names("kind"),
                "resource": names("resource"),
                "requestResource": names("resource"),
                "namespace": text,
                "subResource": text,
                "requestSubResource": text,
                "operation": {"type": "string", "enum": ["CREATE", "UPDATE", "DELETE", "CONNECT"]},
                "userInfo": {"required": ["username", "groups"], "properties": user},
            },
        });
        self.root_once("request".to_owned(), |atlas, _| {
            atlas.custom(None, "AdmissionRequest", &Schema::new(&Node::from(schema)), false);
        })
    }

    fn root_once(&mut self, key: String, fill: impl FnOnce(&mut Atlas, PlaceId)) -> PlaceId {
        if let Some(root) = self.roots.get(&key) {
            return *root;
        }
        let root = self.places.len();
        fill(self, root);
        self.roots.insert(key, root);
        root
    }

    /// What the API server has filled in by the time of validating admission. A `spec` is rarely
    /// declared as required, and as rarely left out.
    fn complete(&mut self, root: PlaceId, namespaced: bool) {
        let metadata = ["metadata.name", "metadata.uid", "metadata.creationTimestamp"];
        let namespace = namespaced.then_some("metadata.namespace");
        for path in
            ["apiVersion", "kind", "metadata", "spec"].into_iter().chain(metadata).chain(namespace)
        {
            self.make_certain(root, path);
        }
    }

    fn make_certain(&mut self, root: PlaceId, path: &str) {
        if let Some(id) = self.at(root, path) {
            self.places[id].is_certain = true;
        }
    }

    fn schemaless(&mut self, kind: &str) {
        self.add(None, kind, Sort::OpenStruct, Atlas::resource_fields);
    }

    fn resource_fields(&mut self, id: PlaceId) {
        for (name, of_type) in
            [("apiVersion", "string"), ("kind", "string"), ("metadata", METADATA)]
        {
            self.built_in(Some(id), name, &Type::named(of_type), &mut Vec::new());
        }
    }

    /// `enclosing` are the types on the way here. One that holds itself has no schema there.
    fn built_in(
        &mut self,
        parent: Option<PlaceId>,
        name: &str,
        of_type: &Type,
        enclosing: &mut Vec<&'static str>,
    ) -> &mut Place {
        let sort = match of_type {
            Type::Struct(inner) if !enclosing.contains(&inner.name) => Sort::Struct,
            Type::Any | Type::Struct(_) => Sort::Any,
            Type::Bool => Sort::Bool,
            Type::Int32 | Type::Int64 | Type::Number => Sort::Number,
            Type::String | Type::Bytes | Type::Time | Type::MicroTime => Sort::String,
            Type::IntOrString => Sort::IntOrString,
            Type::Quantity | Type::Amount => Sort::Quantity,
            Type::List(_) => Sort::List,
            Type::Map(_) => Sort::Map,
        };
        self.add(parent, name, sort, |atlas, id| match of_type {
            Type::List(member) | Type::Map(member) => {
                atlas.built_in(Some(id), "", member, enclosing);
            }
            Type::Struct(inner) if sort == Sort::Struct => {
                enclosing.push(inner.name);
                for field in inner.fields() {
                    let place = atlas.built_in(Some(id), field.name, &field.of_type, enclosing);
                    place.is_certain = is_certain(inner, field);
                    place.may_be_null = !field.is_required
                        && field.fallback.as_ref().is_some_and(|value| value.is_null());
                    place.values = field.values().map(str::to_owned).collect();
                }
                enclosing.pop();
            }
            _ => {}
        })
    }

    /// A list that keeps unknown fields passes that on to its items.
    fn custom(
        &mut self,
        parent: Option<PlaceId>,
        name: &str,
        schema: &Schema,
        list_keeps_unknown: bool,
    ) -> &mut Place {
        let keeps_unknown = schema.keeps_unknown || list_keeps_unknown;
        let has_fields = !schema.properties.is_empty() || schema.is_resource;
        let member = schema.items.as_ref().or(schema.other_properties.as_ref());
        let sort = match schema.scalar {
            Some(sort) => sort,
            None if schema.items.is_some() => Sort::List,
            None if has_fields && (keeps_unknown || member.is_some()) => Sort::OpenStruct,
            None if has_fields => Sort::Struct,
            None if member.is_some() => Sort::Map,
            None if keeps_unknown || !schema.is_object => Sort::Any,
            None => Sort::Struct,
        };
        let place = self.add(parent, name, sort, |atlas, id| {
            if let (Sort::List | Sort::Map, Some(member)) = (sort, member) {
                atlas.custom(Some(id), "", member, keeps_unknown && sort == Sort::List);
                return;
            }
            if schema.is_resource {
                atlas.resource_fields(id);
            }
            for (name, inner) in &schema.properties {
                if !schema.is_resource || !matches!(&**name, "apiVersion" | "kind" | "metadata") {
                    atlas.custom(Some(id), name, inner, false).is_certain =
                        inner.default.is_some() || schema.required.contains(name);
                }
            }
        });
        (place.may_be_null, place.values) = (schema.nullable, schema.values.clone());
        place
    }
}

fn is_certain(of_type: &Struct, field: &Field) -> bool {
    let is_listed =
        |(name, fields): &(&str, &[&str])| *name == of_type.name && fields.contains(&field.name);
    // OpenAPI gives a Scale's replicas a default, but zero is left out.
    let is_omitted = of_type.name.strip_suffix("Spec") == Some(SCALE);
    !is_omitted
        && (field.is_required || field.fallback.is_some() || ALWAYS_SET.iter().any(is_listed))
}
