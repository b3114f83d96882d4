//! Reports the objects of one namespace under their controllers.
//!
//! Every object is judged. Only its results are folded: those that its controller has too are
//! dropped, and the rest are reported once for all objects that share them. Anyone can write an
//! owner reference, so one counts only if that very controller exists and, if it is one of
//! Kubernetes' own, selects the object.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use celgate::{Decision, Field, Outcome, RuleResult, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;
use kube::core::{Selector, SelectorExt};

use super::item::Item;
use super::workloads::Workload;
use super::{Audited, Owned};

const MOST_NAMES: usize = 5;

/// Gets a controller that was not listed from the namespace at hand.
pub(super) type Fetch<'a> = &'a dyn Fn(&OwnerReference) -> Option<Item>;

/// The kind, the name and the uid.
type Identity = [String; 3];

#[derive(Default)]
pub(super) struct Owners<'e> {
    /// `None` for one that was asked for in vain.
    controllers: HashMap<Identity, Option<Controller>>,
    /// The controllers that nothing controls.
    tops: Vec<Subject>,
    variants: Vec<Variant<'e>>,
    /// Indexes into `variants`, by their top and the marks of their kind and results.
    by_mark: HashMap<(usize, u64), usize>,
    hasher: RandomState,
}

struct Controller {
    top: usize,
    /// `None` selects nothing.
    selector: Option<Selector>,
    /// The marks of its results, and of its own controller's.
    reported: Vec<u64>,
}

/// Results that some objects have, and their controller has not.
struct Variant<'e> {
    top: usize,
    results: Vec<RuleResult<'e>>,
    owned: Owned,
}

impl<'e> Owners<'e> {
    /// Whether the object is reported under a controller, and so needs no report of its own.
    pub(super) fn take(
        &mut self,
        resource: &ApiResource,
        item: &Item,
        decision: &Decision<'e>,
        fetch: Fetch<'_>,
    ) -> bool {
        // Only a finding is worth a call.
        let fetch = Some(fetch).filter(|_| decision.results().iter().any(is_finding));
        let workload = Workload::of(&resource.api_version, &resource.kind);
        workload.is_some_and(|workload| self.add(workload, item, decision.results(), fetch))
    }

    /// What the objects that were taken add to their controllers' results.
    pub(super) fn variants(&self) -> impl Iterator<Item = Audited<'_, 'e>> {
        self.variants.iter().map(|Variant { top, results, owned }| Audited {
            subject: &self.tops[*top],
            results,
            owned: Some(owned),
        })
    }

    fn add(
        &mut self,
        workload: &'static Workload,
        item: &Item,
        results: &[RuleResult<'e>],
        fetch: Option<Fetch<'_>>,
    ) -> bool {
        let owner = self.owner(workload, item, fetch).map(|it| (it.top, it.reported.clone()));
        let (is_owned, name) = (owner.is_some(), &item.metadata.name);
        if !is_owned && workload.controls.is_empty() {
            return false;
        }
        let (top, mut reported) = owner.unwrap_or_else(|| {
            self.tops.push(subject(workload.api_version, workload.kind, item));
            (self.tops.len() - 1, Vec::new())
        });
        let marked = results.iter().map(|it| (self.mark(it, name, &self.tops[top].name), it));
        let (marks, new): (Vec<u64>, Vec<&RuleResult<'e>>) =
            marked.filter(|(mark, _)| !reported.contains(mark)).unzip();
        if is_owned && !new.is_empty() {
            let key = (top, self.hasher.hash_one((workload.kind, &marks)));
            let index = *self.by_mark.entry(key).or_insert_with(|| {
                let owned = Owned { kind: workload.kind, names: Vec::new(), count: 0 };
                let results = new.into_iter().cloned().collect();
                self.variants.push(Variant { top, results, owned });
                self.variants.len() - 1
            });
            let owned = &mut self.variants[index].owned;
            owned.count += 1;
            owned.names.extend((owned.count <= MOST_NAMES).then(|| name.clone()));
        }
        if !workload.controls.is_empty() {
            reported.extend(marks);
            let findings = results.iter().filter(|result| is_finding(result));
            reported.extend(findings.map(|result| self.hasher.hash_one(result.policy())));
            let controller = Controller { top, selector: workload.selector(item), reported };
            let identity = [workload.kind, name, &item.metadata.uid].map(str::to_owned);
            self.controllers.insert(identity, Some(controller));
        }
        is_owned
    }

    fn owner(
        &mut self,
        workload: &Workload,
        item: &Item,
        fetch: Option<Fetch<'_>>,
    ) -> Option<&Controller> {
        let mut references = item.metadata.owner_references.iter().flatten();
        let claim = references.find(|reference| reference.controller == Some(true));
        let claim = claim.filter(|claim| workload.may_belong_to(claim))?;
        let identity = [&claim.kind, &claim.name, &claim.uid].map(String::clone);
        if !self.controllers.contains_key(&identity) {
            let found = fetch?(claim).filter(|found| found.metadata.uid == claim.uid);
            match (found, Workload::of(&claim.api_version, &claim.kind)) {
                (Some(found), Some(owner)) => drop(self.add(owner, &found, &[], fetch)),
                (Some(found), None) => {
                    let (top, selector) = (self.tops.len(), Some(Selector::default()));
                    self.tops.push(subject(&claim.api_version, &claim.kind, &found));
                    let controller = Controller { top, selector, reported: Vec::new() };
                    self.controllers.insert(identity.clone(), Some(controller));
                }
                (None, _) => drop(self.controllers.insert(identity.clone(), None)),
            }
        }
        let controller = self.controllers.get(&identity)?.as_ref()?;
        let labels = item.metadata.labels.clone().unwrap_or_default();
        controller.selector.as_ref()?.matches(&labels).then_some(controller)
    }

    /// The same for a finding in a template and in what is made from it, and for no other. A pass
    /// or a skip adds nothing to any other result of its policy.
    fn mark(&self, result: &RuleResult<'_>, own_name: &str, top_name: &str) -> u64 {
        if !is_finding(result) {
            return self.hasher.hash_one(result.policy());
        }
        let renamed = |text: &str| text.replace(own_name, top_name);
        let field = |field: &Field| {
            let path = field.path.strip_prefix("spec.jobTemplate.").unwrap_or(&field.path);
            let path = path.strip_prefix("spec.template.").unwrap_or(path).to_owned();
            (path, field.missing, field.value.as_deref().map(renamed))
        };
        self.hasher.hash_one((
            (result.policy(), result.binding(), result.validation()),
            (result.outcome(), result.action(), renamed(result.message())),
            Vec::from_iter(result.fields().iter().map(field)),
        ))
    }
}

fn is_finding(result: &RuleResult<'_>) -> bool {
    !matches!(result.outcome(), Outcome::Pass | Outcome::Skip)
}

fn subject(api_version: &str, kind: &str, item: &Item) -> Subject {
    let mut subject = Subject::default();
    (subject.api_version, subject.kind) = (api_version.to_owned(), kind.to_owned());
    subject.namespace.clone_from(&item.metadata.namespace);
    subject.name.clone_from(&item.metadata.name);
    subject.uid.clone_from(&item.metadata.uid);
    subject
}
