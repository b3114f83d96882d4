//! The bound on a call's memory.

use std::sync::Arc;
use std::time::Instant;

use wasmtime::{ResourceLimiter, Result};

use super::pool::{Permit, Pool};
use super::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::error::CallError;

/// What any call may use.
const SMALL_BYTES: usize = 4 << 20;
/// What a call may use with a part of [`MemoryPools::medium`]. It is the default limit of a plugin.
const MEDIUM_BYTES: usize = 64 << 20;

/// Bounds the memory of all calls together. A call takes from each pool once, and in this order, so
/// no two calls wait for each other.
#[derive(Clone)]
pub(super) struct MemoryPools {
    /// In bytes.
    medium: Arc<Pool>,
    /// In calls.
    large: Arc<Pool>,
}

impl MemoryPools {
    /// One check can then run a medium call on each core.
    pub(super) fn new(cores: usize) -> Self {
        let cores = cores.max(2);
        MemoryPools { medium: Pool::new(2 * cores * MEDIUM_BYTES), large: Pool::new(cores / 2) }
    }
}

/// Ends a call that asks for too much. A mere refusal would let a guest carry on with half its work.
pub(super) struct MemoryLimit {
    max_bytes: usize,
    /// The size of all the call's memories together.
    bytes: usize,
    pools: MemoryPools,
    holder: Arc<str>,
    deadline: Instant,
    medium: Option<Permit>,
    large: Option<Permit>,
}

impl MemoryLimit {
    pub(super) fn new(
        max_bytes: usize,
        pools: MemoryPools,
        holder: Arc<str>,
        deadline: Instant,
    ) -> Self {
        MemoryLimit { max_bytes, bytes: 0, pools, holder, deadline, medium: None, large: None }
    }

    fn acquire(&self, pool: &Arc<Pool>, amount: usize) -> Result<Permit, CallError> {
        pool.acquire(&self.holder, amount, self.deadline).ok_or(CallError::NoFreeSlot)
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, from: usize, to: usize, most: Option<usize>) -> Result<bool> {
        let desired = self.bytes.saturating_add(to - from);
        if desired > self.max_bytes {
            return Err(CallError::MemoryLimit(self.max_bytes).into());
        }
        if desired > SMALL_BYTES && self.medium.is_none() {
            self.medium = Some(self.acquire(&self.pools.medium, self.max_bytes.min(MEDIUM_BYTES))?);
        }
        if desired > MEDIUM_BYTES && self.large.is_none() {
            self.large = Some(self.acquire(&self.pools.large, 1)?);
        }
        // Growth past the module's own maximum is about to fail.
        if most.is_none_or(|most| to <= most) {
            self.bytes = desired;
        }
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            return Err(CallError::TableLimit.into());
        }
        Ok(true)
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The calls of `holder` that get `bytes` at once, until one would have to wait.
    fn grow_all(pools: &MemoryPools, holder: &str, bytes: usize) -> Vec<MemoryLimit> {
        let call = || {
            let mut limit = MemoryLimit::new(1 << 30, pools.clone(), holder.into(), Instant::now());
            limit.memory_growing(0, bytes, None).ok().map(|_| limit)
        };
        std::iter::from_fn(call).take(100).collect()
    }

    #[test]
    fn a_call_s_memories_share_its_limit() {
        let mut limit = MemoryLimit::new(3 << 20, MemoryPools::new(2), "a".into(), Instant::now());
        assert!(limit.memory_growing(0, 2 << 20, None).unwrap());
        assert!(limit.memory_growing(0, 1 << 20, None).unwrap());
        let error = limit.memory_growing(1 << 20, 2 << 20, None).unwrap_err();
        assert_eq!(error.to_string(), "it needs more memory than its limit of 3Mi");
    }

    #[test]
    fn calls_that_need_much_memory_share_a_bounded_amount() {
        let pools = MemoryPools::new(2);
        let held = ["a", "b", "c", "d"].map(|holder| grow_all(&pools, holder, MEDIUM_BYTES));
        assert_eq!(held.each_ref().map(Vec::len), [2, 1, 1, 0]);
        assert_eq!(grow_all(&pools, "d", SMALL_BYTES).len(), 100);
        drop(held);
        assert_eq!(grow_all(&pools, "d", MEDIUM_BYTES + 1).len(), 1);
    }
}
