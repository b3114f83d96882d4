//! What server-side apply knows of a field: its members, its list keys and whether it is atomic.
//!
//! A CRD's schema is read in place, since a patch touches few of its many fields.

use celgate_cel::Value;

use super::table::{Kind, Merging, Struct, Type};
use crate::document::{Content, at, text};

#[derive(Clone, Copy)]
pub(crate) enum MergeSchema<'s> {
    /// A built-in kind, or the metadata of any kind.
    Struct(&'static Struct),
    BuiltIn(&'static Type, Merging),
    /// A node of a CRD's `openAPIV3Schema`.
    Custom {
        schema: Value<'s>,
        is_resource: bool,
    },
    /// Any JSON. Its maps merge, and its lists are replaced.
    Unknown {
        is_resource: bool,
    },
}

pub(crate) enum ListType<'s> {
    Atomic,
    Set,
    /// With the fields that identify an item.
    Map(Vec<&'s str>),
}

const UNKNOWN: MergeSchema<'static> = MergeSchema::Unknown { is_resource: false };

impl<'s> MergeSchema<'s> {
    /// For an object whose CRD is not known, or not needed.
    pub(crate) const UNKNOWN_RESOURCE: Self = MergeSchema::Unknown { is_resource: true };

    pub(crate) fn of_built_in(kind: &Kind) -> Self {
        Struct::find(kind.type_name).map_or(Self::UNKNOWN_RESOURCE, MergeSchema::Struct)
    }

    pub(crate) fn of_custom(crd: Value<'s>, version: &str) -> Self {
        let versions = at(crd, &["spec", "versions"]).as_list().unwrap_or_default();
        let found = versions.iter().find(|it| text(**it, "name") == version);
        match found.map(|it| at(*it, &["schema", "openAPIV3Schema"])) {
            Some(schema @ Value::Map(_)) => MergeSchema::Custom { schema, is_resource: true },
            _ => Self::UNKNOWN_RESOURCE,
        }
    }

    /// The schema of a map's or a struct's member. `None` if it can have no such member.
    pub(crate) fn member(self, key: &str) -> Option<Self> {
        if let Some(parent) = self.as_struct() {
            return parent.field(key).map(|it| MergeSchema::BuiltIn(&it.of_type, it.merging));
        }
        match self {
            MergeSchema::Custom { is_resource: true, .. } | Self::Unknown { is_resource: true }
                if key == "metadata" =>
            {
                Struct::find("meta.v1.ObjectMeta").map(MergeSchema::Struct)
            }
            MergeSchema::Custom { is_resource: true, .. }
                if matches!(key, "apiVersion" | "kind") =>
            {
                Some(UNKNOWN)
            }
            MergeSchema::Custom { schema, .. } => {
                match at(schema, &["properties"])
                    .field(key)
                    .or(schema.field("additionalProperties"))
                {
                    Some(schema @ Value::Map(_)) => Some(MergeSchema::custom(schema)),
                    Some(Value::Bool(true)) => Some(UNKNOWN),
                    _ => is_true(schema, "x-kubernetes-preserve-unknown-fields").then_some(UNKNOWN),
                }
            }
            MergeSchema::BuiltIn(Type::Map(_), _) => Some(self.item()),
            MergeSchema::BuiltIn(Type::Any, _) | MergeSchema::Unknown { .. } => Some(UNKNOWN),
            MergeSchema::BuiltIn(..) | MergeSchema::Struct(_) => None,
        }
    }

    /// Whether the schema names this member, rather than allowing any.
    pub(crate) fn declares(self, key: &str) -> bool {
        match self {
            MergeSchema::Custom { is_resource: true, .. } | Self::Unknown { is_resource: true }
                if key == "metadata" =>
            {
                true
            }
            MergeSchema::Custom { schema, .. } => at(schema, &["properties"]).field(key).is_some(),
            _ => self.as_struct().is_some(),
        }
    }

    pub(crate) fn item(self) -> Self {
        match self {
            MergeSchema::BuiltIn(Type::List(item) | Type::Map(item), merging) => {
                let is_atomic = merging.has_atomic_items;
                MergeSchema::BuiltIn(item, Merging { is_atomic, ..Merging::default() })
            }
            MergeSchema::Custom { schema, .. } => {
                schema.field("items").map_or(UNKNOWN, MergeSchema::custom)
            }
            _ => UNKNOWN,
        }
    }

    pub(crate) fn list_type(self) -> ListType<'s> {
        match self {
            MergeSchema::BuiltIn(_, Merging { keys: Some(keys), .. }) => {
                ListType::Map(keys.split(',').collect())
            }
            MergeSchema::BuiltIn(_, Merging { is_set: true, .. }) => ListType::Set,
            MergeSchema::Custom { schema, .. } => match text(schema, "x-kubernetes-list-type") {
                "map" => {
                    let keys = at(schema, &["x-kubernetes-list-map-keys"]).as_list();
                    ListType::Map(keys.into_iter().flatten().filter_map(|it| it.as_str()).collect())
                }
                "set" => ListType::Set,
                _ => ListType::Atomic,
            },
            _ => ListType::Atomic,
        }
    }

    pub(crate) fn is_atomic_map(self) -> bool {
        match self {
            MergeSchema::BuiltIn(_, merging) => merging.is_atomic,
            MergeSchema::Custom { schema, .. } => text(schema, "x-kubernetes-map-type") == "atomic",
            MergeSchema::Struct(_) | MergeSchema::Unknown { .. } => false,
        }
    }

    /// What a list's item is identified by if it leaves out its key `key`.
    pub(crate) fn key_default(self, key: &str) -> Option<Value<'s>> {
        if let MergeSchema::Custom { schema, .. } = self {
            return at(schema, &["properties", key]).field("default");
        }
        match &self.as_struct()?.field(key)?.default_value.as_ref()?.content {
            Content::String(text) => Some(Value::String(text)),
            Content::Int(number) => Some(Value::Int(*number)),
            _ => None,
        }
    }

    /// What `value` should be, if a CRD gives the field another type. Decoding checks built-in types.
    pub(crate) fn expected_instead_of(self, value: Value<'_>) -> Option<&'static str> {
        let MergeSchema::Custom { schema, .. } = self else { return None };
        let (fits, expected) = match text(schema, "type") {
            _ if is_true(schema, "x-kubernetes-int-or-string") => {
                (matches!(value, Value::Int(_) | Value::String(_)), "an integer or a string")
            }
            "array" => (matches!(value, Value::List(_)), "a list"),
            "boolean" => (matches!(value, Value::Bool(_)), "a boolean"),
            "integer" => (matches!(value, Value::Int(_)), "an integer"),
            "number" => (matches!(value, Value::Int(_) | Value::Double(_)), "a number"),
            "object" => (matches!(value, Value::Map(_)), "a map"),
            "string" => (matches!(value, Value::String(_)), "a string"),
            _ => return None,
        };
        (!fits && value.known().is_ok()).then_some(expected)
    }

    fn custom(schema: Value<'s>) -> Self {
        MergeSchema::Custom {
            schema,
            is_resource: is_true(schema, "x-kubernetes-embedded-resource"),
        }
    }

    fn as_struct(self) -> Option<&'static Struct> {
        match self {
            MergeSchema::Struct(of_type) => Some(of_type),
            MergeSchema::BuiltIn(Type::Struct(of_type), _) => Some(of_type),
            _ => None,
        }
    }
}

fn is_true(schema: Value<'_>, key: &str) -> bool {
    matches!(schema.field(key), Some(Value::Bool(true)))
}
