//! Undoes an object's drift, and changes as little else as possible.

use celgate_cel::Path;
use serde_json::{Map, Value};

use super::expected::{Expected, Member, OtherFields};
use crate::schema::FieldSchema;

/// Siblings are never cleared in the object itself or its `spec`, where most fields are unrelated.
const MIN_CLEARED_DEPTH: usize = 2;

/// What becomes of the unspecified fields beside one that drifted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Siblings {
    Keep,
    /// They may make the expected value invalid, as `rollingUpdate` does for `type: Recreate`.
    Clear,
}

/// The field that is being restored.
#[derive(Clone, Copy)]
pub(crate) struct RestoreContext {
    schema: FieldSchema,
    depth: usize,
    siblings: Siblings,
}

impl RestoreContext {
    pub(crate) fn root(schema: FieldSchema, siblings: Siblings) -> RestoreContext {
        RestoreContext { schema, depth: 0, siblings }
    }

    fn within(self, schema: FieldSchema) -> RestoreContext {
        RestoreContext { schema, depth: self.depth + 1, ..self }
    }
}

impl Expected {
    /// The value with its drift undone. `None` means that the field is removed.
    pub(crate) fn restore(&self, context: RestoreContext, found: Option<&Value>) -> Option<Value> {
        if found.is_some() && self.is_satisfied(context.schema, found) {
            return found.cloned();
        }
        let items = found.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let item = context.within(context.schema.item());
        match self {
            Expected::Excluded(written) => written.clone(),
            Expected::Absent => None,
            Expected::Scalar(expected) => Some(expected.clone()),
            Expected::Fields(specified, others) => {
                Some(restore_fields(specified, others, context, found))
            }
            Expected::Items(expected) => Some(restore_items(expected, item, items)),
            Expected::Members(members) => Some(restore_members(members, item, items)),
        }
    }

    fn name(&self) -> Option<&Value> {
        let Expected::Fields(specified, _) = self else { return None };
        specified.iter().find_map(|(key, expected)| match expected {
            Expected::Scalar(name) if key == "name" => Some(name),
            _ => None,
        })
    }
}

fn restore_fields(
    specified: &[(String, Expected)],
    others: &OtherFields,
    context: RestoreContext,
    found: Option<&Value>,
) -> Value {
    let before = found.and_then(Value::as_object);
    let mut fields = before.cloned().unwrap_or_default();
    let is_satisfied = |key: &str, expected: &Expected| {
        expected.is_satisfied(context.schema.key(key), before.and_then(|fields| fields.get(key)))
    };
    let has_drifted_itself = specified.iter().any(|(key, expected)| {
        (matches!(expected, Expected::Scalar(_)) || !fields.contains_key(key))
            && !is_satisfied(key, expected)
    });
    let may_clear = context.siblings == Siblings::Clear && context.depth >= MIN_CLEARED_DEPTH;
    if may_clear && has_drifted_itself && !context.schema.is_plain_map() {
        keep_specified(&mut fields, specified);
    }
    fields.retain(|key, _| others.allows(key, specified));
    for (key, expected) in
        specified.iter().filter(|(key, expected)| before.is_none() || !is_satisfied(key, expected))
    {
        match expected.restore(context.within(context.schema.key(key)), fields.get(key)) {
            Some(value) => fields.insert(key.clone(), value),
            None => fields.remove(key),
        };
    }
    fields.into()
}

fn keep_specified(fields: &mut Map<String, Value>, specified: &[(String, Expected)]) {
    fields.retain(|key, _| specified.iter().any(|it| it.0 == *key));
}

/// An item that is as expected is kept whole, even if it has moved. Any other is rebuilt from the
/// item with the same name, or else from the item at the same index.
fn restore_items(expected: &[Expected], context: RestoreContext, items: &[Value]) -> Value {
    let mut unused = Vec::from_iter(items.iter().map(Some));
    let mut take = |first: usize, fits: &dyn Fn(&Value) -> bool| {
        let mut order = [first].into_iter().chain(0..unused.len());
        let index = order.find(|index| unused.get(*index).is_some_and(|it| it.is_some_and(fits)));
        unused[index?].take()
    };
    let intact =
        Vec::from_iter(expected.iter().enumerate().map(|(index, expected)| match expected {
            Expected::Excluded(_) => None,
            _ => take(index, &|item| expected.is_satisfied(context.schema, Some(item))),
        }));
    let restore = |(index, (expected, intact)): (usize, (&Expected, Option<&Value>))| {
        let with_same_name =
            || expected.name().and_then(|name| take(index, &|item| item["name"] == *name));
        let same = intact.or_else(with_same_name);
        // An item that lacks a specified field, such as `value`, may have a conflicting one, such
        // as `valueFrom`. So it keeps only the specified fields.
        let lacks_nothing = |item: &&Value| {
            let drift = expected.drift(context.schema, Some(item), &Path::default());
            drift.iter().all(|it| it.found.is_some() || it.path.0.len() > 1)
        };
        if let Some(item) = same.filter(lacks_nothing) {
            return expected.restore(context, Some(item));
        }
        let mut base = same.or(items.get(index).filter(|_| expected.name().is_none())).cloned();
        if let (Some(Value::Object(fields)), Expected::Fields(specified, _)) = (&mut base, expected)
        {
            keep_specified(fields, specified);
        }
        expected.restore(context, base.as_ref())
    };
    expected.iter().zip(intact).enumerate().filter_map(restore).collect()
}

fn restore_members(members: &[Member], context: RestoreContext, items: &[Value]) -> Value {
    let restore = |item: &Value| match members.iter().find(|member| member.matches(item)) {
        Some(member) => member.expected.restore(context, Some(item)),
        None => Some(item.clone()),
    };
    let missing = members.iter().filter(|member| !items.iter().any(|item| member.matches(item)));
    let added = missing.filter_map(|member| member.expected.restore(context, None));
    items.iter().filter_map(restore).chain(added).collect()
}
