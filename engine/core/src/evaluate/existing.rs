//! `existingViolations: Allow`: an update may keep what was already wrong, but add nothing to it.

use std::collections::HashMap;

use celgate_cel::{Error, Explanation, Path, Program, Segment, Value, json};

use super::activation::{Activation, Phase, PhaseScope};
use super::cleanup::is_cleanup;
use super::matching::View;

/// Whether this request may keep the violations that the old object has. An error means that the
/// answer depends on an unknown value.
pub(super) fn allows_existing(
    activation: Activation<'_, '_>,
    view: View<'_>,
) -> Result<bool, Error> {
    let policy = activation.policy;
    Ok(policy.allows_existing_violations
        || policy.dialect.allows_cleanup && is_cleanup(activation.admission, view)?)
}

/// The fields at which the old object broke a validation, with how often each occurs.
pub(super) struct Existing(HashMap<Path, usize>);

impl Existing {
    pub(super) fn of<'p>(paths: impl Iterator<Item = &'p Path>, old_object: Value<'_>) -> Existing {
        let mut counts: HashMap<Path, usize> = HashMap::new();
        for path in paths.filter(|path| !path.0.is_empty()) {
            *counts.entry(identity(path, old_object)).or_default() += 1;
        }
        Existing(counts)
    }

    /// Whether the old object offended at the same field. Each old offence excuses one new one.
    pub(super) fn take(&mut self, path: &Path, object: Value<'_>) -> bool {
        let left = self.0.get_mut(&identity(path, object)).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    }
}

/// Whether the old object broke `validation` at every field where the new one does.
///
/// A failure that no field explains is not the object's own, and so is never tolerated.
/// An error means that the answer depends on an unknown value.
pub(super) fn is_existing(
    activation: Activation<'_, '_>,
    validation: &Program,
    new: &Explanation,
) -> Result<bool, Error> {
    if !new.complete || new.fields.is_empty() {
        return Ok(false);
    }
    let Some(before) = activation.of_old_object()? else { return Ok(false) };
    let before = PhaseScope::new(before, Phase::Validations);
    match before.test(validation) {
        Ok(false) => {}
        Err(error) if error.is_unknown() => return Err(error),
        _ => return Ok(false),
    }
    let old = before.explain(validation, false);
    if let Some(unknown) = new.unknown.clone().or(old.unknown) {
        return Err(unknown);
    }
    let mut existing =
        Existing::of(old.fields.iter().map(|field| &field.path), activation.old_object);
    Ok(new.fields.iter().all(|field| existing.take(&field.path, activation.object)))
}

/// The path with each index replaced by what identifies the element: its `name`, or if it is a
/// scalar, itself. So reordering containers adds nothing, but swapping one for another does.
fn identity(path: &Path, root: Value<'_>) -> Path {
    let identify = |(depth, segment): (usize, &Segment)| {
        let element = Path(path.0[..=depth].to_vec())
            .find(root)
            .filter(|_| matches!(segment, Segment::Index(_)));
        let mark = element.and_then(|element| match element {
            Value::Map(_) | Value::List(_) => element.field("name"),
            scalar => Some(scalar),
        });
        mark.and_then(|mark| json::to_string(mark, usize::MAX))
            .map_or_else(|| segment.clone(), Segment::Key)
    };
    Path(path.0.iter().enumerate().map(identify).collect())
}
