//! ResourceLocks, for the operator's controller and its engine of locks.

use std::sync::Arc;

use crate::apiserver::State;
use crate::engine::Engine;
pub use crate::formats::lock::{COLLECTORS, Demand, Hold, Lock, Reference, Repair};
use crate::policy::{BoundPolicy, PolicySet};

impl Lock {
    /// An engine that has only these locks.
    pub fn engine(locks: Vec<Lock>) -> Engine {
        let policies = locks.into_iter().map(|lock| BoundPolicy::new(Arc::new(lock.into_policy())));
        Engine::of(PolicySet::new(policies.collect(), State::default()))
    }
}
