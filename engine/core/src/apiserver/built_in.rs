//! Decodes a built-in kind as the API server does: into its Go type, with defaults, and back.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate_cel::{Path, Segment};
use celgate_types::{canonical_quantity, canonical_resource_quantity};
use jiff::Timestamp;

use super::{DecodeError, defaults, placeholders};
use crate::document::edit::Edit;
use crate::document::{Content, Entry, Node, Position, decode_base64};
use crate::schema::table::{Field, Struct, Type, is_field_name};

/// A value that does not fit its type.
pub(super) struct TypeMismatch {
    position: Option<Position>,
    /// Innermost first.
    segments: Vec<Segment>,
    must_be: String,
}

impl TypeMismatch {
    pub(super) fn new(must_be: &str) -> Self {
        TypeMismatch { position: None, segments: Vec::new(), must_be: must_be.to_owned() }
    }

    pub(super) fn within(mut self, segment: Segment) -> Self {
        self.segments.push(segment);
        self
    }

    pub(super) fn under(self, key: &str) -> Self {
        self.within(Segment::Key(key.to_owned()))
    }
}

impl From<TypeMismatch> for DecodeError {
    fn from(TypeMismatch { position, segments, must_be }: TypeMismatch) -> DecodeError {
        let path = Path(segments.into_iter().rev().collect());
        DecodeError { position, message: format!("`{path}` must be {must_be}") }
    }
}

pub(super) fn conform(node: &mut Node, of_type: &Type) -> Result<(), TypeMismatch> {
    if node.is_null() {
        node.content = zero_of(of_type);
    }
    if !matches!(of_type, Type::Any | Type::String) {
        placeholders::mark_variable(node);
    }
    match (of_type, &mut node.content) {
        (Type::Any, _) | (_, Content::Null | Content::Unknown { .. }) => Ok(()),
        (Type::Struct(of_type), Content::Map(_)) => conform_struct(node, of_type),
        (Type::List(of_type), Content::List(items)) => {
            items.iter_mut().enumerate().try_for_each(|(index, item)| {
                conform(item, of_type).map_err(|mismatch| mismatch.within(Segment::Index(index)))
            })
        }
        (Type::Map(of_type), Content::Map(entries)) => {
            entries.iter_mut().try_for_each(|entry| conform_entry(entry, of_type))
        }
        (_, content) => conform_scalar(content, of_type).ok_or_else(|| TypeMismatch {
            position: node.position,
            segments: Vec::new(),
            must_be: expectation(of_type, &node.content),
        }),
    }
}

fn conform_entry(entry: &mut Entry, of_type: &Type) -> Result<(), TypeMismatch> {
    conform(&mut entry.value, of_type).map_err(|mismatch| mismatch.under(&entry.key))
}

fn conform_struct(node: &mut Node, of_type: &Struct) -> Result<(), TypeMismatch> {
    let mut outcome = Ok(());
    if let Content::Map(entries) = &mut node.content {
        entries.retain_mut(|entry| {
            outcome.is_err()
                || stays(entry, of_type.field(&entry.key)).unwrap_or_else(|mismatch| {
                    outcome = Err(mismatch);
                    true
                })
        });
    }
    outcome?;
    if let Some(rule) = defaults::rule_for(of_type) {
        let unknown = node.entries().iter().find(|entry| entry.value.is_unknown());
        let unknown = unknown.map(|entry| entry.value.content.clone());
        let written = node.entries().len();
        rule(node);
        // What the rule added may depend on the unknown field.
        if let (Some(unknown), Content::Map(entries)) = (unknown, &mut node.content) {
            let added = entries.iter_mut().skip(written);
            added.for_each(|entry| entry.value.content = unknown.clone());
        }
    }
    for field in of_type.fields() {
        if let Some(default_value) = &field.default_value
            && !node.has(field.name)
        {
            node.put_if_absent(field.name, default_value.clone());
        }
    }
    complete_additions(node, of_type)
}

/// The API server drops every unknown field. Here, a name that another type has is taken to be
/// misplaced, and is dropped so that it cannot satisfy a rule. Any other name may belong to a later
/// Kubernetes, and is kept so that a rule can object to it.
fn stays(entry: &mut Entry, field: Option<&Field>) -> Result<bool, TypeMismatch> {
    match field {
        _ if entry.value.is_null() => Ok(false),
        None => Ok(!is_field_name(&entry.key)),
        Some(field) => {
            conform_entry(entry, &field.of_type)?;
            Ok(!(field.omits_empty && is_zero(&entry.value.content)))
        }
    }
}

