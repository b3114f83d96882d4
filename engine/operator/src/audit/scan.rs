//! One audit, from discovery to coverage.
//!
//! The workloads' lists are read side by side, a namespace at a time, so that only one namespace's
//! controllers are ever held. Every other resource follows on its own.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use celgate::{Collection, Decision, Engine, Named};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, ListParams};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::item::{Item, user_info};
use super::lookups::{Answers, Memory};
use super::owners::Owners;
use super::pager::{Lister, MOST_CALLS, Pages};
use super::workloads::Workload;
use super::{Audited, Coverage, Listed, Observer, Options, Reach, resources};
use crate::client::discovery::Discovered;
use crate::client::dynamic::{self as api, Objects};
use crate::lookups::Lookups;
use crate::lookups::cache::{LiveState, can_be_name};
use crate::outbound::Outbound;

const PAGE_SIZE: u32 = 500;
/// For the lookups and plugins of one object.
const LONGEST_JUDGMENT: Duration = Duration::from_secs(120);

/// It blocks, so it must be run off the async workers.
pub(super) struct Scan<'a> {
    pub(super) runtime: &'a Handle,
    pub(super) state: &'a LiveState,
    pub(super) outbound: &'a Outbound,
    pub(super) options: &'a Options,
    pub(super) engine: &'a Engine,
}

/// A scan under way.
struct Walk<'a> {
    scan: &'a Scan<'a>,
    observer: &'a mut dyn Observer,
    now: SystemTime,
    user_info: Value,
    /// The parts of each request that are only placeholders.
    unknown: Vec<String>,
    memory: Memory,
    coverage: Coverage,
    matched_policies: HashSet<&'a str>,
    done: usize,
    /// The number of objects for which a lookup failed.
    unanswered: usize,
}

/// The observer asked for no more.
struct Stopped;

impl Scan<'_> {
    pub(super) fn run(&self, observer: &mut dyn Observer) -> Coverage {
        let mut coverage = Coverage {
            namespaces: self.options.namespaces.clone(),
            excluded_namespaces: self.options.exclude_namespaces.clone(),
            ..Coverage::default()
        };
        let groups = self.plan(&mut coverage);
        let (user_info, unknown) = match &self.options.user {
            Some(user) => {
                coverage
                    .assumptions
                    .push(format!("every object is judged as if {user} created it"));
                (user_info(user, &self.options.groups), Vec::new())
            }
            None => (json!({}), vec!["userInfo".to_owned()]),
        };
        let mut walk = Walk {
            scan: self,
            observer,
            now: self.options.now.unwrap_or_else(SystemTime::now),
            user_info,
            unknown,
            memory: Memory::default(),
            coverage,
            matched_policies: HashSet::new(),
            done: 0,
            unanswered: 0,
        };
        if walk.all(groups).is_err() {
            walk.coverage.errors.push("the audit was stopped".to_owned());
        }
        walk.finish()
    }

    /// The resources to list, in groups that are read side by side.
    fn plan(&self, coverage: &mut Coverage) -> Vec<Vec<Arc<Discovered>>> {
        let matched = resources::matched(&self.state.discovery, self.engine.interests());
        let (mut matched, errors) = self.runtime.block_on(matched);
        coverage.errors = errors;
        // A misspelt namespace lists as an empty one. Not being allowed to ask is no fault.
        for name in &self.options.namespaces {
            let namespaces = Collection::new("v1", "namespaces", "");
            if let Ok(None) = self.runtime.block_on(self.state.get(&namespaces, name)) {
                coverage.errors.push(format!("the cluster has no namespace '{name}'"));
            }
        }
        matched.retain(|found| {
            let Some(cause) = self.exclusion(found) else { return true };
            let mut listed = Listed::new(api::qualified_name(&found.resource));
            listed.fall_short(Reach::Excluded, cause.to_owned());
            coverage.resources.push(listed);
            false
        });
        let rank = |found: &Arc<Discovered>| Workload::rank(&found.resource);
        let (mut workloads, others): (Vec<_>, Vec<_>) =
            matched.into_iter().partition(|found| rank(found).is_some());
        workloads.sort_by_key(rank);
        [workloads].into_iter().chain(others.into_iter().map(|found| vec![found])).collect()
    }

    fn exclusion(&self, found: &Discovered) -> Option<&'static str> {
        if api::qualified_name(&found.resource) == "secrets" && !self.options.secrets {
            Some("Secrets are read only on request")
        } else if !found.namespaced && !self.options.namespaces.is_empty() {
            Some("they are in no namespace")
        } else {
            None
        }
    }

    /// `None` also if there was no telling, which leaves an object to be reported on its own.
    fn fetch(&self, claim: &OwnerReference, namespace: &str) -> Option<Item> {
        self.runtime.block_on(async {
            let kind = Named::Kind(claim.kind.clone());
            let found = self.state.discovery.find(&claim.api_version, &kind).await.ok()??;
            if !found.namespaced || !can_be_name(&claim.name) {
                return None;
            }
            let objects = Objects::new(&self.state.client, found.resource.clone(), namespace);
            let owner = objects.find(&claim.name).await.ok()??;
            Item::parse(&serde_json::to_string(&owner).ok()?, &found.resource)
        })
    }
}

