//! Reads and compares plain JSON values.

use celgate_cel::{Path, Segment};
use celgate_types::{canonical_resource_quantity, quantities_equal};
use serde_json::{Map, Value};

use crate::document::decode_base64;
use crate::schema::{FieldSchema, ScalarFormat};

pub(crate) fn child<'v>(value: &'v Value, segment: &Segment) -> Option<&'v Value> {
    match segment {
        Segment::Key(key) => value.get(key),
        Segment::Index(index) => value.get(index),
    }
}

pub(crate) fn at<'v>(root: &'v Value, path: &Path) -> Option<&'v Value> {
    path.0.iter().try_fold(root, child)
}

pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(value) => !value,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Whether the API server would store `value` if nothing were given.
pub(crate) fn is_unset(schema: FieldSchema, value: &Value) -> bool {
    schema.omits_empty() && is_zero(value)
        || schema.default_value().is_some_and(|it| it.to_json() == *value)
}

/// Whether two scalars mean the same in a field of this schema, as `1Gi` and `1024Mi` do.
pub(crate) fn is_same(schema: FieldSchema, left: &Value, right: &Value) -> bool {
    fn same_as<T: PartialEq>(texts: [&str; 2], read: impl Fn(&str) -> Option<T>) -> bool {
        read(texts[0]).is_some_and(|left| read(texts[1]) == Some(left))
    }
    let is_fraction = left.is_f64() || right.is_f64();
    if left == right || is_fraction && left.as_f64() == right.as_f64() {
        return true;
    }
    let (Some(left), Some(right)) = (text_of(left), text_of(right)) else { return false };
    match schema.scalar_format() {
        ScalarFormat::Plain => false,
        ScalarFormat::Quantity => quantities_equal(left.trim(), right.trim()),
        ScalarFormat::Amount => {
            let [left, right] = [left, right].map(|it| canonical_resource_quantity(it.trim()));
            left.zip(right).is_some_and(|(left, right)| quantities_equal(&left, &right))
        }
        ScalarFormat::Base64 => same_as([&left, &right], decode_base64),
        ScalarFormat::Time => same_as([&left, &right], |text| text.parse::<jiff::Timestamp>().ok()),
    }
}

fn text_of(scalar: &Value) -> Option<String> {
    scalar.as_str().map(str::to_owned).or_else(|| scalar.as_number().map(ToString::to_string))
}

/// The JSON merge patch that turns `old` into `new`.
pub(crate) fn merge_patch_between(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let mut patch = Map::from_iter(removed.map(|key| (key.clone(), Value::Null)));
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        patch.insert(key.clone(), merge_patch_between(old.get(key).unwrap_or(&Value::Null), value));
    }
    patch.into()
}
