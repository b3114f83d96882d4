//! Finds the fields at which an object differs from the expected values.

use celgate_cel::Path;
use serde_json::Value;

use super::expected::{Expected, Member, OtherFields};
use super::value::{is_same, is_unset, is_zero};
use crate::schema::FieldSchema;

/// One field that is not as expected. Drifts are equal if the same field has the same wrong value.
#[derive(Clone, PartialEq)]
pub(crate) struct Drift {
    pub(crate) path: Path,
    pub(crate) found: Option<Value>,
    /// For a list that lacks an item, the item or its key.
    pub(crate) missing_item: Option<Value>,
}

impl Drift {
    pub(crate) fn at(path: &Path, found: Option<&Value>) -> Drift {
        Drift { path: path.clone(), found: found.cloned(), missing_item: None }
    }

    pub(crate) fn missing_item(list: &Path, item: &Value) -> Drift {
        Drift { path: list.clone(), found: None, missing_item: Some(item.clone()) }
    }
}

impl Expected {
    pub(crate) fn is_satisfied(&self, schema: FieldSchema, found: Option<&Value>) -> bool {
        self.drift(schema, found, &Path::default()).is_empty()
    }

    /// `found` is the object's value at `path`.
    pub(crate) fn drift(
        &self,
        schema: FieldSchema,
        found: Option<&Value>,
        path: &Path,
    ) -> Vec<Drift> {
        let found = found.filter(|found| !found.is_null());
        let items = found.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let is_satisfied = match (self, found) {
            (Expected::Excluded(_), _) | (Expected::Absent, None) => true,
            (Expected::Absent, Some(found)) => is_unset(schema, found),
            (Expected::Scalar(expected), None) => is_unset(schema, expected),
            (Expected::Scalar(expected), Some(found)) => {
                let is_default = || schema.default_value().is_some_and(|it| it.to_json() == *found);
                is_same(schema, expected, found)
                    || schema.omits_empty() && is_zero(expected) && is_default()
            }
            // An empty map, as in `emptyDir: {}`, requires only that the field is there.
            (Expected::Fields(fields, _), None) if fields.is_empty() => {
                schema.omits_empty() || schema.default_value().is_some()
            }
            (Expected::Fields(fields, others), None | Some(Value::Object(_))) => {
                return in_fields(fields, others, schema, found, path);
            }
            (Expected::Items(expected), None | Some(Value::Array(_))) => {
                return in_items(expected, schema.item(), items, path);
            }
            (Expected::Members(members), None | Some(Value::Array(_))) => {
                let each = members.iter().map(|it| in_members(it, schema.item(), items, path));
                return each.flatten().collect();
            }
            _ => false,
        };
        Vec::from_iter((!is_satisfied).then(|| Drift::at(path, found)))
    }
}

fn in_fields(
    specified: &[(String, Expected)],
    others: &OtherFields,
    schema: FieldSchema,
    found: Option<&Value>,
    path: &Path,
) -> Vec<Drift> {
    let mut drift = Vec::new();
    for (key, expected) in specified {
        drift.extend(expected.drift(
            schema.key(key),
            found.and_then(|it| it.get(key)),
            &path.key(key),
        ));
    }
    let present = found.and_then(Value::as_object).into_iter().flatten();
    for (key, value) in present.filter(|(key, _)| !others.allows(key, specified)) {
        drift.extend(Expected::Absent.drift(schema.key(key), Some(value), &path.key(key)));
    }
    drift
}

fn in_items(
    expected: &[Expected],
    schema: FieldSchema,
    items: &[Value],
    path: &Path,
) -> Vec<Drift> {
    let at = |index| match (expected.get(index), items.get(index)) {
        (Some(Expected::Excluded(_)), _) => Vec::new(),
        (Some(expected), Some(item)) => expected.drift(schema, Some(item), &path.index(index)),
        (_, item) => vec![Drift::at(&path.index(index), item)],
    };
    (0..expected.len().max(items.len())).flat_map(at).collect()
}

/// Checks every item with the member's key, since a second env var of the same name would override
/// the first.
fn in_members(member: &Member, schema: FieldSchema, items: &[Value], path: &Path) -> Vec<Drift> {
    let same = Vec::from_iter(items.iter().enumerate().filter(|(_, item)| member.matches(item)));
    if same.is_empty() && !matches!(member.expected, Expected::Absent) {
        return vec![Drift::missing_item(path, &member.identity)];
    }
    let each = |(index, item)| member.expected.drift(schema, Some(item), &path.index(index));
    same.into_iter().flat_map(each).collect()
}
