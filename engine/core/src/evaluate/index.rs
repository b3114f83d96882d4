//! Finds the policies that may match a request, so that the others cost it nothing.
//!
//! A policy is left out only where trying it would give no result, ask nothing and assume nothing.

use std::borrow::Cow;
use std::collections::HashMap;

use celgate_cel::Value;

use super::matching::NAME_LABEL;
use crate::document::at;
use crate::model::{Enforced, Matcher, Params, Requirement, Selector, Target};
use crate::request::Admission;

/// In any other version, or for events, matching may have to look for an equivalent resource.
const USUAL_VERSION: &str = "v1";

/// Indexes into the engine's policies, in order.
type Policies = Vec<usize>;

pub(crate) struct Index {
    by_plural: HashMap<String, Shelf>,
    for_any_plural: Shelf,
    all: Policies,
}

/// The policies for one resource.
#[derive(Default)]
struct Shelf {
    all: Policies,
    /// Those that are in neither of the maps below.
    unguarded: Policies,
    by_namespace: HashMap<String, Policies>,
    /// By key, and then by value.
    by_label: HashMap<String, HashMap<String, Policies>>,
}

/// Something that a request must have for a policy or binding to match it.
enum Guard<'p> {
    Namespace(&'p str),
    Label(&'p str, &'p str),
}

impl Index {
    pub(crate) fn of(policies: &[Enforced]) -> Index {
        let mut by_plural: HashMap<&str, Policies> = HashMap::new();
        for (index, enforced) in policies.iter().enumerate() {
            let Target::Requests { matcher, controllers, .. } = &enforced.policy.target else {
                continue;
            };
            let listed = matcher.rules.iter().flat_map(|rule| &rule.resources);
            let listed = listed.map(|(plural, _)| plural.as_str());
            for plural in listed.chain(controllers.iter().map(|controller| controller.plural)) {
                by_plural.entry(plural).or_default().push(index);
            }
        }
        let for_any = by_plural.remove("*").unwrap_or_default();
        let shelf = |plural, own: &[usize]| Shelf::of(plural, [own, &for_any].concat(), policies);
        Index {
            by_plural: (by_plural.iter())
                .map(|(plural, own)| ((*plural).to_owned(), shelf(plural, own)))
                .collect(),
            for_any_plural: shelf("*", &[]),
            all: (0..policies.len()).collect(),
        }
    }

    pub(super) fn all(&self) -> &[usize] {
        &self.all
    }

    /// The same plural, if some policy names it.
    pub(crate) fn listed(&self, plural: &str) -> Option<&str> {
        self.by_plural.get_key_value(plural).map(|(plural, _)| plural.as_str())
    }

    pub(super) fn candidates(&self, admission: &Admission<'_>) -> Cow<'_, [usize]> {
        let Admission { resource, object, old_object, .. } = *admission;
        let shelf = self.by_plural.get(resource.plural).unwrap_or(&self.for_any_plural);
        let is_usual = resource.version == USUAL_VERSION
            && resource.plural != "events"
            && admission.is_namespaced()
            && !admission.is_partial;
        if shelf.unguarded.len() == shelf.all.len() || !is_usual {
            return Cow::Borrowed(&shelf.all);
        }
        let mut found = shelf.unguarded.clone();
        found.extend(shelf.by_namespace.get(admission.namespace).into_iter().flatten());
        for object in [object, old_object] {
            let labels = at(object, &["metadata", "labels"]).as_map().unwrap_or_default();
            found.extend(labels.entries().iter().filter_map(|it| shelf.labelled(it)).flatten());
        }
        found.sort_unstable();
        found.dedup();
        Cow::Owned(found)
    }
}

impl Shelf {
    fn of(plural: &str, mut all: Policies, policies: &[Enforced]) -> Shelf {
        all.sort_unstable();
        all.dedup();
        let mut shelf = Shelf::default();
        for &index in &all {
            let Some(guards) = guards_of(&policies[index], plural) else {
                shelf.unguarded.push(index);
                continue;
            };
            for guard in guards {
                let (map, key) = match guard {
                    Guard::Namespace(name) => (&mut shelf.by_namespace, name),
                    Guard::Label(key, value) => {
                        (shelf.by_label.entry(key.to_owned()).or_default(), value)
                    }
                };
                map.entry(key.to_owned()).or_default().push(index);
            }
        }
        Shelf { all, ..shelf }
    }

    fn labelled(&self, (key, value): &(Value<'_>, Value<'_>)) -> Option<&Policies> {
        self.by_label.get(key.as_str()?)?.get(value.as_str()?)
    }
}

/// One of these must hold for the policy to do anything. `None` if it must always be tried.
fn guards_of<'p>(enforced: &'p Enforced, plural: &str) -> Option<Vec<Guard<'p>>> {
    let policy = &enforced.policy;
    let Target::Requests { matcher, controllers, namespace } = &policy.target else { return None };
    if let Some(own) = namespace.as_deref().filter(|own| !own.is_empty()) {
        return Some(vec![Guard::Namespace(own)]);
    }
    // A controller is selected by its template's labels.
    let is_template = controllers.iter().any(|controller| controller.plural == plural);
    if is_template || !is_for_usual_version(matcher) {
        return None;
    }
    // Each of these can end in an error before any binding is looked at.
    let reaches_bindings = policy.fault.is_none()
        && !matches!(policy.params, Params::OfKind { .. })
        && matcher.namespaces.0.iter().all(|requirement| requirement.key == NAME_LABEL);
    match guards_in(matcher) {
        None if reaches_bindings => {
            let each = enforced.bindings.iter().map(|binding| {
                guards_in(binding.matcher.as_ref().filter(|it| is_for_usual_version(it))?)
            });
            Some(each.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        }
        own => own,
    }
}

fn guards_in(matcher: &Matcher) -> Option<Vec<Guard<'_>>> {
    if let Some(names) = choices(&matcher.namespaces).find(|choice| choice.key == NAME_LABEL) {
        return Some(names.values.iter().map(|name| Guard::Namespace(name)).collect());
    }
    let Requirement { key, values, .. } = choices(&matcher.objects).next()?;
    Some(values.iter().map(|value| Guard::Label(key, value)).collect())
}

/// The requirements that a label have one of some values.
fn choices(selector: &Selector) -> impl Iterator<Item = &Requirement> {
    selector.0.iter().filter(|requirement| requirement.wanted && !requirement.values.is_empty())
}

fn is_for_usual_version(matcher: &Matcher) -> bool {
    (matcher.rules.iter().chain(&matcher.excluded))
        .all(|rule| rule.versions.iter().any(|version| version == USUAL_VERSION || version == "*"))
}

#[cfg(test)]
mod tests;
