//! Resolves the anchors of a ClusterPolicy's `patchStrategicMerge` against an object, which leaves a
//! plain strategic merge patch.

use celgate_cel::internal::matches_pattern;
use celgate_cel::{Budget, Error, Value};

use super::Editor;
use super::compare::{members, name};

/// What a key of a patch says beside the field's name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor {
    None,
    /// `+(key)` sets a field that is absent.
    Add,
    /// `(key)` must match. In a list it selects items, and elsewhere it cancels the patch.
    Conditional,
    /// `<(key)` must match, in a list for some item, or it cancels the patch.
    Global,
}

impl Anchor {
    pub(crate) fn split(key: &str) -> (Anchor, &str) {
        let anchors = [("+(", Anchor::Add), ("(", Anchor::Conditional), ("<(", Anchor::Global)];
        let found = anchors.into_iter().find_map(|(start, anchor)| {
            Some((anchor, key.trim().strip_prefix(start)?.strip_suffix(')')?))
        });
        found.unwrap_or((Anchor::None, key))
    }
}

/// Why a part of a patch does not apply.
pub(super) enum Unmet {
    Conditional,
    Global,
    Error(Error),
}

impl From<Error> for Unmet {
    fn from(error: Error) -> Unmet {
        Unmet::Error(error)
    }
}

/// `None` if nothing is left to patch.
type Resolved<'a> = Result<Option<Value<'a>>, Unmet>;

pub(super) struct AnchorResolver<'e, 'a> {
    pub(super) editor: &'e Editor<'a>,
    pub(super) budget: &'e Budget,
}

impl<'a> AnchorResolver<'_, 'a> {
    pub(super) fn resolve(&self, patch: Value<'a>, found: Option<Value<'a>>) -> Resolved<'a> {
        self.editor.charge_steps(1)?;
        if !has_anchor(patch, |anchor| anchor != Anchor::None) {
            return Ok(Some(patch));
        }
        let found = found.unwrap_or(Value::Null).known()?;
        match patch {
            Value::List(items) => self.list(items, found.as_list().unwrap_or_default()),
            _ => self.map(patch, found),
        }
    }

    fn map(&self, patch: Value<'a>, found: Value<'a>) -> Resolved<'a> {
        let mut parts =
            Vec::from_iter(members(patch).map(|(key, value)| (Anchor::split(key), value)));
        parts.sort_by_key(|((anchor, _), _)| {
            (*anchor != Anchor::Global, *anchor != Anchor::Conditional)
        });
        let mut entries = Vec::new();
        for ((anchor, key), value) in parts {
            let own = found.field(key).filter(|it| !matches!(it, Value::Null));
            let unmet = if anchor == Anchor::Global { Unmet::Global } else { Unmet::Conditional };
            let resolved = match (anchor, own) {
                (Anchor::Add, Some(_)) => None,
                (Anchor::Add | Anchor::None, _) => self.resolve(value, own)?,
                (_, None) => return Err(unmet),
                // As in `(emptyDir): {+(sizeLimit): 1Gi}`, where the field only has to be there.
                _ if members(value).any(|(key, _)| Anchor::split(key).0 == Anchor::Add) => {
                    self.resolve(value, own)?
                }
                (_, Some(own)) if self.matches(own, value)? => None,
                _ => return Err(unmet),
            };
            entries.extend(resolved.map(|value| (Value::String(key), value)));
        }
        Ok((!entries.is_empty()).then(|| self.editor.map(&entries)).transpose()?)
    }

    /// An item with anchors stands for each of the object's items that meets them, by that item's name.
    fn list(&self, patch: &[Value<'a>], found: &[Value<'a>]) -> Resolved<'a> {
        let (anchored, mut items): (Vec<_>, Vec<_>) =
            patch.iter().partition(|item| has_anchor(**item, |anchor| anchor != Anchor::None));
        for item in anchored {
            let is_global = has_anchor(item, |anchor| anchor == Anchor::Global);
            let mut is_met = false;
            if found.is_empty()
                && !has_anchor(item, |it| matches!(it, Anchor::Conditional | Anchor::Global))
            {
                items.extend(self.resolve(item, None)?);
            }
            for own in found {
                let resolved = match self.resolve(item, Some(*own)) {
                    Err(Unmet::Conditional | Unmet::Global) => continue,
                    resolved => resolved?,
                };
                is_met = true;
                if let (Some(resolved), Some(name), false) = (resolved, name(*own), is_global) {
                    items.push(
                        self.editor
                            .with_members(resolved, &[("name", Some(Value::String(name)))])?,
                    );
                }
            }
            if is_global && !is_met {
                return Err(Unmet::Global);
            }
        }
        Ok((!items.is_empty()).then(|| self.editor.list(&items)).transpose()?)
    }

    /// A condition's value is a pattern, as in a validate rule.
    fn matches(&self, value: Value<'a>, pattern: Value<'a>) -> Result<bool, Error> {
        self.editor.charge_steps(1)?;
        match (pattern, value.known()?) {
            (Value::Map(_), Value::Map(_)) => {
                for (key, inner) in members(pattern) {
                    let unwrap = |start| key.strip_prefix(start)?.strip_suffix(')');
                    let holds = if let Some(key) = unwrap("X(") {
                        value.field(key).is_none()
                    } else if let Some(key) = unwrap("=(") {
                        value.field(key).map_or(Ok(true), |own| self.matches(own, inner))?
                    } else {
                        self.matches(
                            value.field(Anchor::split(key).1).unwrap_or(Value::Null),
                            inner,
                        )?
                    };
                    if !holds {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Value::List([first, ..]), Value::List(items)) => {
                let mut each = items.iter().map(|item| self.matches(*item, *first));
                each.find(|outcome| *outcome != Ok(true)).unwrap_or(Ok(true))
            }
            _ => matches_pattern(value.wholly_known()?, pattern, self.editor.arena, self.budget),
        }
    }
}

fn has_anchor(patch: Value<'_>, is_wanted: fn(Anchor) -> bool) -> bool {
    members(patch)
        .any(|(key, value)| is_wanted(Anchor::split(key).0) || has_anchor(value, is_wanted))
        || patch.as_list().unwrap_or_default().iter().any(|item| has_anchor(*item, is_wanted))
}
