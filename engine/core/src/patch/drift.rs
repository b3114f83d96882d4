//! Where an object differs from what is wanted.

use celgate_cel::Path;
use serde_json::Value;

use super::value::{is_same, is_unset, is_zero};
use super::want::{Member, Others, Want};
use crate::schema::Shape;

/// Two objects that are wrong in the same way have equal ones.
#[derive(Clone, PartialEq)]
pub(crate) struct Drift {
    pub(crate) path: Path,
    pub(crate) found: Option<Value>,
    /// For a list that lacks an item, which one.
    pub(crate) lacking: Option<Value>,
}

impl Drift {
    pub(crate) fn at(path: &Path, found: Option<&Value>) -> Drift {
        Drift { path: path.clone(), found: found.cloned(), lacking: None }
    }

    pub(crate) fn lacking(list: &Path, item: &Value) -> Drift {
        Drift { path: list.clone(), found: None, lacking: Some(item.clone()) }
    }
}

impl Want {
    pub(crate) fn is_met(&self, shape: Shape, found: Option<&Value>) -> bool {
        self.drift(shape, found, &Path::default()).is_empty()
    }

    /// `found` is what stands at `path`.
    pub(crate) fn drift(&self, shape: Shape, found: Option<&Value>, path: &Path) -> Vec<Drift> {
        let found = found.filter(|found| !found.is_null());
        let items = found.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let is_met = match (self, found) {
            (Want::Free(_), _) | (Want::Absent, None) => true,
            (Want::Absent, Some(found)) => is_unset(shape, found),
            (Want::Scalar(wanted), None) => is_unset(shape, wanted),
            (Want::Scalar(wanted), Some(found)) => {
                let is_default = || shape.fallback().is_some_and(|it| it.to_json() == *found);
                is_same(shape, wanted, found)
                    || shape.drops_zero() && is_zero(wanted) && is_default()
            }
            // As with `emptyDir: {}`, being there is all that it states.
            (Want::Fields(fields, _), None) if fields.is_empty() => {
                shape.drops_zero() || shape.fallback().is_some()
            }
            (Want::Fields(fields, others), None | Some(Value::Object(_))) => {
                return in_fields(fields, others, shape, found, path);
            }
            (Want::Items(wanted), None | Some(Value::Array(_))) => {
                return in_items(wanted, shape.item(), items, path);
            }
            (Want::Members(members), None | Some(Value::Array(_))) => {
                let each = members.iter().map(|it| in_members(it, shape.item(), items, path));
                return each.flatten().collect();
            }
            _ => false,
        };
        Vec::from_iter((!is_met).then(|| Drift::at(path, found)))
    }
}

fn in_fields(
    stated: &[(String, Want)],
    others: &Others,
    shape: Shape,
    found: Option<&Value>,
    path: &Path,
) -> Vec<Drift> {
    let mut drift = Vec::new();
    for (key, want) in stated {
        drift.extend(want.drift(shape.key(key), found.and_then(|it| it.get(key)), &path.key(key)));
    }
    let present = found.and_then(Value::as_object).into_iter().flatten();
    for (key, value) in present.filter(|(key, _)| !others.allows(key, stated)) {
        drift.extend(Want::Absent.drift(shape.key(key), Some(value), &path.key(key)));
    }
    drift
}

fn in_items(wanted: &[Want], shape: Shape, items: &[Value], path: &Path) -> Vec<Drift> {
    let at = |index| match (wanted.get(index), items.get(index)) {
        (Some(Want::Free(_)), _) => Vec::new(),
        (Some(want), Some(item)) => want.drift(shape, Some(item), &path.index(index)),
        (_, item) => vec![Drift::at(&path.index(index), item)],
    };
    (0..wanted.len().max(items.len())).flat_map(at).collect()
}

/// Every item with the member's key counts, since of two variables with one name the last wins.
fn in_members(member: &Member, shape: Shape, items: &[Value], path: &Path) -> Vec<Drift> {
    let same = Vec::from_iter(items.iter().enumerate().filter(|(_, item)| member.is(item)));
    if same.is_empty() && !matches!(member.want, Want::Absent) {
        return vec![Drift::lacking(path, &member.identity)];
    }
    let each = |(index, item)| member.want.drift(shape, Some(item), &path.index(index));
    same.into_iter().flat_map(each).collect()
}
