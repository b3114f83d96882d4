//! Tracks what each lock entry wants of each object. Two entries that disagree can then detect the
//! conflict, rather than overwrite each other for ever.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use celgate::internal::lock::DesiredState;
use tokio::sync::Notify;

/// The claims on each object, by [`Location::key`](crate::locks::location::Location::key).
#[derive(Clone, Default)]
pub(super) struct Claims(Arc<Mutex<HashMap<String, Vec<Arc<Claim>>>>>);

/// What one entry wants of its target.
pub(super) struct Claim {
    pub(super) precedence: Precedence,
    pub(super) desired: Arc<DesiredState>,
    /// Whether the patch is computed from a Secret. Even its field names may then be secret.
    pub(super) reads_secret: bool,
    /// Notified when another claim on the same object is added or removed.
    pub(super) changed: Arc<Notify>,
}

/// Orders conflicting claims. The lowest wins, so the older lock does.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precedence {
    pub(super) lock_created: i64,
    /// The lock's `namespace/name`.
    pub(super) lock_name: String,
    pub(super) entry_index: usize,
}

/// Removes its claim when dropped.
pub(super) struct ClaimGuard {
    claims: Claims,
    object: String,
    pub(super) claim: Arc<Claim>,
}

impl Claims {
    pub(super) fn insert(&self, object: String, claim: Claim) -> ClaimGuard {
        let guard =
            ClaimGuard { claims: self.clone(), object: object.clone(), claim: Arc::new(claim) };
        let mut by_object = self.by_object();
        let others = by_object.entry(object).or_default();
        others.iter().for_each(|other| other.changed.notify_one());
        others.push(guard.claim.clone());
        guard
    }

    fn by_object(&self) -> MutexGuard<'_, HashMap<String, Vec<Arc<Claim>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClaimGuard {
    /// The other claims on the same object, with the winning one first.
    pub(super) fn others(&self) -> Vec<Arc<Claim>> {
        let mut others = self.claims.by_object().get(&self.object).cloned().unwrap_or_default();
        others.retain(|other| other.precedence != self.claim.precedence);
        others.sort_by(|left, right| left.precedence.cmp(&right.precedence));
        others
    }
}

impl Drop for ClaimGuard {
    fn drop(&mut self) {
        let mut by_object = self.claims.by_object();
        let Some(others) = by_object.get_mut(&self.object) else { return };
        others.retain(|other| !Arc::ptr_eq(other, &self.claim));
        others.iter().for_each(|other| other.changed.notify_one());
        if others.is_empty() {
            by_object.remove(&self.object);
        }
    }
}
