//! The bound on a call's memory.

use wasmtime::{ResourceLimiter, Result};

use super::{MAX_CORE_INSTANCES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::error::CallError;

/// Ends a call that asks for too much. A mere refusal would let a guest carry on with half its work.
pub(super) struct MemoryLimit(pub(super) usize);

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > self.0 {
            return Err(CallError::MemoryLimit(self.0).into());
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
        1
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }
}
