//! Finds the validating policies that may match a request, so that the others cost it nothing.
//!
//! A policy is left out only where trying it would give no result, ask nothing and assume nothing.

use std::borrow::Cow;
use std::collections::HashMap;

use celgate_cel::Value;
use celgate_types::{LabelSelector, Operator, Requirement};

use super::{BoundPolicy, Matcher, NAME_LABEL, Params, Target};
use crate::document::at;
use crate::request::AdmissionRequest;

/// In any other version, or for events, matching may have to look for an equivalent resource.
const USUAL_VERSION: &str = "v1";

/// Indexes into the engine's policies, in order.
type Policies = Vec<usize>;

pub(super) struct Index {
    by_plural: HashMap<String, Bucket>,
    for_any_plural: Bucket,
}

/// The policies for one resource.
#[derive(Default)]
struct Bucket {
    all: Policies,
    /// The policies that are in neither map below, and so are always tried.
    unkeyed: Policies,
    by_namespace: HashMap<String, Policies>,
    /// By key, and then by value.
    by_label: HashMap<String, HashMap<String, Policies>>,
}

/// Something that a request must have for a policy or binding to match it.
enum Key<'p> {
    Namespace(&'p str),
    Label(&'p str, &'p str),
}

impl Index {
    pub(super) fn of(policies: &[BoundPolicy]) -> Index {
        let mut by_plural: HashMap<&str, Policies> = HashMap::new();
        for (index, bound) in policies.iter().enumerate().filter(|(_, it)| !it.policy.mutates()) {
            let (matcher, controllers) = match &bound.policy.target {
                Target::Requests { matcher, controllers, .. } => (matcher, controllers),
                Target::Native(_) => {
                    by_plural.entry("*").or_default().push(index);
                    continue;
                }
                Target::Payloads => continue,
            };
            let listed = matcher.rules.iter().flat_map(|rule| &rule.resources);
            let by_kind = matcher.rules.iter().any(|rule| rule.kind.is_some()).then_some("*");
            let listed = listed.map(|(plural, _)| plural.as_str()).chain(by_kind);
            for plural in listed.chain(controllers.iter().map(|controller| controller.plural)) {
                by_plural.entry(plural).or_default().push(index);
            }
        }
        let for_any = by_plural.remove("*").unwrap_or_default();
        let bucket = |plural, own: &[usize]| Bucket::of(plural, [own, &for_any].concat(), policies);
        Index {
            by_plural: (by_plural.iter())
                .map(|(plural, own)| ((*plural).to_owned(), bucket(plural, own)))
                .collect(),
            for_any_plural: bucket("*", &[]),
        }
    }

    pub(super) fn candidates(&self, admission: &AdmissionRequest<'_>) -> Cow<'_, [usize]> {
        let AdmissionRequest { resource, object, old_object, .. } = *admission;
        let bucket = self.by_plural.get(resource.plural).unwrap_or(&self.for_any_plural);
        let is_usual = resource.version == USUAL_VERSION
            && resource.plural != "events"
            && admission.is_namespaced()
            && !admission.is_partial;
        if bucket.unkeyed.len() == bucket.all.len() || !is_usual {
            return Cow::Borrowed(&bucket.all);
        }
        let mut found = bucket.unkeyed.clone();
        found.extend(bucket.by_namespace.get(admission.namespace).into_iter().flatten());
        for object in [object, old_object] {
            let labels = at(object, &["metadata", "labels"]).as_map().unwrap_or_default();
            found.extend(labels.entries().iter().filter_map(|it| bucket.labelled(it)).flatten());
        }
        found.sort_unstable();
        found.dedup();
        Cow::Owned(found)
    }
}

impl Bucket {
    fn of(plural: &str, mut all: Policies, policies: &[BoundPolicy]) -> Bucket {
        all.sort_unstable();
        all.dedup();
        let mut bucket = Bucket::default();
        for &index in &all {
            let Some(keys) = keys_of(&policies[index], plural) else {
                bucket.unkeyed.push(index);
                continue;
            };
            for key in keys {
                let (map, key) = match key {
                    Key::Namespace(name) => (&mut bucket.by_namespace, name),
                    Key::Label(key, value) => {
                        (bucket.by_label.entry(key.to_owned()).or_default(), value)
                    }
                };
                map.entry(key.to_owned()).or_default().push(index);
            }
        }
        Bucket { all, ..bucket }
    }

    fn labelled(&self, (key, value): &(Value<'_>, Value<'_>)) -> Option<&Policies> {
        self.by_label.get(key.as_str()?)?.get(value.as_str()?)
    }
}

/// The policy does nothing unless a request has one of these keys. `None` if it must always be tried.
fn keys_of<'p>(bound: &'p BoundPolicy, plural: &str) -> Option<Vec<Key<'p>>> {
    let policy = &bound.policy;
    let Target::Requests { matcher, controllers, namespace } = &policy.target else { return None };
    if let Some(own) = namespace.as_deref().filter(|own| !own.is_empty()) {
        return Some(vec![Key::Namespace(own)]);
    }
    // A controller is selected by its template's labels.
    let is_template = controllers.iter().any(|controller| controller.plural == plural);
    if is_template || !is_for_usual_version(matcher) {
        return None;
    }
    // A compile error, a paramKind or a Namespace lookup can give an error before any binding is
    // tried, so then the bindings' keys cannot rule the policy out.
    let reaches_bindings = policy.compile_error.is_none()
        && !matches!(policy.params, Params::OfKind { .. })
        && matcher.namespaces.requirements.iter().all(|requirement| requirement.key == NAME_LABEL);
    match keys_in(matcher) {
        None if reaches_bindings => {
            let each = bound.bindings.iter().map(|binding| {
                keys_in(binding.matcher.as_ref().filter(|it| is_for_usual_version(it))?)
            });
            Some(each.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        }
        own => own,
    }
}

fn keys_in(matcher: &Matcher) -> Option<Vec<Key<'_>>> {
    if let Some(names) = choices(&matcher.namespaces).find(|choice| choice.key == NAME_LABEL) {
        return Some(names.values.iter().map(|name| Key::Namespace(name)).collect());
    }
    let Requirement { key, values, .. } = choices(&matcher.objects).next()?;
    Some(values.iter().map(|value| Key::Label(key, value)).collect())
}

/// The requirements that only certain values of a label satisfy.
fn choices(selector: &LabelSelector) -> impl Iterator<Item = &Requirement> {
    selector.requirements.iter().filter(|requirement| requirement.operator == Operator::In)
}

fn is_for_usual_version(matcher: &Matcher) -> bool {
    (matcher.rules.iter().chain(&matcher.excluded))
        .all(|rule| rule.versions.iter().any(|version| version == USUAL_VERSION || version == "*"))
}

#[cfg(test)]
mod tests;
