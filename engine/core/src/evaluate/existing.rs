//! `existingViolations: Allow`: an update may keep what was already wrong, but add nothing to it.

use std::collections::HashMap;

use celgate_cel::{Error, Explanation, Path, Program, Segment, Value, json};

use super::activation::{Activation, Phase, PhaseScope};
use super::cleanup::is_cleanup;
use super::exclusions::holds;
use super::matching::View;
use crate::policy::{ExistingViolation, Target, Test};
use crate::request::{AdmissionRequest, Operation};

/// Whether this request may keep the violations that the old object has. An error means that the
/// answer depends on an unknown value.
pub(super) fn allows_existing(
    activation: Activation<'_, '_>,
    view: View<'_>,
) -> Result<bool, Error> {
    let policy = activation.policy;
    Ok(policy.allows_existing_violations
        && policy.dialect.existing_violation == ExistingViolation::SameFields
        || policy.dialect.allows_cleanup && is_cleanup(activation.admission, view)?)
}

/// Whether the policy allows this update because it would have refused to create the old object.
/// An error means that the answer depends on an unknown value.
pub(super) fn allows_any_violation(activation: Activation<'_, '_>) -> Result<bool, Error> {
    let policy = activation.policy;
    let Target::Requests { matcher, .. } = &policy.target else { return Ok(false) };
    let creation = AdmissionRequest { operation: Operation::Create, ..*activation.admission };
    let covers_creation = matcher.rules.iter().any(|rule| match activation.controller {
        Some(_) => rule.lists_pods() && rule.operations.contains(&Operation::Create),
        None => rule.covers(&creation, creation.resource),
    });
    if !policy.allows_existing_violations
        || policy.dialect.existing_violation != ExistingViolation::Anywhere
        || !covers_creation
        || activation.of_old_object()?.is_none()
    {
        return Ok(false);
    }
    // Any other error leaves the old object unjudged, which excuses nothing.
    let is = |outcome: Result<bool, Error>, wanted| match outcome {
        Err(error) if error.is_unknown() => Err(error),
        outcome => Ok(outcome == Ok(wanted)),
    };
    let as_sent = PhaseScope::new(activation.creating_old_object().as_sent(), Phase::Conditions);
    let before = PhaseScope::new(activation.creating_old_object(), Phase::Validations);
    let expressions = &policy.expressions;
    for (scope, tests) in [(&as_sent, &expressions.filters), (&before, &expressions.conditions)] {
        for (_, program) in tests {
            if !is(scope.test(program), true)? {
                return Ok(false);
            }
        }
    }
    for validation in &expressions.validations {
        if let Test::Expression(program) = &validation.test
            && is(holds(&before, validation, program), false)?
        {
            return Ok(true);
        }
    }
    Ok(false)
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
