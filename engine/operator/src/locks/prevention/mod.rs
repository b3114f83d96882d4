//! The webhook's part: an engine of the locks that may prevent, kept up to date on every replica.
//!
//! Where a controller is installed, which its Secret shows, a resource or patch counts only with
//! its proof. With or without one, the engine asks at each denial whether the account may write.

mod registration_sync;
mod validation;
mod webhooks;

use std::collections::HashMap;
use std::sync::Arc;

use celgate::Engine;
use celgate::lock::{Hold, Lock};
use kube::Client;
use tokio::sync::{Notify, watch};
use tokio::task::spawn_blocking;

pub(crate) use self::registration_sync::Overseer;
pub(crate) use self::validation::{is_lock, vet};
pub(crate) use self::webhooks::{Entry, LOCKS_PATH, LockEntries};
use super::proof::Key;
use super::stored::{Compiled, StoredLock, is_computed};
use crate::Settings;
use crate::client::watch_cache::{IfForbidden, Mirror, Target};
use crate::policies::compiler::Problem;

#[derive(Clone)]
pub(crate) struct Guard(watch::Receiver<Option<Arc<InForce>>>);

pub(crate) struct InForce {
    pub(crate) engine: Engine,
    locks: Vec<Standing>,
}

struct Standing {
    stored: Arc<StoredLock>,
    compiled: Compiled,
    /// For each of its resources and patches, what the engine has of it or why it has nothing.
    holds: Vec<Result<Hold, Problem>>,
}

/// Whether a controller is installed, and its key once it has made one.
type Controller = Option<Option<Key>>;

impl Guard {
    pub(crate) fn start(client: &Client, namespace: &str, settings: &Settings) -> Guard {
        let changed = Arc::new(Notify::new());
        let watch = |scope| {
            let convert = |object| Arc::new(StoredLock::new(object));
            let if_forbidden = IfForbidden::EmptyWithNamespace;
            let target = Target { if_forbidden, ..Target::new(super::resource(), scope) };
            Mirror::start(client, target, convert, changed.clone())
        };
        let locks =
            Vec::from_iter(super::scopes(&settings.watch_namespaces).into_iter().map(watch));
        let name = super::controller_name(&settings.name);
        let secret = Key::watch(client, namespace, &name, changed.clone());
        let (in_force, receiver) = watch::channel(None);
        tokio::spawn(async move {
            loop {
                changed.notified().await;
                let Some((stored, controller)) = listed(&locks, &secret) else { continue };
                let earlier: Option<Arc<InForce>> = in_force.borrow().clone();
                let build = move || InForce::new(stored, &controller, earlier.as_deref());
                match spawn_blocking(build).await {
                    Ok(built) => drop(in_force.send_replace(Some(Arc::new(built)))),
                    Err(_) => tracing::error!("celgate failed while loading locks, which is a bug"),
                }
            }
        });
        Guard(receiver)
    }

    /// Waits until the locks have been listed.
    pub(crate) async fn in_force(&self) -> Result<Arc<InForce>, String> {
        let loaded = self.0.clone().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        loaded.ok_or_else(|| "the locks have not loaded".to_owned())
    }
}

/// `None` until all have been listed.
fn listed(
    locks: &[Mirror<Arc<StoredLock>>],
    secret: &Mirror<Option<Key>>,
) -> Option<(Vec<Arc<StoredLock>>, Controller)> {
    let controller = secret.contents.borrow().objects.as_ref()?.values().next().cloned();
    let mut all = Vec::new();
    for mirror in locks {
        let contents = mirror.contents.borrow();
        all.extend(contents.objects.as_ref()?.values().filter(|it| !it.is_deleted).cloned());
    }
    Some((all, controller))
}

impl InForce {
    fn new(all: Vec<Arc<StoredLock>>, controller: &Controller, earlier: Option<&InForce>) -> Self {
        let earlier = earlier.into_iter().flat_map(|earlier| &earlier.locks);
        let earlier: HashMap<_, _> =
            earlier.map(|it| ((it.stored.uid.clone(), it.stored.generation), it)).collect();
        let standing = |stored: Arc<StoredLock>| {
            let unchanged = earlier.get(&(stored.uid.clone(), stored.generation));
            let compiled = unchanged.map_or_else(|| stored.compile(), |it| it.compiled.clone());
            let holds = compiled.iter().flat_map(|(lock, _)| lock.holds());
            let holds = holds.map(|hold| admit(&stored, hold, controller)).collect();
            Standing { stored, compiled, holds }
        };
        let locks = Vec::from_iter(all.into_iter().map(standing));
        let admitted = locks.iter().filter_map(|Standing { compiled, holds, .. }| {
            Some(compiled.as_ref().ok()?.0.with_holds(holds.iter().flatten().cloned().collect()))
        });
        InForce { engine: Lock::engine(admitted.collect()), locks }
    }
}

fn admit(stored: &StoredLock, hold: &Hold, controller: &Controller) -> Result<Hold, Problem> {
    let problem = |reason, message: &str| Problem { reason, message: message.to_owned() };
    let Some(key) = controller else {
        let message = "only `celgate locks` can read its sources, and that is not installed";
        return if is_computed(hold) {
            Err(problem("NeedsController", message))
        } else {
            Ok(hold.clone())
        };
    };
    let proof = key.as_ref().zip(stored.entry(hold)["proof"].as_str());
    let content = proof.and_then(|(key, proof)| key.open(&stored.subject(hold), proof));
    let content = content.ok_or_else(|| {
        problem("NotProven", "`celgate locks` has not put it in force; see the Ready condition")
    })?;
    match is_computed(hold) {
        false => Ok(hold.clone()),
        true => (serde_json::from_slice(&content).ok())
            .and_then(|patch| hold.with_patch(patch).ok())
            .ok_or_else(|| problem("TooLarge", "a patch over 128 KiB can only be repaired")),
    }
}
