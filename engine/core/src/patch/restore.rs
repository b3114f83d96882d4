//! An object as it would be with its drift undone, and as little else changed as may be.

use celgate_cel::Path;
use serde_json::{Map, Value};

use super::want::{Member, Others, Want};
use crate::schema::Shape;

/// The object and its `spec` hold too much that is unrelated to be cleared.
const SHALLOWEST_CLEARED: usize = 2;

/// Where in an object the restoring is, and how it goes about it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    shape: Shape,
    depth: usize,
    /// Whether to remove the unstated fields beside one that drifted. They may rule out its wanted
    /// value, as `rollingUpdate` does `type: Recreate`.
    clears: bool,
}

impl Place {
    pub(crate) fn root(shape: Shape, clears: bool) -> Place {
        Place { shape, depth: 0, clears }
    }

    fn within(self, shape: Shape) -> Place {
        Place { shape, depth: self.depth + 1, ..self }
    }
}

impl Want {
    pub(crate) fn restore(&self, place: Place, found: Option<&Value>) -> Option<Value> {
        if found.is_some() && self.is_met(place.shape, found) {
            return found.cloned();
        }
        let items = found.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let item = place.within(place.shape.item());
        match self {
            Want::Free(written) => written.clone(),
            Want::Absent => None,
            Want::Scalar(wanted) => Some(wanted.clone()),
            Want::Fields(stated, others) => Some(restore_fields(stated, others, place, found)),
            Want::Items(wanted) => Some(restore_items(wanted, item, items)),
            Want::Members(members) => Some(restore_members(members, item, items)),
        }
    }

    fn name(&self) -> Option<&Value> {
        let Want::Fields(stated, _) = self else { return None };
        stated.iter().find_map(|(key, want)| match want {
            Want::Scalar(name) if key == "name" => Some(name),
            _ => None,
        })
    }
}

fn restore_fields(
    stated: &[(String, Want)],
    others: &Others,
    place: Place,
    found: Option<&Value>,
) -> Value {
    let before = found.and_then(Value::as_object);
    let mut fields = before.cloned().unwrap_or_default();
    let is_met = |key: &str, want: &Want| {
        want.is_met(place.shape.key(key), before.and_then(|fields| fields.get(key)))
    };
    let has_drifted_itself = stated.iter().any(|(key, want)| {
        (matches!(want, Want::Scalar(_)) || !fields.contains_key(key)) && !is_met(key, want)
    });
    let may_clear = place.clears && place.depth >= SHALLOWEST_CLEARED;
    if may_clear && has_drifted_itself && !place.shape.is_plain_map() {
        keep_stated(&mut fields, stated);
    }
    fields.retain(|key, _| others.allows(key, stated));
    for (key, want) in stated.iter().filter(|(key, want)| before.is_none() || !is_met(key, want)) {
        match want.restore(place.within(place.shape.key(key)), fields.get(key)) {
            Some(value) => fields.insert(key.clone(), value),
            None => fields.remove(key),
        };
    }
    fields.into()
}

fn keep_stated(fields: &mut Map<String, Value>, stated: &[(String, Want)]) {
    fields.retain(|key, _| stated.iter().any(|it| it.0 == *key));
}

/// An item that is as wanted stays whole, wherever it has moved. Any other is rebuilt on its
/// namesake, or else on what stands in its place.
fn restore_items(wanted: &[Want], place: Place, items: &[Value]) -> Value {
    let mut unused = Vec::from_iter(items.iter().map(Some));
    let mut take = |first: usize, fits: &dyn Fn(&Value) -> bool| {
        let mut order = [first].into_iter().chain(0..unused.len());
        let index = order.find(|index| unused.get(*index).is_some_and(|it| it.is_some_and(fits)));
        unused[index?].take()
    };
    let intact = Vec::from_iter(wanted.iter().enumerate().map(|(index, want)| match want {
        Want::Free(_) => None,
        _ => take(index, &|item| want.is_met(place.shape, Some(item))),
    }));
    let restore = |(index, (want, intact)): (usize, (&Want, Option<&Value>))| {
        let namesake = || want.name().and_then(|name| take(index, &|item| item["name"] == *name));
        let same = intact.or_else(namesake);
        // One that lacks a stated field may have a rival in its place, such as `valueFrom`.
        let lacks_nothing = |item: &&Value| {
            let drift = want.drift(place.shape, Some(item), &Path::default());
            drift.iter().all(|it| it.found.is_some() || it.path.0.len() > 1)
        };
        if let Some(item) = same.filter(lacks_nothing) {
            return want.restore(place, Some(item));
        }
        let mut base = same.or(items.get(index).filter(|_| want.name().is_none())).cloned();
        if let (Some(Value::Object(fields)), Want::Fields(stated, _)) = (&mut base, want) {
            keep_stated(fields, stated);
        }
        want.restore(place, base.as_ref())
    };
    wanted.iter().zip(intact).enumerate().filter_map(restore).collect()
}

fn restore_members(members: &[Member], place: Place, items: &[Value]) -> Value {
    let restore = |item: &Value| match members.iter().find(|member| member.is(item)) {
        Some(member) => member.want.restore(place, Some(item)),
        None => Some(item.clone()),
    };
    let lacking = members.iter().filter(|member| !items.iter().any(|item| member.is(item)));
    let added = lacking.filter_map(|member| member.want.restore(place, None));
    items.iter().filter_map(restore).chain(added).collect()
}
