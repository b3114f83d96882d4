//! waPC: the host starts an operation with only the lengths, and the guest fetches the rest.

use tracing::Level;
use wasmtime::{Caller, Instance, InstancePre, Linker, Module, Result, Store};

use super::capabilities;
use crate::error::{CallError, LoadError};
use crate::program::import_names;
use crate::sandbox::{Call, GuestMemory, State, check_answer_size, text};
use crate::wasi::preview1;

pub(super) const MODULE: &str = "wapc";
const ENTRY: &str = "__guest_call";
/// Whichever of these functions a module exports are run first, in this order.
const INITIALIZERS: [&str; 3] = ["_initialize", "_start", "wapc_init"];

pub(super) type Host = State<Exchange>;

/// How an operation ended, in either direction. An error here is part of the protocol, not a trap.
pub(super) enum Reply {
    Response(Vec<u8>),
    Error(String),
}

/// What passes between the two sides in one operation.
#[derive(Default)]
pub(super) struct Exchange {
    operation: &'static str,
    payload: Vec<u8>,
    guest_response: Vec<u8>,
    guest_error: Option<String>,
    host_response: Vec<u8>,
    host_error: Vec<u8>,
}

pub(super) struct Guest(InstancePre<Host>);

impl Guest {
    pub(super) fn link(module: &Module) -> Result<Guest, LoadError> {
        if module.get_export(ENTRY).is_none() {
            return Err(LoadError::MissingWapcEntry(ENTRY));
        }
        let mut linker = Linker::new(module.engine());
        define_guest_side(&mut linker)
            .and_then(|()| define_host_side(&mut linker))
            .and_then(|()| preview1::define(&mut linker, module))
            .and_then(|()| linker.instantiate_pre(module).map(Guest))
            .map_err(LoadError::WapcLink)
    }

    pub(super) fn imports(&self) -> Vec<String> {
        import_names(self.0.module(), '.')
    }

    /// Runs one operation on a fresh instance.
    pub(super) fn invoke(
        &self,
        call: Call<'_>,
        operation: &'static str,
        payload: String,
    ) -> Result<Reply, CallError> {
        let exchange = Exchange { operation, payload: payload.into_bytes(), ..Exchange::default() };
        call.run(exchange, |store| self.start(store).and_then(|instance| operate(store, instance)))
    }

    fn start(&self, store: &mut Store<Host>) -> Result<Instance> {
        let instance = self.0.instantiate(&mut *store)?;
        for name in INITIALIZERS {
            let Some(initializer) = instance.get_func(&mut *store, name) else { continue };
            preview1::allow_clean_exit(initializer.typed(&*store)?.call(&mut *store, ()))?;
        }
        Ok(instance)
    }
}

fn operate(store: &mut Store<Host>, instance: Instance) -> Result<Reply> {
    let Exchange { operation, payload, .. } = &store.data().data;
    let lengths = (u32::try_from(operation.len())?, u32::try_from(payload.len())?);
    let entry = instance.get_typed_func::<(u32, u32), u32>(&mut *store, ENTRY)?;
    let succeeded = entry.call(&mut *store, lengths)? == 1;
    let exchange = &mut store.data_mut().data;
    Ok(match exchange.guest_error.take() {
        Some(reason) => Reply::Error(reason),
        None if succeeded => Reply::Response(std::mem::take(&mut exchange.guest_response)),
        None => Reply::Error(format!("its {} failed without a reason", exchange.operation)),
    })
}

fn define_guest_side(linker: &mut Linker<Host>) -> Result<()> {
    let request = |mut caller: Caller<'_, Host>, operation: u32, payload: u32| {
        let (mut memory, host) = GuestMemory::of(&mut caller)?;
        memory.write(operation, host.data.operation.as_bytes())?;
        memory.write(payload, &host.data.payload)
    };
    let response = |mut caller: Caller<'_, Host>, address: u32, length: u32| -> Result<()> {
        let (memory, host) = GuestMemory::of(&mut caller)?;
        let answer = check_answer_size(memory.read(address, length as usize)?)?;
        host.data.guest_response = answer.to_vec();
        Ok(())
    };
    let error = |mut caller: Caller<'_, Host>, address: u32, length: u32| -> Result<()> {
        let (memory, host) = GuestMemory::of(&mut caller)?;
        host.data.guest_error = Some(text(memory.read(address, length as usize)?));
        Ok(())
    };
    let log = |mut caller: Caller<'_, Host>, address: u32, length: u32| -> Result<()> {
        let (memory, host) = GuestMemory::of(&mut caller)?;
        host.log(Level::INFO, &text(memory.read(address, length as usize)?));
        Ok(())
    };
    linker.func_wrap(MODULE, "__guest_request", request)?;
    linker.func_wrap(MODULE, "__guest_response", response)?;
    linker.func_wrap(MODULE, "__guest_error", error)?;
    linker.func_wrap(MODULE, "__console_log", log)?;
    Ok(())
}

fn define_host_side(linker: &mut Linker<Host>) -> Result<()> {
    // Four pairs of address and length.
    let call = |mut caller: Caller<'_, Host>, a, b, c, d, e, f, g, h| -> Result<u32> {
        let (memory, host) = GuestMemory::of(&mut caller)?;
        let [binding, namespace, operation, payload] = [(a, b), (c, d), (e, f), (g, h)]
            .map(|(address, length): (u32, u32)| memory.read(address, length as usize));
        let name = [binding?, namespace?, operation?].map(text).join("/");
        let reply = capabilities::answer(host, &name, payload?)?;
        let succeeded = matches!(reply, Reply::Response(_));
        (host.data.host_response, host.data.host_error) = match reply {
            Reply::Response(response) => (response, Vec::new()),
            Reply::Error(reason) => (Vec::new(), reason.into_bytes()),
        };
        Ok(succeeded.into())
    };
    linker.func_wrap(MODULE, "__host_call", call)?;
    define_fetch(linker, "__host_response", |exchange| &exchange.host_response)?;
    define_fetch(linker, "__host_error", |exchange| &exchange.host_error)
}

/// Defines `NAME_len`, and `NAME` to copy that many bytes to the guest.
fn define_fetch(
    linker: &mut Linker<Host>,
    name: &str,
    bytes: fn(&Exchange) -> &[u8],
) -> Result<()> {
    let length = move |caller: Caller<'_, Host>| -> Result<u32> {
        Ok(bytes(&caller.data().data).len().try_into()?)
    };
    linker.func_wrap(MODULE, &format!("{name}_len"), length)?;
    linker.func_wrap(MODULE, name, move |mut caller: Caller<'_, Host>, address: u32| {
        let (mut memory, host) = GuestMemory::of(&mut caller)?;
        memory.write(address, bytes(&host.data))
    })?;
    Ok(())
}
