//! A guest's memory, as host functions read and write it.

use wasmtime::{Caller, Extern, Result};

use super::wapc::Host;
use crate::error::CallError;

pub(super) struct Memory<'a>(&'a mut [u8]);

/// The memory of the guest that is calling, and the state of its call.
pub(super) fn split<'a>(caller: &'a mut Caller<'_, Host>) -> Result<(Memory<'a>, &'a mut Host)> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let memory = memory.ok_or(CallError::NoMemory)?;
    let (bytes, host) = memory.data_and_store_mut(caller);
    Ok((Memory(bytes), host))
}

impl Memory<'_> {
    pub(super) fn read(&self, address: u32, length: usize) -> Result<&[u8]> {
        self.0
            .get(address as usize..)
            .and_then(|rest| rest.get(..length))
            .ok_or_else(invalid_address)
    }

    pub(super) fn area(&mut self, address: u32, length: usize) -> Result<&mut [u8]> {
        let rest = self.0.get_mut(address as usize..);
        rest.and_then(|rest| rest.get_mut(..length)).ok_or_else(invalid_address)
    }

    pub(super) fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.area(address, bytes.len()).map(|area| area.copy_from_slice(bytes))
    }
}

fn invalid_address() -> wasmtime::Error {
    CallError::InvalidAddress.into()
}
