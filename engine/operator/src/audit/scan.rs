//! Runs one audit: discovers the resources, lists them, and evaluates each object.
//!
//! The workload resources are read side by side, one namespace at a time, so that only one
//! namespace's controllers are in memory. Every other resource is then read on its own.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use celgate::{Collection, Decision, Engine, Named, ReviewError};
use celgate_oci::Outbound;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, ListParams};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::error::ListError;
use super::item::{Item, user_info};
use super::lookups::{CachedLookups, LookupCache};
use super::owners::Owners;
use super::pager::{Lister, MAX_CONCURRENT_CALLS, Pager};
use super::workloads::Workload;
use super::{AuditedObject, Coverage, Observer, Options, ResourceCoverage};
use crate::client::discovery::DiscoveredResource;
use crate::client::names::is_path_segment;
use crate::client::{DynamicApi, resources};
use crate::lookups::Lookups;
use crate::lookups::cache::ClusterCache;
use crate::policies::compiler::failed_plugins;

const PAGE_SIZE: u32 = 500;
/// The time allowed for one object's lookups and plugins.
const EVALUATION_TIMEOUT: Duration = Duration::from_secs(120);

/// The inputs of one audit. Running it blocks, so do not do that from an async task.
pub(super) struct Scan<'a> {
    pub(super) runtime: &'a Handle,
    pub(super) cache: &'a ClusterCache,
    pub(super) outbound: &'a Outbound,
    pub(super) options: &'a Options,
    pub(super) engine: &'a Engine,
}

/// The state of a running scan.
struct ScanState<'a> {
    scan: &'a Scan<'a>,
    observer: &'a mut dyn Observer,
    now: SystemTime,
    user_info: Value,
    /// The fields of each request that the audit cannot know. A rule that reads one is
    /// undetermined.
    unknown_fields: Vec<String>,
    lookup_cache: LookupCache,
    coverage: Coverage,
    matched_policies: HashSet<&'a str>,
    done: usize,
    /// The number of objects for which a lookup failed.
    failed_lookups: usize,
}

/// One resource that is being listed and evaluated.
struct Listing {
    pager: Pager,
    evaluated: usize,
}

/// The observer stopped the audit.
struct Stopped;

impl Scan<'_> {
    pub(super) fn run(&self, observer: &mut dyn Observer) -> Coverage {
        let mut coverage = Coverage {
            namespaces: self.options.namespaces.clone(),
            excluded_namespaces: self.options.exclude_namespaces.clone(),
            ..Coverage::default()
        };
        let groups = self.plan(&mut coverage);
        let (user_info, unknown_fields) = match &self.options.user {
            Some(user) => {
                coverage
                    .assumptions
                    .push(format!("every object is judged as if {user} created it"));
                (user_info(user, &self.options.groups), Vec::new())
            }
            None => (json!({}), vec!["userInfo".to_owned()]),
        };
        let mut state = ScanState {
            scan: self,
            observer,
            now: self.options.now.unwrap_or_else(SystemTime::now),
            user_info,
            unknown_fields,
            lookup_cache: LookupCache::default(),
            coverage,
            matched_policies: HashSet::new(),
            done: 0,
            failed_lookups: 0,
        };
        if state.scan_all(groups).is_err() {
            state.coverage.errors.push("the audit was stopped".to_owned());
        }
        state.finish()
    }

    /// The resources to list, in groups that are read side by side.
    fn plan(&self, coverage: &mut Coverage) -> Vec<Vec<Arc<DiscoveredResource>>> {
        let matched = super::resources::matched(&self.cache.discovery, self.engine.interests());
        let (mut matched, errors) = self.runtime.block_on(matched);
        coverage.errors = errors.iter().map(ToString::to_string).collect();
        // Listing a misspelt namespace succeeds with no objects, so check that each one exists. A
        // failed check is ignored, since the user may not be allowed to get Namespaces.
        for name in &self.options.namespaces {
            let namespaces = Collection::new("v1", "namespaces", "");
            if let Ok(None) = self.runtime.block_on(self.cache.get(&namespaces, name)) {
                coverage.errors.push(format!("the cluster has no namespace '{name}'"));
            }
        }
        matched.retain(|found| {
            let Some(cause) = self.exclusion(found) else { return true };
            let name = resources::qualified_name(&found.resource);
            coverage.resources.push(ResourceCoverage::excluded(name, cause));
            false
        });
        let scan_order = |found: &Arc<DiscoveredResource>| Workload::scan_order(&found.resource);
        let (mut workloads, others): (Vec<_>, Vec<_>) =
            matched.into_iter().partition(|found| scan_order(found).is_some());
        workloads.sort_by_key(scan_order);
        [workloads].into_iter().chain(others.into_iter().map(|found| vec![found])).collect()
    }

    /// Why the options exclude this resource, if they do.
    fn exclusion(&self, found: &DiscoveredResource) -> Option<&'static str> {
        if resources::qualified_name(&found.resource) == "secrets" && !self.options.secrets {
            Some("Secrets are read only on request")
        } else if !found.namespaced && !self.options.namespaces.is_empty() {
            Some("they are in no namespace")
        } else {
            None
        }
    }

    /// Fetches the owner that `reference` names. Any failure gives `None`, so that the owned object
    /// is reported on its own.
    fn fetch_owner(&self, reference: &OwnerReference, namespace: &str) -> Option<Item> {
        self.runtime.block_on(async {
            let kind = Named::Kind(reference.kind.clone());
            let found = self.cache.discovery.find(&reference.api_version, &kind).await.ok()??;
            if !found.namespaced || !is_path_segment(&reference.name) {
                return None;
            }
            let objects = DynamicApi::new(&self.cache.client, found.resource.clone(), namespace);
            let owner = objects.get_opt(&reference.name).await.ok()??;
            Item::parse(&serde_json::to_string(&owner).ok()?, &found.resource)
        })
    }
}

