//! Requests that the replayed policies match, but that the recorded traffic lacks or has only in part.

use std::collections::{BTreeMap, BTreeSet};

use celgate::{Engine, Interest};
use celgate_journal::{Coverage, Registration, covers};

use super::changes::Changes;

/// The untested operations, keyed by the webhook's registration for them, API group and resource.
pub(crate) type Untested = BTreeMap<(Registration, String, String), BTreeSet<&'static str>>;

/// A mutating policy is tried on the calls of either webhook, and any other on the validating one's.
pub(crate) fn find(engine: &Engine, changes: &Changes, coverage: &Coverage) -> Untested {
    let Changes { seen, seen_mutating, .. } = changes;
    let (validating, mutating) = (engine.interests(), engine.mutating_interests());
    let mutating = mutating.iter().flat_map(|it| combinations(it, seen_mutating));
    let mutating =
        mutating.filter(|it| !seen_mutating.contains(&[it.0, it.1, it.2].map(str::to_owned)));
    let mut untested = Untested::new();
    for (group, resource, operation) in
        validating.iter().flat_map(|it| combinations(it, seen)).chain(mutating)
    {
        let registration = coverage.registration(group, resource, operation);
        let was_seen = seen.iter().any(|[seen_group, seen_resource, seen_operation]| {
            seen_operation == operation && covers((group, resource), (seen_group, seen_resource))
        });
        // Under a wildcard, seeing requests for one resource does not show that the others were sent.
        let has_wildcard = group == "*" || resource.contains('*');
        let is_fully_registered = match registration {
            Registration::Always => true,
            Registration::Unknown => !has_wildcard,
            Registration::Never | Registration::Partly => false,
        };
        if !(was_seen && is_fully_registered) {
            let registration = match registration {
                Registration::Never | Registration::Unknown if was_seen => Registration::Partly,
                _ => registration,
            };
            let key = (registration, group.to_owned(), resource.to_owned());
            untested.entry(key).or_default().insert(operation);
        }
    }
    untested
}

/// Of the guesses at a kind's plural, one counts: that which was seen, or else the first.
fn combinations<'i>(
    interest: &'i Interest,
    seen: &BTreeSet<[String; 3]>,
) -> Vec<(&'i str, &'i str, &'static str)> {
    let mut resources = Vec::from_iter(&interest.resources);
    if interest.kind.is_some() {
        resources.sort_by_key(|guess| !seen.iter().any(|[_, resource, _]| resource == *guess));
        resources.truncate(1);
    }
    let mut combinations = Vec::new();
    for group in &interest.groups {
        for &resource in &resources {
            let operations = interest.operations.iter().map(|operation| operation.as_str());
            combinations.extend(operations.map(|operation| (&**group, &**resource, operation)));
        }
    }
    combinations
}
