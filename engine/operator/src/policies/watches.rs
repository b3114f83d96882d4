//! Watches the cluster's documents.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use celgate::internal::{Kind, Role};
use kube::Client;
use tokio::sync::Notify;

use super::documents::StoredDocument;
use super::kinds::{self, CELGATE_GROUP, CONSTRAINT_GROUP};
use crate::Settings;
use crate::client::watch_cache::{OnForbidden, WatchCache, WatchTarget};

type Cache = WatchCache<StoredDocument>;

/// One watch for each enabled kind, or for each kind and namespace.
pub(crate) struct DocumentWatches {
    fixed: Vec<Cache>,
    constraints: Mutex<Constraints>,
    client: Client,
    changed: Arc<Notify>,
}

/// Each ConstraintTemplate adds a kind.
#[derive(Default)]
struct Constraints {
    by_kind: BTreeMap<String, Cache>,
    /// Whether all were once listed. From then on, a new kind holds no other document up.
    were_listed: bool,
}

impl DocumentWatches {
    pub(crate) fn watch(client: &Client, settings: &Settings, changed: &Arc<Notify>) -> Self {
        let fixed =
            kinds::enabled(settings).filter(|kind| kind.name != Kind::ANY).flat_map(|kind| {
                let namespaces = namespaces_to_watch(kind, settings).into_iter();
                namespaces.map(|namespace| start(client, kind, kind.name, namespace, changed))
            });
        DocumentWatches {
            fixed: fixed.collect(),
            constraints: Mutex::default(),
            client: client.clone(),
            changed: changed.clone(),
        }
    }

    fn constraints(&self) -> MutexGuard<'_, Constraints> {
        self.constraints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a watch for the constraints of each new template, and stops those of the deleted ones.
    pub(crate) fn follow_templates(&self) {
        let (Some(fixed), Some(kind)) = (self.of_fixed_kinds(), kinds::find(CONSTRAINT_GROUP, ""))
        else {
            return;
        };
        let by_kind = &mut self.constraints().by_kind;
        let mut previous = std::mem::take(by_kind);
        for name in fixed.iter().filter_map(|it| it.document.constraint_kind()) {
            let new = || start(&self.client, kind, name, "", &self.changed);
            by_kind.insert(name.to_owned(), previous.remove(name).unwrap_or_else(new));
        }
    }

    pub(crate) fn are_current(&self) -> bool {
        let constraints = self.constraints();
        // A new kind gets the time that its first list takes.
        let started = constraints.by_kind.values().filter(|it| !it.contents.borrow().is_starting());
        self.fixed.iter().chain(started).all(|cache| cache.contents.borrow().current().is_some())
    }

    /// Every document, or `None` until each watch has listed once. A failed watch contributes the
    /// documents that it saw last. A stale one contributes no exception, which may have been withdrawn.
    pub(crate) fn all(&self) -> Option<Vec<StoredDocument>> {
        let fixed = self.of_fixed_kinds()?;
        let (mut constraints, mut listed) = (self.constraints(), Vec::new());
        for name in fixed.iter().filter_map(|it| it.document.constraint_kind()) {
            match constraints.by_kind.get(name).and_then(documents) {
                Some(documents) => listed.extend(documents),
                None if constraints.were_listed => {}
                None => return None,
            }
        }
        constraints.were_listed = true;
        Some([fixed, listed].concat())
    }

    fn of_fixed_kinds(&self) -> Option<Vec<StoredDocument>> {
        Some(self.fixed.iter().map(documents).collect::<Option<Vec<_>>>()?.concat())
    }
}

fn documents(cache: &Cache) -> Option<Vec<StoredDocument>> {
    let contents = cache.contents.borrow();
    let is_stale = contents.is_stale();
    let counts = |stored: &&StoredDocument| !(is_stale && stored.document.is(Role::Exception));
    Some(contents.objects.as_ref()?.values().filter(counts).cloned().collect())
}

fn start(
    client: &Client,
    kind: &Kind,
    name: &str,
    namespace: &str,
    changed: &Arc<Notify>,
) -> Cache {
    // celgate's own CRDs must be installed, but an installation that does not mutate may lack that
    // one. Another project's may come and go.
    let is_required = kind.group == CELGATE_GROUP && !kind.mutates();
    let optional_versions = if is_required { &[] } else { kind.versions };
    let on_forbidden = match kind.role() {
        Role::Exception => OnForbidden::Clear,
        Role::Policy | Role::Binding | Role::Plugin | Role::Lock | Role::Shared => {
            OnForbidden::ClearIfNamespaceDeleted
        }
    };
    let defaults = WatchTarget::new(kinds::resource_named(kind, name), namespace);
    let target = WatchTarget { optional_versions, on_forbidden, ..defaults };
    WatchCache::start(client, target, StoredDocument::new, changed.clone())
}

/// The namespaces in which to watch `kind`, where "" means all. Exceptions outside the exception
/// namespaces are watched too, so that their status can say that they are ignored.
fn namespaces_to_watch<'s>(kind: &Kind, settings: &'s Settings) -> Vec<&'s str> {
    if kind.namespaced && kinds::is_gatekeeper(kind.group) {
        return vec![&settings.gatekeeper_namespace];
    } else if !kind.namespaced || settings.watch_namespaces.is_empty() {
        return vec![""];
    }
    let for_exceptions =
        settings.exception_namespaces.iter().filter(|_| kind.role() == Role::Exception);
    let mut namespaces =
        Vec::from_iter(settings.watch_namespaces.iter().chain(for_exceptions).map(String::as_str));
    namespaces.sort_unstable();
    namespaces.dedup();
    namespaces
}
