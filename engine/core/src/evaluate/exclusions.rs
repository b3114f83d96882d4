//! Takes the fields that exclusions allow out of a violation of the Pod Security Standards.

use celgate_cel::{Error, Explanation, Program};

use super::activation::PhaseScope;
use crate::policy::{Validation, container_of};

/// Whether `validation` holds, apart from the fields that are excluded.
#[inline]
pub(super) fn holds<'a>(
    scope: &'a PhaseScope<'a, '_>,
    validation: &Validation,
    program: &'a Program,
) -> Result<bool, Error> {
    let outcome = scope.test(program);
    if outcome != Ok(false) || validation.control.is_none() {
        return outcome;
    }
    let mut explanation = scope.explain(program, false);
    let is_explained = explanation.complete && !explanation.fields.is_empty();
    remove_excluded(scope, validation, &mut explanation);
    match explanation.unknown {
        _ if !is_explained || !explanation.fields.is_empty() => Ok(false),
        Some(unknown) => Err(unknown),
        None => Ok(true),
    }
}

pub(super) fn remove_excluded(
    scope: &PhaseScope<'_, '_>,
    validation: &Validation,
    explanation: &mut Explanation,
) {
    let activation = scope.activation;
    let own = activation.policy.rule.iter().flat_map(|rule| &rule.exclusions);
    let all = own.chain(activation.exclusions.iter().copied());
    let exclusions = Vec::from_iter(all.filter(|it| Some(it.control) == validation.control));
    if exclusions.is_empty() {
        return;
    }
    let pod = activation.object;
    let fields = &mut explanation.fields;
    // A setting that the Pod lacks matters only for the containers that lack it too.
    if fields.iter().any(|field| container_of(&field.path, pod).is_some()) {
        fields.retain(|field| !field.missing || container_of(&field.path, pod).is_some());
    }
    fields.retain(|field| !exclusions.iter().any(|exclusion| exclusion.allows(field, pod)));
}
