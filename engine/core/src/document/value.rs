//! Reading fields of a parsed object.

use celgate_cel::Value;

/// The string under `key`, or "".
pub(crate) fn text<'a>(map: Value<'a>, key: &str) -> &'a str {
    map.field(key).and_then(Value::as_str).unwrap_or("")
}

/// The value at the path `keys`, or null.
pub(crate) fn at<'a>(root: Value<'a>, keys: &[&str]) -> Value<'a> {
    keys.iter().try_fold(root, |value, key| value.field(key)).unwrap_or(Value::Null)
}

/// Looks up the labels of `object` by key, as a label selector needs it.
pub(crate) fn labels<'a>(object: Value<'a>) -> impl Fn(&str) -> Option<&'a str> {
    let labels = at(object, &["metadata", "labels"]);
    move |key| labels.field(key)?.as_str()
}
