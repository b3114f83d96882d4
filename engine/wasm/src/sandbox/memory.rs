//! The bound on a call's memory.

use wasmtime::{ResourceLimiter, Result};

use super::{MOST_CORE_INSTANCES, MOST_TABLE_ELEMENTS, MOST_TABLES, fault};

/// Ends a call that asks for too much. A mere refusal would let a guest carry on with half its work.
pub(super) struct MemoryLimit(pub(super) usize);

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > self.0 {
            let limit = match self.0 % (1 << 20) {
                0 => format!("{}Mi", self.0 >> 20),
                _ => format!("{} bytes", self.0),
            };
            return Err(fault(format!("it needs more memory than its limit of {limit}")));
        }
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > MOST_TABLE_ELEMENTS {
            return Err(fault(format!("it needs a table of over {MOST_TABLE_ELEMENTS} elements")));
        }
        Ok(true)
    }

    fn memories(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        MOST_TABLES as usize
    }

    fn instances(&self) -> usize {
        MOST_CORE_INSTANCES as usize
    }
}