impl<'a> Walk<'a> {
    fn all(&mut self, groups: Vec<Vec<Arc<Discovered>>>) -> Result<(), Stopped> {
        let Scan { runtime, state, options, .. } = *self.scan;
        let page = ListParams::default().limit(options.page_size.map_or(PAGE_SIZE, NonZero::get));
        let lister = Lister::new(&state.client, &options.namespaces, page);
        let mut waiting = groups.into_iter().map(|group| {
            Vec::from_iter(group.iter().map(|found| lister.start(runtime, &found.resource)))
        });
        let mut started = VecDeque::from_iter(waiting.by_ref().take(MOST_CALLS));
        while let Some(mut group) = started.pop_front() {
            while let Some(namespace) = next_namespace(&mut group) {
                self.namespace(&namespace, &mut group)?;
                self.memory.leave_namespace();
            }
            self.coverage.resources.extend(group.into_iter().map(|pages| pages.listed));
            started.extend(waiting.next());
        }
        Ok(())
    }

    fn namespace(&mut self, namespace: &str, group: &mut [Pages]) -> Result<(), Stopped> {
        let mut owners = Owners::default();
        for index in 0..group.len() {
            while let Some(item) = group[index].next_if(|it| it.metadata.namespace == namespace) {
                self.object(&item, &mut group[index], &mut owners);
                self.done += 1;
                let known = self.done + group.iter().map(Pages::left).sum::<usize>();
                if !self.observer.progress(self.done, known) {
                    return Err(Stopped);
                }
            }
        }
        owners.variants().for_each(|audited| self.observer.object(&audited));
        Ok(())
    }

    fn object(&mut self, item: &Item, pages: &mut Pages, owners: &mut Owners<'a>) {
        let (scan, Pages { resource, listed, .. }) = (self.scan, pages);
        if scan.options.exclude_namespaces.iter().any(|it| it == item.namespace(resource)) {
            return;
        }
        let decision = match self.judge(item, resource) {
            Ok(decision) => decision,
            Err(cause) => {
                let name = item.key();
                let cause = format!("cannot judge {}: {cause}", name.trim_start_matches('/'));
                return listed.fall_short(Reach::Failed, cause);
            }
        };
        listed.objects += 1;
        self.count(&decision);
        let fetch = |claim: &OwnerReference| scan.fetch(claim, &item.metadata.namespace);
        let (subject, results) = (decision.subject(), decision.results());
        if owners.take(resource, item, &decision, &fetch) {
            self.coverage.under_controllers += usize::from(!results.is_empty());
        } else if !results.is_empty() {
            self.observer.object(&Audited { subject, results, owned: None });
        }
    }

    fn judge(&mut self, item: &Item, resource: &ApiResource) -> Result<Decision<'a>, String> {
        let Scan { runtime, state, outbound, engine, .. } = *self.scan;
        let deadline = Instant::now() + LONGEST_JUDGMENT;
        let answers = Answers {
            lookups: Lookups { runtime, state, outbound, deadline },
            memory: &self.memory,
            now: self.now,
            has_failed: false.into(),
        };
        let review = item.to_review(resource, &self.user_info);
        let decision = engine.review_partial(review.as_bytes(), &self.unknown, &answers);
        self.unanswered += usize::from(answers.has_failed.into_inner());
        decision.map_err(|error| error.to_string())
    }

    fn count(&mut self, decision: &Decision<'a>) {
        self.coverage.count(decision);
        self.matched_policies.extend(decision.results().iter().map(|result| result.policy()));
    }

    fn finish(self) -> Coverage {
        let Walk { scan, mut coverage, matched_policies, unanswered, .. } = self;
        coverage.resources.sort_by(|left, right| left.resource.cmp(&right.resource));
        let unmatched = scan.engine.policy_names().filter(|name| !matched_policies.contains(name));
        coverage.unmatched_policies =
            BTreeSet::from_iter(unmatched).into_iter().map(str::to_owned).collect();
        // It may well load in the webhook, so the errors of its rules are no verdicts.
        let plugins = scan.engine.documents().iter().filter(|status| status.kind == "Plugin");
        let unloaded = plugins.filter(|plugin| !plugin.warnings.is_empty());
        coverage.errors.extend(unloaded.map(|it| format!("the Plugin '{}' did not load", it.name)));
        // The causes stay out, since a rule may build a name from a Secret's data.
        if unanswered > 0 {
            coverage.errors.push(format!(
                "a lookup failed for {unanswered} of the objects; their results say why"
            ));
        }
        coverage
    }
}

/// The first that any of the lists has still to give. Lists in another order only fold less.
fn next_namespace(group: &mut [Pages]) -> Option<String> {
    let firsts = group.iter_mut().filter_map(Pages::peek);
    firsts.min_by_key(|item| item.key()).map(|item| item.metadata.namespace.clone())
}
