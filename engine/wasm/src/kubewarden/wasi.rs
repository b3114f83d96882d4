//! As much of WASI preview 1 as a language's runtime needs to start. It grants nothing: there are
//! clocks and random bytes, stdout and stderr go to the log, and no other descriptor exists.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use tracing::Level;
use wasmtime::{Caller, Linker, Module, Result, Val};

use super::memory::split;
use super::wapc::{Host, MAX_TEXT_BYTES, text};
use crate::error::CallError;

const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;
const INVALID: u32 = 28;

const STDOUT: u32 = 1;
const STDERR: u32 = 2;
const REAL_TIME: u32 = 0;
const MONOTONIC: u32 = 1;

// The deadline cannot interrupt a host function, so each does a bounded amount of work.
const MAX_ELEMENTS: u32 = 1024;
const MAX_RANDOM_BYTES: u32 = 1 << 20;

const SUBSCRIPTION_BYTES: usize = 48;
const EVENT_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct Streams {
    /// The current line of stdout, then that of stderr.
    unfinished_lines: [Vec<u8>; 2],
    /// The start of stderr.
    errors: Vec<u8>,
    /// Whether the trap that has just ended the guest's code was `proc_exit(0)`.
    pub(super) exited_with_zero: bool,
}

pub(super) fn define(linker: &mut Linker<Host>, module: &Module) -> Result<()> {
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

/// Logs any unfinished lines, and returns the start of stderr.
pub(super) fn finish(host: &mut Host) -> String {
    for descriptor in [STDOUT, STDERR] {
        print(host, descriptor, b"\n");
    }
    Vec::from_iter(text(&host.data.streams.errors).split_whitespace()).join(" ")
}

fn empty_list(mut caller: Caller<'_, Host>, count: u32, size: u32) -> Result<u32> {
    let (mut memory, _) = split(&mut caller)?;
    memory.write(count, &[0; 4])?;
    memory.write(size, &[0; 4]).map(|()| SUCCESS)
}

fn resolution(mut caller: Caller<'_, Host>, clock: u32, result: u32) -> Result<u32> {
    if !matches!(clock, REAL_TIME | MONOTONIC) {
        return Ok(INVALID);
    }
    split(&mut caller)?.0.write(result, &1u64.to_le_bytes()).map(|()| SUCCESS)
}

fn time(mut caller: Caller<'_, Host>, clock: u32, _precision: u64, result: u32) -> Result<u32> {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let nanoseconds = match clock {
        REAL_TIME => SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos(),
        // Go's runtime takes 0 for a broken clock.
        MONOTONIC => START.elapsed().as_nanos() + 1,
        _ => return Ok(INVALID),
    };
    split(&mut caller)?
        .0
        .write(result, &u64::try_from(nanoseconds)?.to_le_bytes())
        .map(|()| SUCCESS)
}

fn random(mut caller: Caller<'_, Host>, address: u32, length: u32) -> Result<u32> {
    if length > MAX_RANDOM_BYTES {
        return Ok(INVALID);
    }
    let (mut memory, _) = split(&mut caller)?;
    #[expect(
        deprecated,
        reason = "the deprecation is about ring's key exchange, not its random bytes"
    )]
    let source = rustls::crypto::ring::default_provider().secure_random;
    let filled = source.fill(memory.area(address, length as usize)?);
    filled.map(|()| SUCCESS).map_err(|_| CallError::NoRandomBytes.into())
}

fn exit(mut caller: Caller<'_, Host>, code: u32) -> Result<()> {
    caller.data_mut().data.streams.exited_with_zero = code == 0;
    Err(CallError::Exited(code).into())
}

/// Every wait is over at once, so a guest that sleeps spins on its own time, under its deadline.
fn poll(
    mut caller: Caller<'_, Host>,
    waits: u32,
    events: u32,
    count: u32,
    ended: u32,
) -> Result<u32> {
    if !(1..=MAX_ELEMENTS).contains(&count) {
        return Ok(INVALID);
    }
    let (mut memory, _) = split(&mut caller)?;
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

fn write(
    mut caller: Caller<'_, Host>,
    descriptor: u32,
    pieces: u32,
    count: u32,
    written: u32,
) -> Result<u32> {
    if !matches!(descriptor, STDOUT | STDERR) {
        return Ok(BAD_DESCRIPTOR);
    }
    let (mut memory, host) = split(&mut caller)?;
    let (words, _) = memory.read(pieces, count.min(MAX_ELEMENTS) as usize * 8)?.as_chunks();
    let mut bytes = Vec::new();
    for piece in words.as_chunks::<2>().0 {
        let [address, length] = piece.map(u32::from_le_bytes);
        bytes.extend(memory.read(address, (length as usize).min(MAX_TEXT_BYTES - bytes.len()))?);
    }
    print(host, descriptor, &bytes);
    memory.write(written, &u32::try_from(bytes.len())?.to_le_bytes()).map(|()| SUCCESS)
}

fn print(host: &mut Host, descriptor: u32, bytes: &[u8]) {
    let is_error = descriptor == STDERR;
    if is_error {
        append(&mut host.data.streams.errors, bytes);
    }
    for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
        let line = &mut host.data.streams.unfinished_lines[usize::from(is_error)];
        append(line, piece);
        if piece.ends_with(b"\n") {
            let line = text(std::mem::take(line).trim_ascii_end());
            if !line.is_empty() {
                host.log(if is_error { Level::WARN } else { Level::INFO }, &line);
            }
        }
    }
}

fn append(kept: &mut Vec<u8>, bytes: &[u8]) {
    kept.extend(bytes.iter().take(MAX_TEXT_BYTES - kept.len()));
}
