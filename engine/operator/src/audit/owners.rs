//! Groups the results of one namespace's objects under their controllers, so that a Deployment's
//! violation is reported once and not again for each Pod.
//!
//! Every object is still evaluated. A result that the controller also has is dropped, and any other
//! is reported once for all objects that share it.
//!
//! Anyone can write an owner reference. So a reference counts only if a controller with that UID
//! exists and, for a built-in workload, its selector matches the object.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use celgate::{Decision, Field, Outcome, RuleResult, Subject};
use celgate_types::LabelSelector;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ApiResource;

use super::item::Item;
use super::workloads::Workload;
use super::{AuditedObject, OwnedObjects};

/// How many of a group's objects are named in its report.
const MAX_NAMES: usize = 5;

/// Fetches, from the current namespace, a controller that the audit did not list.
pub(super) type FetchOwner<'a> = &'a dyn Fn(&OwnerReference) -> Option<Item>;

/// A controller's kind, name and UID.
type ControllerKey = [String; 3];

#[derive(Default)]
pub(super) struct Owners<'e> {
    /// `None` for a controller that could not be fetched.
    controllers: HashMap<ControllerKey, Option<Controller>>,
    /// The top-level controllers, which have no controller themselves.
    roots: Vec<Subject>,
    groups: Vec<ResultGroup<'e>>,
    /// Indexes into `groups`, by root and by a hash of the group's kind and results.
    group_index: HashMap<(usize, u64), usize>,
    hasher: RandomState,
}

struct Controller {
    /// An index into [`Owners::roots`].
    root: usize,
    /// `None` if the controller's selector is missing or invalid. It then selects nothing.
    selector: Option<LabelSelector>,
    /// The fingerprints of this controller's results, and of the results of the controllers above
    /// it.
    reported: Vec<u64>,
}

/// Results that some controlled objects share, and that their controller does not have.
struct ResultGroup<'e> {
    root: usize,
    results: Vec<RuleResult<'e>>,
    owned: OwnedObjects,
}

impl<'e> Owners<'e> {
    /// Records an object. Returns whether it is reported under a controller, and so needs no report
    /// of its own.
    pub(super) fn record(
        &mut self,
        resource: &ApiResource,
        item: &Item,
        decision: &Decision<'e>,
        fetch: FetchOwner<'_>,
    ) -> bool {
        // Fetching an owner costs a call, which is worthwhile only for an object with a finding.
        let fetch = Some(fetch).filter(|_| decision.results().iter().any(is_finding));
        let workload = Workload::of(&resource.api_version, &resource.kind);
        workload.is_some_and(|workload| self.add(workload, item, decision.results(), fetch))
    }

    /// The results that controlled objects have beyond their controllers' results.
    pub(super) fn groups(&self) -> impl Iterator<Item = AuditedObject<'_, 'e>> {
        self.groups.iter().map(|ResultGroup { root, results, owned }| AuditedObject {
            subject: &self.roots[*root],
            results,
            owned: Some(owned),
        })
    }

