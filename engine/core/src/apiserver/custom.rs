//! Decodes a custom resource: its CRD's schema prunes unknown fields and nulls, and adds defaults.

use celgate_cel::Segment;

use super::built_in::{self, TypeMismatch};
use super::{DecodeError, placeholders};
use crate::document::edit::Edit;
use crate::document::{Content, Node};
use crate::schema::FieldType;
use crate::schema::custom::{Definition, Schema};
use crate::schema::table::Type;

const MAX_DEFAULT_BYTES: usize = 64 << 20;

/// With no definition, only the metadata's type is known.
pub(super) fn conform(
    object: &mut Node,
    definition: Option<&Definition>,
) -> Result<(), DecodeError> {
    let Some(schema) = definition.and_then(|definition| definition.schema.as_ref()) else {
        return Ok(conform_metadata(object)?);
    };
    schema.prune(object, false);
    schema.fill_in(object).ok_or_else(|| DecodeError {
        position: object.position,
        message: "its CRD's defaults make the object larger than the limit of 64 MiB".to_owned(),
    })?;
    Ok(schema.conform_resources(object)?)
}

fn conform_metadata(object: &mut Node) -> Result<(), TypeMismatch> {
    let Some(metadata) = object.at_mut(&["metadata"]) else { return Ok(()) };
    built_in::conform(metadata, &Type::named("meta.v1.ObjectMeta"))
        .map_err(|mismatch| mismatch.under("metadata"))
}

impl Schema {
    fn of_key(&self, key: &str) -> Option<&Schema> {
        self.properties.get(key).or(self.additional_properties.as_deref())
    }

    /// A list that keeps unknown fields passes that on to its items.
    fn prune(&self, node: &mut Node, list_keeps_unknown: bool) {
        let keeps_unknown = self.keeps_unknown || list_keeps_unknown;
        let is_not_text = self.scalar.is_some_and(|it| it != FieldType::String);
        if is_not_text || self.is_object || self.items.is_some() {
            placeholders::mark_variable(node);
        }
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
            // `additionalProperties: true` describes no field, at any depth.
            (Content::List(items), None) if !keeps_unknown => {
                items.iter_mut().for_each(|item| self.prune(item, false));
            }
            _ => {}
        }
    }

    /// Adds the defaults. Gives `None` if they need more than 64 MiB.
    pub(crate) fn fill_in(&self, node: &mut Node) -> Option<()> {
        self.add_defaults(node, &mut { MAX_DEFAULT_BYTES })
    }

    /// Gives `None` once the defaults need more than `room` bytes.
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

    fn conform_resources(&self, node: &mut Node) -> Result<(), TypeMismatch> {
        if self.is_resource {
            conform_metadata(node)?;
        }
        match (&mut node.content, &self.items) {
            (Content::Map(entries), _) => entries.iter_mut().try_for_each(|entry| {
                let Some(inner) = self.of_key(&entry.key) else { return Ok(()) };
                inner
                    .conform_resources(&mut entry.value)
                    .map_err(|mismatch| mismatch.under(&entry.key))
            }),
            (Content::List(items), Some(inner)) => {
                items.iter_mut().enumerate().try_for_each(|(index, item)| {
                    let outcome = inner.conform_resources(item);
                    outcome.map_err(|mismatch| mismatch.within(Segment::Index(index)))
                })
            }
            _ => Ok(()),
        }
    }
}