/// A struct that was added as `{}` gets its own defaults.
fn complete_additions(node: &mut Node, of_type: &Struct) -> Result<(), TypeMismatch> {
    let Content::Map(entries) = &mut node.content else { return Ok(()) };
    for entry in entries.iter_mut().filter(|entry| entry.position.is_none()) {
        if matches!(&entry.value.content, Content::Map(inner) if inner.is_empty())
            && let Some(field) = of_type.field(&entry.key)
        {
            conform_entry(entry, &field.of_type)?;
        }
    }
    Ok(())
}

/// Gives `None` if the scalar does not fit the type.
fn conform_scalar(content: &mut Content, of_type: &Type) -> Option<()> {
    let text = match (of_type, &*content) {
        (Type::Bool, Content::Bool(_))
        | (Type::Int64 | Type::Number, Content::Int(_))
        | (Type::Number, Content::Double(_))
        | (Type::String | Type::IntOrString, Content::String(_)) => return Some(()),
        (Type::Int32 | Type::IntOrString, Content::Int(number)) => {
            return i32::try_from(*number).ok().map(drop);
        }
        (Type::Bytes, Content::String(text)) => STANDARD.encode(decode_base64(text)?),
        (Type::Quantity, _) => canonical_quantity(&quantity_text(content)?)?,
        (Type::Amount, _) => canonical_resource_quantity(&quantity_text(content)?)?,
        (Type::Time, Content::String(text)) => format!("{:.0}", time(text)?),
        (Type::MicroTime, Content::String(text)) => format!("{:.6}", time(text)?),
        _ => return None,
    };
    *content = Content::String(text);
    Some(())
}

fn quantity_text(content: &Content) -> Option<String> {
    match content {
        Content::Int(number) => Some(number.to_string()),
        // As kubectl writes it, since the notation decides the canonical form.
        Content::Double(number) if (1e-6..1e21).contains(&number.abs()) => Some(number.to_string()),
        Content::Double(number) => Some(format!("{number:e}")),
        Content::String(text) => Some(text.trim().to_owned()),
        _ => None,
    }
}

fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok().filter(|_| text.as_bytes().get(10) == Some(&b'T'))
}

fn expectation(of_type: &Type, found: &Content) -> String {
    let is_number = matches!(found, Content::Int(_) | Content::Double(_));
    let expected = match (of_type, found) {
        (Type::Int32 | Type::IntOrString, Content::Int(_)) => return "within 32 bits".to_owned(),
        (Type::Bytes, _) => return "base64 text".to_owned(),
        (Type::Quantity | Type::Amount, _) => return "a quantity, such as 500m or 2Gi".to_owned(),
        (Type::Time | Type::MicroTime, _) => {
            return "a time, such as 2030-01-02T15:04:05Z".to_owned();
        }
        (Type::String, _) if is_number || matches!(found, Content::Bool(_)) => {
            return format!("a string, not {}; put it in quotes", found.description());
        }
        (Type::IntOrString, _) => "an integer or a string",
        (Type::Number, _) => "a number",
        _ => zero_of(of_type).description(),
    };
    let expected = if let Type::List(_) = of_type { "a list" } else { expected };
    format!("{expected}, not {}", found.description())
}

/// What null is as an item of a list or a value in a map.
fn zero_of(of_type: &Type) -> Content {
    match of_type {
        Type::Bool => Content::Bool(false),
        Type::Int32 | Type::Int64 | Type::Number | Type::IntOrString => Content::Int(0),
        Type::Quantity | Type::Amount => Content::Int(0),
        Type::String | Type::Bytes => Content::String(String::new()),
        Type::Map(_) | Type::Struct(_) => Content::Map(Vec::new()),
        Type::Any | Type::Time | Type::MicroTime | Type::List(_) => Content::Null,
    }
}

pub(super) fn is_zero(content: &Content) -> bool {
    match content {
        Content::Null => true,
        Content::Bool(value) => !value,
        Content::Int(number) => *number == 0,
        Content::Double(number) => *number == 0.0,
        Content::String(text) => text.is_empty(),
        Content::List(items) => items.is_empty(),
        Content::Map(entries) => entries.is_empty(),
        Content::Unknown { .. } => false,
    }
}
