//! Judges the objects that a request's object will lead to, such as the Pod of a Deployment.
//!
//! ```text
//! parent -> generated object -> mutation -> the policies that judge such objects
//!                                        -> expansion again
//! ```

use celgate_cel::{Arena, Error, Map, Path, Segment, Value};

use super::builder::DecisionBuilder;
use super::cleanup::changes_object;
use super::lookup_cache::LookupCache;
use super::mutation::{History, Mutator};
use super::{Conversion, Evaluator, Options};
use crate::decision::{Decision, Outcome, RuleResult};
use crate::document::{at, join_api_version, text};
use crate::patch::mutation::is_equal;
use crate::policy::{Actions, Expansion, GeneratedKind, PolicySet};
use crate::request::{AdmissionRequest, Operation};

const MAX_GENERATED: usize = 30;

/// A generated object, and where it comes from.
struct Generated<'e, 'r> {
    expansion: &'e Expansion,
    /// The request that would create it.
    admission: AdmissionRequest<'r>,
    /// The keys that lead to its fields in the real request's object.
    keys: Vec<&'e str>,
    /// Why it cannot be judged.
    error: Option<Error>,
    history: History<'r>,
}

pub(super) fn evaluate<'e, 'r>(
    policies: &'e PolicySet,
    admission: &AdmissionRequest<'r>,
    lookups: &LookupCache<'r>,
    builder: &mut DecisionBuilder<'e>,
) {
    let mut parents = vec![(*admission, Vec::new())];
    let mut count = 0;
    while let Some((parent, keys)) = parents.pop() {
        let is_for_parent = |expansion: &&Expansion| {
            expansion.parents.iter().any(|rule| rule.covers(&parent, parent.resource))
        };
        for expansion in policies.expansions().iter().filter(is_for_parent) {
            let Some(mut generated) = Generated::new(expansion, &parent, &keys, lookups) else {
                continue;
            };
            count += 1;
            if count > MAX_GENERATED {
                let problem = format!("the object expands to more than {MAX_GENERATED} others");
                generated.error = Some(Error::new(problem));
            }
            if generated.error.is_none() {
                generated.mutate(policies, lookups);
                parents.push((generated.admission, generated.keys.clone()));
            }
            generated.judge(policies, admission, lookups, builder);
        }
    }
}

