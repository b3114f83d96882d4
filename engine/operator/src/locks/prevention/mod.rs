//! The webhook's side of locks. Every replica watches the locks, and builds an engine from the
//! entries that may deny requests.
//!
//! Locks have an engine of their own because tenants write them, and a slow lock must not delay the
//! policies.
//!
//! If the controller is installed, which its Secret shows, an entry counts only with a valid proof.
//! In either case the engine checks, at each denial, that the lock's account may still write the
//! target.

mod registration_sync;
mod validation;
mod webhooks;

use std::collections::HashMap;
use std::sync::Arc;

use celgate::Engine;
use celgate::internal::lock::{Lock, LockEntry};
use kube::Client;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;

pub(crate) use self::registration_sync::RegistrationSync;
pub(crate) use self::validation::{LockError, validate};
pub(crate) use self::webhooks::{LOCKS_PATH, LockWebhook, LockWebhooks};
use super::proof::ProofKey;
use super::stored::{CompiledLock, StoredLock, has_sources};
use crate::Settings;
use crate::client::watch_cache::{OnForbidden, WatchCache, WatchTarget};
use crate::conditions::{Problem, Reason};

/// A handle on the current [`LockSet`], which a background task keeps up to date.
#[derive(Clone)]
pub(crate) struct LockWatcher {
    /// `None` until the locks have been listed once.
    current: watch::Receiver<Option<Arc<LockSet>>>,
    watches: Arc<[WatchCache<Arc<StoredLock>>]>,
}

/// Every lock at one moment, and the engine that enforces them.
pub(crate) struct LockSet {
    pub(crate) engine: Engine,
    locks: Vec<LoadedLock>,
}

struct LoadedLock {
    stored: Arc<StoredLock>,
    compiled: Result<CompiledLock, Problem>,
    /// For each entry of the lock, in order: the entry as the engine enforces it, or why it is not
    /// enforced.
    entries: Vec<Result<LockEntry, Problem>>,
}

/// What the controller's Secret says about the controller.
enum ControllerState {
    NotInstalled,
    /// The Secret exists, but the controller has not written a key yet.
    NoKey,
    Key(ProofKey),
}

impl LockWatcher {
    pub(crate) fn start(client: &Client, namespace: &str, settings: &Settings) -> LockWatcher {
        let changed = Arc::new(Notify::new());
        let watch = |scope| {
            let convert = |object| Arc::new(StoredLock::new(object));
            let on_forbidden = OnForbidden::ClearIfNamespaceDeleted;
            let target = WatchTarget { on_forbidden, ..WatchTarget::new(super::resource(), scope) };
            WatchCache::start(client, target, convert, changed.clone())
        };
        let watches =
            Arc::from_iter(super::scopes(&settings.watch_namespaces).into_iter().map(watch));
        let locks: Arc<[_]> = watches.clone();
        let name = super::controller_name(&settings.name);
        let secret = ProofKey::watch(client, namespace, &name, changed.clone());
        let (sender, current) = watch::channel(None);
        tokio::spawn(async move {
            loop {
                changed.notified().await;
                let Some(controller) = ControllerState::read(&secret) else { continue };
                let Some(stored) = active_locks(&locks) else { continue };
                let previous: Option<Arc<LockSet>> = sender.borrow().clone();
                let build = move || LockSet::new(stored, &controller, previous.as_deref());
                match spawn_blocking(build).await {
                    Ok(built) => drop(sender.send_replace(Some(Arc::new(built)))),
                    Err(_) => tracing::error!("celgate failed while loading locks, which is a bug"),
                }
            }
        });
        LockWatcher { current, watches }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.watches.iter().all(|cache| cache.contents.borrow().current().is_some())
    }

    /// Waits until the locks have been listed. `None` if the background task ended before that.
    pub(crate) async fn loaded(&self) -> Option<Arc<LockSet>> {
        self.current.clone().wait_for(Option::is_some).await.ok()?.clone()
    }
}

impl ControllerState {
    /// `None` until the Secret's watch has listed once.
    fn read(secret: &WatchCache<Option<ProofKey>>) -> Option<Self> {
        Some(match secret.contents.borrow().objects.as_ref()?.values().next() {
            None => ControllerState::NotInstalled,
            Some(None) => ControllerState::NoKey,
            Some(Some(key)) => ControllerState::Key(key.clone()),
        })
    }
}

/// The locks that are not being deleted. `None` until every watch has listed once.
fn active_locks(caches: &[WatchCache<Arc<StoredLock>>]) -> Option<Vec<Arc<StoredLock>>> {
    let mut locks = Vec::new();
    for cache in caches {
        let contents = cache.contents.borrow();
        locks.extend(contents.objects.as_ref()?.values().filter(|lock| !lock.is_deleted).cloned());
    }
    Some(locks)
}

impl LockSet {
    /// Compiles only the locks whose generation is not in `previous`.
    fn new(
        stored: Vec<Arc<StoredLock>>,
        controller: &ControllerState,
        previous: Option<&LockSet>,
    ) -> Self {
        let previous = previous.into_iter().flat_map(|previous| &previous.locks);
        let previous: HashMap<_, _> = previous
            .map(|lock| ((lock.stored.uid.clone(), lock.stored.generation), lock))
            .collect();
        let load = |stored: Arc<StoredLock>| {
            let unchanged = previous.get(&(stored.uid.clone(), stored.generation));
            let compiled = unchanged.map_or_else(|| stored.compile(), |lock| lock.compiled.clone());
            let entries = compiled.iter().flat_map(|compiled| compiled.lock.entries());
            let entries = entries.map(|entry| verify_entry(&stored, entry, controller)).collect();
            LoadedLock { stored, compiled, entries }
        };
        let locks = Vec::from_iter(stored.into_iter().map(load));
        let enforced = locks.iter().filter_map(|LoadedLock { compiled, entries, .. }| {
            Some(
                compiled
                    .as_ref()
                    .ok()?
                    .lock
                    .with_entries(entries.iter().flatten().cloned().collect()),
            )
        });
        LockSet { engine: Lock::engine(enforced.collect()), locks }
    }
}

/// Checks the proof of `entry`, and returns the entry to enforce. A patch with sources gets its
/// computed value from the proof.
fn verify_entry(
    stored: &StoredLock,
    entry: &LockEntry,
    controller: &ControllerState,
) -> Result<LockEntry, Problem> {
    let content = match controller {
        ControllerState::NotInstalled if has_sources(entry) => {
            let message = "only `celgate locks` can read its sources, and that is not installed";
            return Err(Problem::new(Reason::NeedsController, message));
        }
        ControllerState::NotInstalled => return Ok(entry.clone()),
        ControllerState::NoKey => None,
        ControllerState::Key(key) => {
            let proof = stored.entry_status(entry)["proof"].as_str();
            proof.and_then(|proof| key.open(&stored.proof_subject(entry), proof))
        }
    };
    let content = content.ok_or_else(|| {
        Problem::new(
            Reason::NotProven,
            "`celgate locks` has not put it in force; see the Ready condition",
        )
    })?;
    if !has_sources(entry) {
        return Ok(entry.clone());
    }
    // The controller seals an empty proof for a patch that is too large to carry.
    (serde_json::from_slice(&content).ok())
        .and_then(|patch| entry.with_computed_patch(patch).ok())
        .ok_or_else(|| Problem::new(Reason::TooLarge, "a patch over 128 KiB can only be repaired"))
}
