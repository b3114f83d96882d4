//! A core module's memory, as the host reads and writes it.

use wasmtime::{Caller, Extern, Result};

use super::State;
use crate::error::CallError;

pub(crate) struct GuestMemory<'a>(pub(crate) &'a mut [u8]);

impl<'a> GuestMemory<'a> {
    /// The memory of the guest that is calling, and the state of its call.
    pub(crate) fn of<D>(
        caller: &'a mut Caller<'_, State<D>>,
    ) -> Result<(GuestMemory<'a>, &'a mut State<D>)> {
        let memory = caller.get_export("memory").and_then(Extern::into_memory);
        let (bytes, state) = memory.ok_or(CallError::NoMemory)?.data_and_store_mut(caller);
        Ok((GuestMemory(bytes), state))
    }

    pub(crate) fn read(&self, address: u32, length: usize) -> Result<&[u8]> {
        let rest = self.0.get(address as usize..);
        rest.and_then(|rest| rest.get(..length)).ok_or_else(invalid_address)
    }

    pub(crate) fn string(&self, address: u32, length: u32) -> Result<&str> {
        str::from_utf8(self.read(address, length as usize)?).map_err(|_| CallError::NotUtf8.into())
    }

    pub(crate) fn area(&mut self, address: u32, length: usize) -> Result<&mut [u8]> {
        let rest = self.0.get_mut(address as usize..);
        rest.and_then(|rest| rest.get_mut(..length)).ok_or_else(invalid_address)
    }

    pub(crate) fn write(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.area(address, bytes.len()).map(|area| area.copy_from_slice(bytes))
    }
}

fn invalid_address() -> wasmtime::Error {
    CallError::InvalidAddress.into()
}
