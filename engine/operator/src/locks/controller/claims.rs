//! Which locks demand what of each object, so that two that disagree do not take turns writing it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use celgate::lock::Demand;
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub(super) struct Claims(Arc<Mutex<HashMap<String, Vec<Arc<Claim>>>>>);

pub(super) struct Claim {
    /// When the lock was made, its title, and the place within it. The least prevails.
    pub(super) rank: (i64, String, usize),
    pub(super) demand: Arc<Demand>,
    /// Whether even the names of its fields may come from a Secret.
    pub(super) is_secret: bool,
    /// Told when the object's other claims change.
    pub(super) changed: Arc<Notify>,
}

/// Withdraws its claim when dropped.
pub(super) struct Stake {
    claims: Claims,
    object: String,
    pub(super) claim: Arc<Claim>,
}

impl Claims {
    pub(super) fn stake(&self, object: String, claim: Claim) -> Stake {
        let stake = Stake { claims: self.clone(), object: object.clone(), claim: Arc::new(claim) };
        let mut all = self.all();
        let others = all.entry(object).or_default();
        others.iter().for_each(|other| other.changed.notify_one());
        others.push(stake.claim.clone());
        stake
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Vec<Arc<Claim>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stake {
    /// The other claims to its object, the strongest first.
    pub(super) fn rivals(&self) -> Vec<Arc<Claim>> {
        let mut rivals = self.claims.all().get(&self.object).cloned().unwrap_or_default();
        rivals.retain(|other| other.rank != self.claim.rank);
        rivals.sort_by(|left, right| left.rank.cmp(&right.rank));
        rivals
    }
}

impl Drop for Stake {
    fn drop(&mut self) {
        let mut all = self.claims.all();
        let Some(others) = all.get_mut(&self.object) else { return };
        others.retain(|other| !Arc::ptr_eq(other, &self.claim));
        others.iter().for_each(|other| other.changed.notify_one());
        if others.is_empty() {
            all.remove(&self.object);
        }
    }
}