    fn add(
        &mut self,
        workload: &'static Workload,
        item: &Item,
        results: &[RuleResult<'e>],
        fetch: Option<FetchOwner<'_>>,
    ) -> bool {
        let owner =
            self.owner(workload, item, fetch).map(|owner| (owner.root, owner.reported.clone()));
        let is_owned = owner.is_some();
        let name = &item.metadata.name;
        if !is_owned && workload.controls.is_empty() {
            return false;
        }
        let (root, mut reported) = owner.unwrap_or_else(|| {
            self.roots.push(subject(workload.api_version, workload.kind, item));
            (self.roots.len() - 1, Vec::new())
        });
        let fingerprinted = results
            .iter()
            .map(|result| (self.fingerprint(result, name, &self.roots[root].name), result));
        let (fingerprints, new): (Vec<u64>, Vec<&RuleResult<'e>>) =
            fingerprinted.filter(|(fingerprint, _)| !reported.contains(fingerprint)).unzip();
        if is_owned && !new.is_empty() {
            let key = (root, self.hasher.hash_one((workload.kind, &fingerprints)));
            let index = *self.group_index.entry(key).or_insert_with(|| {
                let owned = OwnedObjects { kind: workload.kind, names: Vec::new(), count: 0 };
                let results = new.into_iter().cloned().collect();
                self.groups.push(ResultGroup { root, results, owned });
                self.groups.len() - 1
            });
            let owned = &mut self.groups[index].owned;
            owned.count += 1;
            owned.names.extend((owned.count <= MAX_NAMES).then(|| name.clone()));
        }
        if !workload.controls.is_empty() {
            reported.extend(fingerprints);
            let findings = results.iter().filter(|result| is_finding(result));
            reported.extend(findings.map(|result| self.hasher.hash_one(result.policy())));
            let controller = Controller { root, selector: workload.selector(item), reported };
            let key = [workload.kind, name, &item.metadata.uid].map(str::to_owned);
            self.controllers.insert(key, Some(controller));
        }
        is_owned
    }

    /// The verified controller of `item`, if it has one.
    fn owner(
        &mut self,
        workload: &Workload,
        item: &Item,
        fetch: Option<FetchOwner<'_>>,
    ) -> Option<&Controller> {
        let mut references = item.metadata.owner_references.iter().flatten();
        let reference = references.find(|reference| reference.controller == Some(true));
        let reference = reference.filter(|reference| workload.may_belong_to(reference))?;
        let key = [&reference.kind, &reference.name, &reference.uid].map(String::clone);
        if !self.controllers.contains_key(&key) {
            let found = fetch?(reference).filter(|found| found.metadata.uid == reference.uid);
            match (found, Workload::of(&reference.api_version, &reference.kind)) {
                (Some(found), Some(owner)) => drop(self.add(owner, &found, &[], fetch)),
                (Some(found), None) => {
                    // A custom controller's selector is unknown, so the reference alone counts.
                    let selector = Some(LabelSelector::default());
                    let root = self.roots.len();
                    self.roots.push(subject(&reference.api_version, &reference.kind, &found));
                    let controller = Controller { root, selector, reported: Vec::new() };
                    self.controllers.insert(key.clone(), Some(controller));
                }
                (None, _) => drop(self.controllers.insert(key.clone(), None)),
            }
        }
        let controller = self.controllers.get(&key)?.as_ref()?;
        let label = |key: &str| item.metadata.labels.as_ref()?.get(key).map(String::as_str);
        controller.selector.as_ref()?.matches(label).then_some(controller)
    }

    /// Hashes a result, so that a finding in a Pod template equals the same finding in the objects
    /// made from that template. A pass or a skip hashes to its policy alone, so any result of that
    /// policy on the controller covers it.
    fn fingerprint(&self, result: &RuleResult<'_>, own_name: &str, root_name: &str) -> u64 {
        if !is_finding(result) {
            return self.hasher.hash_one(result.policy());
        }
        let renamed = |text: &str| text.replace(own_name, root_name);
        let field = |field: &Field| {
            let path = field.path.strip_prefix("spec.jobTemplate.").unwrap_or(&field.path);
            let path = path.strip_prefix("spec.template.").unwrap_or(path).to_owned();
            (path, field.missing, field.value.as_deref().map(renamed))
        };
        // A ClusterPolicy's message has the rule's name and a path, which both differ for a controller.
        let rule = result.rule().filter(|_| !result.fields().is_empty());
        let rule =
            rule.map(|it| it.trim_start_matches("autogen-cronjob-").trim_start_matches("autogen-"));
        self.hasher.hash_one((
            (result.policy(), result.binding(), result.validation()),
            (result.outcome(), result.action(), renamed(rule.unwrap_or(result.message()))),
            Vec::from_iter(result.fields().iter().map(field)),
        ))
    }
}

fn is_finding(result: &RuleResult<'_>) -> bool {
    !matches!(result.outcome(), Outcome::Pass | Outcome::Skip)
}

fn subject(api_version: &str, kind: &str, item: &Item) -> Subject {
    let mut subject = Subject::default();
    subject.api_version = api_version.to_owned();
    subject.kind = kind.to_owned();
    subject.namespace.clone_from(&item.metadata.namespace);
    subject.name.clone_from(&item.metadata.name);
    subject.uid.clone_from(&item.metadata.uid);
    subject
}
