//! What a candidate matches, and the traffic says nothing or too little of.

use std::collections::{BTreeMap, BTreeSet};

use celgate::Interest;
use celgate_server::journal::{Coverage, Registration, covers};

/// The operations, by why they are listed, group and resource.
pub(crate) type Unsent = BTreeMap<(Registration, String, String), BTreeSet<&'static str>>;

pub(super) fn find(
    interests: &[Interest],
    seen: &BTreeSet<[String; 3]>,
    coverage: &Coverage,
) -> Unsent {
    let mut unsent = Unsent::new();
    for (group, resource, operation) in interests.iter().flat_map(cases) {
        let registration = coverage.registration(group, resource, operation);
        let was_seen = seen.iter().any(|[own_group, own_resource, own_operation]| {
            own_operation == operation && covers((group, resource), (own_group, own_resource))
        });
        // One kind's requests say nothing of the others under a wildcard.
        let is_wide = group == "*" || resource.contains('*');
        let is_whole = match registration {
            Registration::Always => true,
            Registration::Unknown => !is_wide,
            Registration::Never | Registration::Partly => false,
        };
        if !(was_seen && is_whole) {
            let registration = match registration {
                Registration::Never | Registration::Unknown if was_seen => Registration::Partly,
                _ => registration,
            };
            let key = (registration, group.to_owned(), resource.to_owned());
            unsent.entry(key).or_default().insert(operation);
        }
    }
    unsent
}

fn cases(interest: &Interest) -> Vec<(&str, &str, &'static str)> {
    let mut cases = Vec::new();
    for group in &interest.groups {
        for resource in &interest.resources {
            let operations = interest.operations.iter().map(|operation| operation.as_str());
            cases.extend(operations.map(|operation| (&**group, &**resource, operation)));
        }
    }
    cases
}
