//! `existingViolations: Allow`: an update may keep what was already wrong, but add nothing to it.

use std::collections::HashMap;

use celgate_cel::{Explanation, Path, Program, Segment, Value, json};

use super::activation::{Activation, Phase, Trial};

/// Whether the old object broke `validation` at every field where the new one does.
///
/// A failure that no field explains is not the object's own, and so is never tolerated.
pub(super) fn is_existing(trial: Trial<'_, '_>, validation: &Program, new: &Explanation) -> bool {
    let is_update = trial.object.as_map().is_some() && trial.old_object.as_map().is_some();
    if !is_update || !new.complete || new.fields.is_empty() {
        return false;
    }
    let before = Activation::new(Trial { object: trial.old_object, ..trial }, Phase::Validations);
    if before.test(validation) != Ok(false) {
        return false;
    }
    let mut old: HashMap<Path, usize> = HashMap::new();
    for field in before.explain(validation, false).fields {
        *old.entry(identity(&field.path, trial.old_object)).or_default() += 1;
    }
    new.fields.iter().all(|field| {
        let left = old.entry(identity(&field.path, trial.object)).or_default();
        left.checked_sub(1).map(|rest| *left = rest).is_some()
    })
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
