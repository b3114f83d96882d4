//! waPC: the host starts an operation with only the lengths, and the guest fetches the rest.

use std::collections::BTreeSet;

use tracing::Level;
use wasmtime::{Caller, Instance, InstancePre, Linker, Module, Result, Store};

use super::memory::split;
use super::{capabilities, wasi};
use crate::sandbox::{Call, State, bounded, clipped, fault};

pub(super) const MODULE: &str = "wapc";
const ENTRY: &str = "__guest_call";
/// Each that a module has is run, in this order.
const INITIALIZERS: [&str; 3] = ["_initialize", "_start", "wapc_init"];
/// More than a log line or an error can show.
pub(super) const MOST_TEXT_BYTES: usize = 8 << 10;

pub(super) type Host = State<Exchange>;
/// The other side's answer, or its error.
pub(super) type Reply = Result<Vec<u8>, String>;

/// What passes between the two sides in one operation.
#[derive(Default)]
pub(super) struct Exchange {
    operation: &'static str,
    payload: Vec<u8>,
    guest_response: Vec<u8>,
    guest_error: Option<String>,
    host_response: Vec<u8>,
    host_error: Vec<u8>,
    pub(super) streams: wasi::Streams,
}

pub(super) struct Guest(InstancePre<Host>);

impl Guest {
    pub(super) fn link(module: &Module) -> Result<Guest, String> {
        if module.get_export(ENTRY).is_none() {
            return Err(format!("it imports waPC, but does not export {ENTRY}"));
        }
        let mut linker = Linker::new(module.engine());
        define_guest_side(&mut linker)
            .and_then(|()| define_host_side(&mut linker))
            .and_then(|()| wasi::define(&mut linker, module))
            .and_then(|()| linker.instantiate_pre(module).map(Guest))
            .map_err(|error| clipped(&format!("it needs more than waPC and WASI 0.1: {error:#}")))
    }

    pub(super) fn imports(&self) -> Vec<String> {
        let imports = self.0.module().imports();
        let names = imports.map(|import| format!("{}.{}", import.module(), import.name()));
        BTreeSet::from_iter(names).into_iter().collect()
    }

    /// Runs one operation on a fresh instance.
    pub(super) fn invoke(
        &self,
        call: Call<'_>,
        operation: &'static str,
        payload: String,
    ) -> Result<Reply, String> {
        let exchange = Exchange { operation, payload: payload.into_bytes(), ..Exchange::default() };
        let mut last_words = String::new();
        let reply = call.run(exchange, |store| {
            let reply = self.start(store).and_then(|instance| operate(store, instance));
            last_words = wasi::finish(store.data_mut());
            reply
        });
        // A panic's message is only on stderr.
        reply.map_err(|reason| match last_words.trim() {
            "" => reason,
            words => clipped(&format!("{reason}; its stderr: {words}")),
        })
    }

    fn start(&self, store: &mut Store<Host>) -> Result<Instance> {
        let instance = self.0.instantiate(&mut *store)?;
        for name in INITIALIZERS {
            let Some(initializer) = instance.get_func(&mut *store, name) else { continue };
            let ended = initializer.typed::<(), ()>(&*store)?.call(&mut *store, ());
            // A `main` that registers its operations and returns ends in `proc_exit(0)`.
            if !std::mem::take(&mut store.data_mut().data.streams.exited_well) {
                ended?;
            }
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
        Some(reason) => Err(reason),
        None if succeeded => Ok(std::mem::take(&mut exchange.guest_response)),
        None => Err(format!("its {} failed without a reason", exchange.operation)),
    })
}

fn define_guest_side(linker: &mut Linker<Host>) -> Result<()> {
    let request = |mut caller: Caller<'_, Host>, operation: u32, payload: u32| {
        let (mut memory, host) = split(&mut caller)?;
        memory.write(operation, host.data.operation.as_bytes())?;
        memory.write(payload, &host.data.payload)
    };
    let response = |mut caller: Caller<'_, Host>, address: u32, length: u32| -> Result<()> {
        let (memory, host) = split(&mut caller)?;
        let answer = bounded(memory.read(address, length as usize)?).map_err(fault)?;
        host.data.guest_response = answer.to_vec();
        Ok(())
    };
    let error = |mut caller: Caller<'_, Host>, address: u32, length: u32| -> Result<()> {
        let (memory, host) = split(&mut caller)?;
        host.data.guest_error = Some(clipped(&text(memory.read(address, length as usize)?)));
        Ok(())
    };
    let log = |mut caller: Caller<'_, Host>, address: u32, length: u32| -> Result<()> {
        let (memory, host) = split(&mut caller)?;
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
        let (memory, host) = split(&mut caller)?;
        let [binding, namespace, operation, payload] = [(a, b), (c, d), (e, f), (g, h)]
            .map(|(address, length): (u32, u32)| memory.read(address, length as usize));
        let name = [binding?, namespace?, operation?].map(text).join("/");
        let reply = capabilities::answer(host, &name, payload?)?;
        let succeeded = reply.is_ok();
        (host.data.host_response, host.data.host_error) = match reply {
            Ok(response) => (response, Vec::new()),
            Err(reason) => (Vec::new(), reason.into_bytes()),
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
        let (mut memory, host) = split(&mut caller)?;
        memory.write(address, bytes(&host.data))
    })?;
    Ok(())
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.get(..MOST_TEXT_BYTES).unwrap_or(bytes)).into_owned()
}
