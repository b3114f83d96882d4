//! ResourceLocks, for the operator's controller and its engine of locks.

use std::sync::Arc;

use serde_json::Value;

use crate::apiserver::State;
use crate::engine::Engine;
pub use crate::formats::lock::{
    COLLECTORS, DesiredState, EntryError, Lock, LockEntry, Reference, Repair, TemplateError,
};
pub use crate::patch::PatchError;
use crate::policy::{BoundPolicy, PolicySet};

impl Lock {
    /// An engine that has only these locks.
    pub fn engine(locks: Vec<Lock>) -> Engine {
        let policies = locks.into_iter().map(|lock| BoundPolicy::new(Arc::new(lock.into_policy())));
        Engine::of(PolicySet::new(policies.collect(), State::default()))
    }
}

// Released names and signatures, for the programs that were written against them.

pub use crate::formats::lock::{DesiredState as Demand, LockEntry as Hold};

impl Lock {
    /// [`Lock::entries`].
    pub fn holds(&self) -> &[LockEntry] {
        self.entries()
    }

    /// [`Lock::with_entries`].
    pub fn with_holds(&self, entries: Vec<LockEntry>) -> Lock {
        self.with_entries(entries)
    }
}

impl LockEntry {
    /// [`LockEntry::desired_state`], with the error as text.
    pub fn demand(&self, sources: &[&Value]) -> Result<Arc<DesiredState>, String> {
        self.desired_state(sources).map_err(|error| error.to_string())
    }

    /// [`LockEntry::with_computed_patch`], with the error as text.
    pub fn with_patch(&self, patch: Value) -> Result<LockEntry, String> {
        self.with_computed_patch(patch).map_err(|error| error.to_string())
    }
}

impl DesiredState {
    /// [`DesiredState::repair_patches`], with the error as text.
    pub fn repairs(&self, object: &Value) -> Result<Vec<Repair>, String> {
        self.repair_patches(object).map_err(|error| error.to_string())
    }
}
