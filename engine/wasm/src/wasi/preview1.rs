//! WASI 0.1, for core modules.

use wasmtime::{Caller, Linker, Module, Result, Val};

use super::{MAX_RANDOM_BYTES, fill_with_random, monotonic_time};
use crate::error::CallError;
use crate::sandbox::{GuestMemory, MAX_TEXT_BYTES, State, Stream};

pub(crate) const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;
const INVALID: u32 = 28;

const STDOUT: u32 = 1;
const STDERR: u32 = 2;
const REAL_TIME: u32 = 0;
const MONOTONIC: u32 = 1;

const MAX_ELEMENTS: u32 = 1024;
const SUBSCRIPTION_BYTES: usize = 48;
const EVENT_BYTES: usize = 32;

pub(crate) fn define<D: 'static>(linker: &mut Linker<State<D>>, module: &Module) -> Result<()> {
    linker.allow_shadowing(true);
    // Functions that are not defined below fail with EBADF, since nearly all take a descriptor.
    // That error also tells a language's runtime that it has no preopened folder.
    for import in module.imports().filter(|import| import.module() == MODULE) {
        let Some(signature) = import.ty().func().cloned() else { continue };
        if matches!(&Vec::from_iter(signature.results())[..], [result] if result.is_i32()) {
            linker.func_new(MODULE, import.name(), signature, |_, _, results| {
                results.fill(Val::I32(BAD_DESCRIPTOR.cast_signed()));
                Ok(())
            })?;
        }
    }
    for list in ["args", "environ"] {
        linker.func_wrap(MODULE, &format!("{list}_sizes_get"), empty_list)?;
        linker.func_wrap(MODULE, &format!("{list}_get"), |_: u32, _: u32| SUCCESS)?;
    }
    linker.func_wrap(MODULE, "clock_res_get", resolution)?;
    linker.func_wrap(MODULE, "clock_time_get", time)?;
    linker.func_wrap(MODULE, "fd_write", write)?;
    linker.func_wrap(MODULE, "poll_oneoff", poll)?;
    linker.func_wrap(MODULE, "proc_exit", exit)?;
    linker.func_wrap(MODULE, "random_get", random)?;
    linker.func_wrap(MODULE, "sched_yield", || SUCCESS)?;
    Ok(())
}

/// Lets a `main` that registers its operations end in `proc_exit(0)`.
pub(crate) fn allow_clean_exit(ended: Result<()>) -> Result<()> {
    ended.or_else(|error| match error.downcast_ref() {
        Some(CallError::Exited(0)) => Ok(()),
        _ => Err(error),
    })
}

fn empty_list<D>(mut caller: Caller<'_, State<D>>, count: u32, size: u32) -> Result<u32> {
    let (mut memory, _) = GuestMemory::of(&mut caller)?;
    memory.write(count, &[0; 4])?;
    memory.write(size, &[0; 4]).map(|()| SUCCESS)
}

fn resolution<D>(mut caller: Caller<'_, State<D>>, clock: u32, result: u32) -> Result<u32> {
    if !matches!(clock, REAL_TIME | MONOTONIC) {
        return Ok(INVALID);
    }
    GuestMemory::of(&mut caller)?.0.write(result, &1u64.to_le_bytes()).map(|()| SUCCESS)
}

fn time<D>(
    mut caller: Caller<'_, State<D>>,
    clock: u32,
    _precision: u64,
    result: u32,
) -> Result<u32> {
    let (mut memory, state) = GuestMemory::of(&mut caller)?;
    let nanoseconds = match clock {
        REAL_TIME => state.now_in_nanoseconds(),
        MONOTONIC => monotonic_time(),
        _ => return Ok(INVALID),
    };
    memory.write(result, &nanoseconds.to_le_bytes()).map(|()| SUCCESS)
}

fn random<D>(mut caller: Caller<'_, State<D>>, address: u32, length: u32) -> Result<u32> {
    if length as usize > MAX_RANDOM_BYTES {
        return Ok(INVALID);
    }
    let (mut memory, _) = GuestMemory::of(&mut caller)?;
    fill_with_random(memory.area(address, length as usize)?).map(|()| SUCCESS)
}

fn exit(code: u32) -> Result<()> {
    Err(CallError::Exited(code).into())
}

/// A guest that sleeps spins on its own time, under its deadline.
fn poll<D>(
    mut caller: Caller<'_, State<D>>,
    waits: u32,
    events: u32,
    count: u32,
    ended: u32,
) -> Result<u32> {
    if !(1..=MAX_ELEMENTS).contains(&count) {
        return Ok(INVALID);
    }
    let (mut memory, _) = GuestMemory::of(&mut caller)?;
    let (waits, _) = memory.read(waits, count as usize * SUBSCRIPTION_BYTES)?.as_chunks();
    let outcomes = Vec::from_iter(waits.iter().flat_map(event_for));
    memory.write(events, &outcomes)?;
    memory.write(ended, &count.to_le_bytes()).map(|()| SUCCESS)
}

/// The event that ends a subscription. Both start with the guest's own tag. Type 0 waits on a
/// clock, and any other type on a descriptor.
fn event_for(wait: &[u8; SUBSCRIPTION_BYTES]) -> [u8; EVENT_BYTES] {
    let mut event = [0; EVENT_BYTES];
    event[..8].copy_from_slice(&wait[..8]);
    event[8] = if wait[8] == 0 { SUCCESS } else { BAD_DESCRIPTOR } as u8;
    event[10] = wait[8];
    event
}

fn write<D>(
    mut caller: Caller<'_, State<D>>,
    descriptor: u32,
    pieces: u32,
    count: u32,
    written: u32,
) -> Result<u32> {
    let stream = match descriptor {
        STDOUT => Stream::Stdout,
        STDERR => Stream::Stderr,
        _ => return Ok(BAD_DESCRIPTOR),
    };
    let (mut memory, state) = GuestMemory::of(&mut caller)?;
    let (words, _) = memory.read(pieces, count.min(MAX_ELEMENTS) as usize * 8)?.as_chunks();
    let mut bytes = Vec::new();
    for piece in words.as_chunks::<2>().0 {
        let [address, length] = piece.map(u32::from_le_bytes);
        bytes.extend(memory.read(address, (length as usize).min(MAX_TEXT_BYTES - bytes.len()))?);
    }
    state.print(stream, &bytes);
    memory.write(written, &u32::try_from(bytes.len())?.to_le_bytes()).map(|()| SUCCESS)
}