impl<'e, 'r> Generated<'e, 'r> {
    fn new(
        expansion: &'e Expansion,
        parent: &AdmissionRequest<'r>,
        keys: &[&'e str],
        lookups: &LookupCache<'r>,
    ) -> Option<Self> {
        let own_keys = Vec::from_iter(expansion.template.iter().map(String::as_str));
        let template = at(parent.object, &own_keys);
        let error = parent.object.known().err().or_else(|| {
            let (name, source) = (&expansion.name, own_keys.join("."));
            let problem = format!("the object has no `{source}` for the ExpansionTemplate {name}");
            template.as_map().is_none().then(|| Error::new(problem))
        });
        let GeneratedKind { group, version, kind, plural } = &expansion.generated;
        let name = lookups.string(&format!("{}-{kind}", parent.name).to_lowercase());
        let owner = lookups.map([
            ("apiVersion", Value::String(text(parent.object, "apiVersion"))),
            ("kind", Value::String(text(parent.object, "kind"))),
            ("name", Value::String(parent.name)),
        ]);
        let namespace = parent.is_namespaced().then_some(Value::String(parent.namespace));
        let metadata =
            [("name", name), ("ownerReferences", Value::List(lookups.arena.alloc([owner])))];
        let metadata = metadata.into_iter().chain(namespace.map(|it| ("namespace", it)));
        let object = with(
            template,
            [
                ("apiVersion", lookups.string(&join_api_version(group, version))),
                ("kind", lookups.string(kind)),
                ("metadata", with(at(template, &["metadata"]), metadata, lookups.arena)),
            ],
            lookups.arena,
        );
        let typed = |key, name| {
            let parts = [("group", group), ("version", version), (key, name)];
            lookups.map(parts.map(|(key, text)| (key, lookups.string(text))))
        };
        let own = [
            ("kind", typed("kind", kind)),
            ("requestKind", typed("kind", kind)),
            ("resource", typed("resource", plural)),
            ("requestResource", typed("resource", plural)),
            ("name", name),
            ("operation", Value::String(Operation::Create.as_str())),
            ("object", object),
            ("oldObject", Value::Null),
        ];
        let creation = AdmissionRequest::of(with(parent.request, own, lookups.arena)).ok()?;
        let admission = AdmissionRequest {
            object: if parent.object.known().is_ok() { object } else { parent.object },
            is_partial: parent.is_partial,
            is_generated: true,
            ..creation
        };
        let keys = [keys, &own_keys].concat();
        Some(Generated { expansion, admission, keys, error, history: History::default() })
    }

    fn mutate(&mut self, policies: &PolicySet, lookups: &LookupCache<'r>) {
        let mut mutator = Mutator::new(policies, self.admission, lookups);
        mutator.preview();
        self.admission.object = mutator.object();
        self.history = mutator.into_history();
    }

    fn judge(
        &self,
        policies: &'e PolicySet,
        sent: &AdmissionRequest<'r>,
        lookups: &LookupCache<'r>,
        builder: &mut DecisionBuilder<'e>,
    ) {
        let admission = &self.admission.bare(lookups.arena);
        let options = Options { manifest: None, ..builder.options.clone() };
        let mut own = DecisionBuilder::new(Decision::default(), options);
        let all = policies.all().iter().enumerate();
        for (position, bound) in all.filter(|(_, bound)| !bound.parents.is_empty()) {
            let evaluator = Evaluator {
                policies,
                admission,
                lookups,
                arena: &Arena::new(),
                conversion: Conversion::ByCelgate,
                templates: None,
                enforcement: policies.enforcement(position),
            };
            match &self.error {
                None => evaluator.policy(bound, &mut own),
                Some(error) if evaluator.matches(bound, &mut own).is_some() => {
                    own.matching_failed(bound, None, error);
                }
                Some(_) => {}
            }
            lookups.take_permit();
        }
        self.history.scrub(&mut own.decision);
        let is_unchanged = changes_object(sent)
            && is_equal(at(sent.object, &self.keys), at(sent.old_object, &self.keys));
        for mut result in own.decision.results {
            self.attribute(&mut result, is_unchanged, policies, builder);
            builder.decision.results.push(result);
        }
        for mut explanation in own.decision.explanations {
            let kind = &self.expansion.generated.kind;
            explanation.summary = format!("for the generated {kind}: {}", explanation.summary);
            builder.decision.explanations.push(explanation);
        }
    }

    /// Makes a result for the generated object one for the request. An update that leaves the
    /// template unchanged, such as scaling down, may keep its violations.
    fn attribute(
        &self,
        result: &mut RuleResult<'e>,
        is_unchanged: bool,
        policies: &PolicySet,
        builder: &DecisionBuilder<'e>,
    ) {
        if !result.is_violation() {
            return;
        }
        result.message = format!("[Implied by {}] {}", self.expansion.name, result.message).into();
        if result.actions != Actions::NONE && !result.policy.is_audit_only {
            result.actions = self.expansion.actions.unwrap_or(result.actions);
        }
        if is_unchanged && result.policy.dialect.allows_cleanup && !result.is_undetermined {
            result.outcome = Outcome::Skip;
            result.message =
                format!("an existing violation is allowed to stay: {}", result.message).into();
        }
        let mut locator = builder.locator();
        for field in &mut result.fields {
            let Path(in_generated) = field.path.parse().unwrap_or_default();
            let origin = self.history.origin(&in_generated);
            let within = |path: &[Segment]| {
                let keys = self.keys.iter().map(|key| Segment::Key((*key).to_owned()));
                Path(keys.chain(path.iter().cloned()).collect())
            };
            let located = locator.as_mut().map(|it| it.locate(&within(&origin.path.0)));
            field.defaulted = !field.missing && located.as_ref().is_some_and(|it| !it.is_written);
            field.location = located.map(|it| it.location);
            field.path = within(&in_generated).to_string();
            self.history.attribute(field, &origin, policies);
        }
    }
}

/// A copy of `map` with `fields` set.
fn with<'r>(
    map: Value<'r>,
    fields: impl IntoIterator<Item = (&'r str, Value<'r>)>,
    arena: &'r Arena,
) -> Value<'r> {
    let mut entries = map.as_map().unwrap_or_default().entries().to_vec();
    entries.extend(fields.into_iter().map(|(key, value)| (Value::String(key), value)));
    Value::Map(Map::new(arena, &entries))
}