impl<'a> ScanState<'a> {
    fn scan_all(&mut self, groups: Vec<Vec<Arc<DiscoveredResource>>>) -> Result<(), Stopped> {
        let Scan { runtime, cache, options, .. } = *self.scan;
        let page = ListParams::default().limit(options.page_size.map_or(PAGE_SIZE, NonZero::get));
        let lister = Lister::new(&cache.client, &options.namespaces, page);
        let mut waiting = groups.into_iter().map(|group| {
            Vec::from_iter(group.iter().map(|found| Listing {
                pager: lister.start(runtime, &found.resource),
                evaluated: 0,
            }))
        });
        let mut started = VecDeque::from_iter(waiting.by_ref().take(MAX_CONCURRENT_CALLS));
        while let Some(mut group) = started.pop_front() {
            while let Some(namespace) = next_namespace(&mut group) {
                self.scan_namespace(&namespace, &mut group)?;
                self.lookup_cache.trim();
            }
            self.coverage.resources.extend(group.into_iter().map(Listing::into_coverage));
            started.extend(waiting.next());
        }
        Ok(())
    }

    fn scan_namespace(&mut self, namespace: &str, group: &mut [Listing]) -> Result<(), Stopped> {
        let mut owners = Owners::default();
        for index in 0..group.len() {
            while let Some(item) =
                group[index].pager.next_if(|item| item.metadata.namespace == namespace)
            {
                self.scan_object(&item, &mut group[index], &mut owners);
                self.done += 1;
                let known = self.done
                    + group.iter().map(|listing| listing.pager.known_remaining()).sum::<usize>();
                if !self.observer.progress(self.done, known) {
                    return Err(Stopped);
                }
            }
        }
        owners.groups().for_each(|audited| self.observer.object(&audited));
        Ok(())
    }

    fn scan_object(&mut self, item: &Item, listing: &mut Listing, owners: &mut Owners<'a>) {
        let scan = self.scan;
        let resource = &listing.pager.resource;
        if celgate_types::names::matches_any(
            &scan.options.exclude_namespaces,
            item.namespace(resource),
        ) {
            return;
        }
        let decision = match self.evaluate(item, resource) {
            Ok(decision) => decision,
            Err(source) => {
                let object = item.key().trim_start_matches('/').to_owned();
                return listing.pager.record_error(ListError::Evaluation { object, source });
            }
        };
        listing.evaluated += 1;
        self.count(&decision);
        let fetch =
            |reference: &OwnerReference| scan.fetch_owner(reference, &item.metadata.namespace);
        let results = decision.results();
        if owners.record(resource, item, &decision, &fetch) {
            self.coverage.under_controllers += usize::from(!results.is_empty());
        } else if !results.is_empty() {
            self.observer.object(&AuditedObject {
                subject: decision.subject(),
                results,
                owned: None,
            });
        }
    }

    fn evaluate(
        &mut self,
        item: &Item,
        resource: &ApiResource,
    ) -> Result<Decision<'a>, ReviewError> {
        let Scan { runtime, cache, outbound, engine, .. } = *self.scan;
        let deadline = Instant::now() + EVALUATION_TIMEOUT;
        let lookups = CachedLookups {
            lookups: Lookups { runtime, cache, outbound, deadline },
            cache: &self.lookup_cache,
            now: self.now,
            has_failed: false.into(),
        };
        let review = item.to_review(resource, &self.user_info);
        let decision = engine.review_partial(review.as_bytes(), &self.unknown_fields, &lookups);
        self.failed_lookups += usize::from(lookups.has_failed.into_inner());
        decision
    }

    fn count(&mut self, decision: &Decision<'a>) {
        self.coverage.count(decision);
        self.matched_policies.extend(decision.results().iter().map(|result| result.policy()));
    }

    fn finish(self) -> Coverage {
        let ScanState { scan, mut coverage, matched_policies, failed_lookups, .. } = self;
        coverage.resources.sort_by(|left, right| left.resource.cmp(&right.resource));
        let unmatched = scan.engine.policy_names().filter(|name| !matched_policies.contains(name));
        coverage.unmatched_policies =
            BTreeSet::from_iter(unmatched).into_iter().map(str::to_owned).collect();
        // A plugin that did not load here may load in the webhook. Its rules' errors therefore say
        // nothing about the objects, and the audit is incomplete.
        let unloaded = failed_plugins(scan.engine);
        coverage
            .errors
            .extend(unloaded.map(|plugin| format!("the Plugin '{}' did not load", plugin.name)));
        // The causes are left out, since a rule may build the name that it looks up from a Secret's
        // data.
        if failed_lookups > 0 {
            coverage.errors.push(format!(
                "a lookup failed for {failed_lookups} of the objects; their results say why"
            ));
        }
        coverage
    }
}

impl Listing {
    fn into_coverage(self) -> ResourceCoverage {
        let name = resources::qualified_name(&self.pager.resource);
        ResourceCoverage::listed(name, self.evaluated, self.pager.error.as_ref())
    }
}

/// The lowest namespace among the next items of all lists. If a list is not sorted, every object is
/// still evaluated, but fewer are grouped under their controllers.
fn next_namespace(group: &mut [Listing]) -> Option<String> {
    let firsts = group.iter_mut().filter_map(|listing| listing.pager.peek());
    firsts.min_by_key(|item| item.key()).map(|item| item.metadata.namespace.clone())
}
