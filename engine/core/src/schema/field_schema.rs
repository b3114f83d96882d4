//! The schema of one field of an object, for comparing and patching values.

use std::ptr;

use super::table::{Field, Kind, Struct, Type};
use crate::document::Node;

/// The lists that a strategic merge patch merges, outside `status`: the type, the field, and the
/// key that identifies an item. With no key, the items are scalars.
const MERGED_LISTS: [(&str, &str, &str); 30] = [
    ("admissionregistration.v1.MutatingWebhook", "matchConditions", "name"),
    ("admissionregistration.v1.MutatingWebhookConfiguration", "webhooks", "name"),
    ("admissionregistration.v1.ValidatingAdmissionPolicySpec", "matchConditions", "name"),
    ("admissionregistration.v1.ValidatingAdmissionPolicySpec", "variables", "name"),
    ("admissionregistration.v1.ValidatingWebhook", "matchConditions", "name"),
    ("admissionregistration.v1.ValidatingWebhookConfiguration", "webhooks", "name"),
    ("apiextensions.v1.JSONSchemaProps", "x-kubernetes-validations", "rule"),
    ("core.v1.Container", "env", "name"),
    ("core.v1.Container", "ports", "containerPort"),
    ("core.v1.Container", "volumeDevices", "devicePath"),
    ("core.v1.Container", "volumeMounts", "mountPath"),
    ("core.v1.EphemeralContainer", "env", "name"),
    ("core.v1.EphemeralContainer", "ports", "containerPort"),
    ("core.v1.EphemeralContainer", "volumeDevices", "devicePath"),
    ("core.v1.EphemeralContainer", "volumeMounts", "mountPath"),
    ("core.v1.NodeSpec", "podCIDRs", ""),
    ("core.v1.PodSpec", "containers", "name"),
    ("core.v1.PodSpec", "ephemeralContainers", "name"),
    ("core.v1.PodSpec", "hostAliases", "ip"),
    ("core.v1.PodSpec", "imagePullSecrets", "name"),
    ("core.v1.PodSpec", "initContainers", "name"),
    ("core.v1.PodSpec", "resourceClaims", "name"),
    ("core.v1.PodSpec", "schedulingGates", "name"),
    ("core.v1.PodSpec", "topologySpreadConstraints", "topologyKey"),
    ("core.v1.PodSpec", "volumes", "name"),
    ("core.v1.ServiceAccount", "secrets", "name"),
    ("core.v1.ServiceSpec", "ports", "port"),
    ("meta.v1.ObjectMeta", "finalizers", ""),
    ("meta.v1.ObjectMeta", "ownerReferences", "uid"),
    ("storage.v1.CSINodeSpec", "drivers", "name"),
];

/// The keys under which custom resources keep quantities, by convention.
const QUANTITY_MAPS: [&str; 3] = ["hard", "limits", "requests"];

#[derive(Clone, Copy)]
pub(crate) struct FieldSchema {
    shape_type: ShapeType,
    field: Option<&'static Field>,
    merge_key: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum ShapeType {
    Unknown,
    CustomResource,
    CustomQuantities,
    CustomQuantity,
    Struct(&'static Struct),
    Other(&'static Type),
}

/// The format of a scalar, which decides whether two different strings are the same value, as `1Gi`
/// and `1024Mi` are.
pub(crate) enum ScalarFormat {
    Plain,
    Quantity,
    /// A quantity that the API server rounds up to thousandths.
    Amount,
    Base64,
    Time,
}

impl FieldSchema {
    pub(crate) fn of_kind(api_version: &str, kind: &str) -> FieldSchema {
        let known = Kind::find(api_version, kind).and_then(|kind| Struct::find(kind.type_name));
        FieldSchema::plain(known.map_or(ShapeType::CustomResource, ShapeType::Struct))
    }

    pub(crate) fn key(self, key: &str) -> FieldSchema {
        match self.shape_type {
            ShapeType::Struct(parent) => {
                parent.field(key).map_or(FieldSchema::plain(ShapeType::Unknown), |field| {
                    let is_parent = |name| Struct::find(name).is_some_and(|it| ptr::eq(it, parent));
                    let merged =
                        MERGED_LISTS.iter().find(|list| list.1 == key && is_parent(list.0));
                    let merge_key = merged.map(|list| list.2);
                    FieldSchema {
                        field: Some(field),
                        merge_key,
                        ..FieldSchema::of_type(&field.of_type)
                    }
                })
            }
            ShapeType::Other(Type::Map(value)) => FieldSchema::of_type(value),
            ShapeType::CustomResource if key == "metadata" => FieldSchema::plain(
                Struct::find("meta.v1.ObjectMeta").map_or(ShapeType::Unknown, ShapeType::Struct),
            ),
            ShapeType::CustomQuantities => FieldSchema::plain(ShapeType::CustomQuantity),
            _ if QUANTITY_MAPS.contains(&key) => FieldSchema::plain(ShapeType::CustomQuantities),
            _ => FieldSchema::plain(ShapeType::Unknown),
        }
    }

    pub(crate) fn item(self) -> FieldSchema {
        match self.shape_type {
            ShapeType::Other(Type::List(item)) => FieldSchema::of_type(item),
            _ => FieldSchema::plain(ShapeType::Unknown),
        }
    }

    /// Whether the field is part of a built-in type.
    pub(crate) fn is_known(self) -> bool {
        matches!(self.shape_type, ShapeType::Struct(_) | ShapeType::Other(_))
    }

    /// Whether the field is a map whose keys the user chooses, so that no key is a default.
    pub(crate) fn is_plain_map(self) -> bool {
        matches!(self.shape_type, ShapeType::Other(Type::Map(_)))
    }

    /// Whether the API server omits the field when it has its zero value.
    pub(crate) fn omits_empty(self) -> bool {
        self.field.is_some_and(|field| field.omits_empty)
    }

    /// The value that the API server gives the field when it is absent.
    pub(crate) fn default_value(self) -> Option<&'static Node> {
        self.field?.default_value.as_ref()
    }

    /// For a list that a strategic merge patch merges: the key that identifies an item, or "" if
    /// the items are scalars.
    pub(crate) fn merge_key(self) -> Option<&'static str> {
        self.merge_key
    }

    pub(crate) fn scalar_format(self) -> ScalarFormat {
        match self.shape_type {
            ShapeType::Other(Type::Quantity) | ShapeType::CustomQuantity => ScalarFormat::Quantity,
            ShapeType::Other(Type::Amount) => ScalarFormat::Amount,
            ShapeType::Other(Type::Bytes) => ScalarFormat::Base64,
            ShapeType::Other(Type::Time | Type::MicroTime) => ScalarFormat::Time,
            _ => ScalarFormat::Plain,
        }
    }

    fn of_type(of_type: &'static Type) -> FieldSchema {
        FieldSchema::plain(match of_type {
            Type::Any => ShapeType::Unknown,
            Type::Struct(inner) => ShapeType::Struct(inner),
            other => ShapeType::Other(other),
        })
    }

    fn plain(shape_type: ShapeType) -> FieldSchema {
        FieldSchema { shape_type, field: None, merge_key: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_merged_list_is_a_list_whose_items_have_its_key() {
        for (parent, field, key) in MERGED_LISTS {
            let list = FieldSchema::plain(ShapeType::Struct(Struct::find(parent).expect(parent)))
                .key(field);
            assert_eq!(list.merge_key(), Some(key), "{parent}.{field}");
            let known = if key.is_empty() { list.item() } else { list.item().key(key) };
            assert!(known.is_known(), "{parent}.{field}");
        }
    }
}
