//! WASI 0.2, for components. A function that is not defined here ends the call.

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType, Val, WasmList,
};
use wasmtime::{Result, StoreContextMut};

use super::{MAX_RANDOM_BYTES, fill_with_random, monotonic_time};
use crate::error::CallError;
use crate::sandbox::{MAX_TEXT_BYTES, State, Stream};

/// Handles take the host's memory, which the guest's limit does not cover.
pub(crate) const MAX_HANDLES: usize = 1024;

/// The representations of handles. Only the two output streams need to be told apart.
const OTHER: u32 = 0;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;

/// How many handles the guest holds.
#[derive(Default)]
pub(crate) struct Handles(usize);

/// Stands for every resource type of WASI.
struct Handle;

type Context<'a> = StoreContextMut<'a, State<Handles>>;
type Interface<'a> = LinkerInstance<'a, State<Handles>>;
type This = (Resource<Handle>,);
type StreamResult<T> = Result<(Result<T, StreamError>,)>;

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "WASI's type has this case")]
    LastOperationFailed(Resource<Handle>),
    #[component(name = "closed")]
    Closed,
}

/// Defines whatever `component` imports from WASI, under the versions that it asks for.
pub(crate) fn define(linker: &mut Linker<State<Handles>>, component: &Component) -> Result<()> {
    let engine = component.engine();
    for (import, item) in component.component_type().imports(engine) {
        let (Some(interface), ComponentItem::ComponentInstance(instance)) =
            (import.strip_prefix("wasi:"), item.ty)
        else {
            continue;
        };
        let interface = interface.split('@').next().unwrap_or_default();
        let mut definitions = linker.instance(import)?;
        for (name, item) in instance.exports(engine) {
            match item.ty {
                ComponentItem::ComponentFunc(_) => {
                    define_function(&mut definitions, interface, name)?;
                }
                ComponentItem::Resource(_) => {
                    definitions.resource(name, ResourceType::host::<Handle>(), close)?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn define_function(into: &mut Interface<'_>, interface: &str, name: &str) -> Result<()> {
    let function = name.trim_start_matches("[method]");
    match (interface, function) {
        ("cli/environment", "get-environment" | "get-arguments")
        | ("filesystem/preopens", "get-directories") => constant(into, name, Val::List(Vec::new())),
        ("cli/environment", "initial-cwd")
        | (_, "get-terminal-stdin" | "get-terminal-stdout" | "get-terminal-stderr") => {
            constant(into, name, Val::Option(None))
        }
        ("cli/exit", "exit") => into.func_wrap(name, exit),
        ("cli/stdin", "get-stdin") => into.func_wrap(name, |context, ()| open(context, OTHER)),
        ("cli/stdout", "get-stdout") => into.func_wrap(name, |context, ()| open(context, STDOUT)),
        ("cli/stderr", "get-stderr") => into.func_wrap(name, |context, ()| open(context, STDERR)),
        ("clocks/wall-clock", "now") => into.func_wrap(name, wall_time),
        ("clocks/wall-clock", "resolution") => {
            into.func_wrap(name, |_, ()| Ok((Datetime { seconds: 0, nanoseconds: 1 },)))
        }
        ("clocks/monotonic-clock", "now") => into.func_wrap(name, |_, ()| Ok((monotonic_time(),))),
        ("clocks/monotonic-clock", "resolution") => constant(into, name, Val::U64(1)),
        ("clocks/monotonic-clock", "subscribe-instant" | "subscribe-duration") => {
            into.func_wrap(name, |context, _: (u64,)| open(context, OTHER))
        }
        ("io/poll", "pollable.ready") => into.func_wrap(name, |_, _: This| Ok((true,))),
        ("io/poll", "pollable.block") => into.func_wrap(name, |_, _: This| Ok(())),
        ("io/poll", "poll") => into.func_wrap(name, poll),
        ("io/streams", "input-stream.subscribe" | "output-stream.subscribe") => {
            into.func_wrap(name, |context, _: This| open(context, OTHER))
        }
        ("io/streams", "input-stream.read" | "input-stream.blocking-read") => {
            into.func_wrap(name, read)
        }
        ("io/streams", "output-stream.check-write") => into
            .func_wrap(name, |_, _: This| -> StreamResult<u64> {
                Ok((Ok(MAX_TEXT_BYTES as u64),))
            }),
        ("io/streams", "output-stream.write" | "output-stream.blocking-write-and-flush") => {
            into.func_wrap(name, write)
        }
        ("io/streams", "output-stream.flush" | "output-stream.blocking-flush") => {
            into.func_wrap(name, |_, _: This| -> StreamResult<()> { Ok((Ok(()),)) })
        }
        (_, "get-random-bytes" | "get-insecure-random-bytes") => into.func_wrap(name, random_bytes),
        (_, "get-random-u64" | "get-insecure-random-u64") => {
            into.func_wrap(name, |_, ()| Ok((random_number()?,)))
        }
        ("random/insecure-seed", "insecure-seed") => {
            into.func_wrap(name, |_, ()| Ok(((random_number()?, random_number()?),)))
        }
        (_, "create-tcp-socket" | "create-udp-socket") => {
            let denied = Val::Enum("access-denied".to_owned());
            constant(into, name, Val::Result(Err(Some(Box::new(denied)))))
        }
        _ => {
            let function = format!("wasi:{interface}#{function}");
            into.func_new(name, move |_, _, _, _| {
                Err(CallError::NotGranted(function.clone()).into())
            })
        }
    }
}

fn constant(into: &mut Interface<'_>, name: &str, value: Val) -> Result<()> {
    into.func_new(name, move |_, _, _, results| {
        results.fill(value.clone());
        Ok(())
    })
}

fn open(mut context: Context<'_>, representation: u32) -> Result<This> {
    let Handles(count) = &mut context.data_mut().data;
    *count += 1;
    match *count <= MAX_HANDLES {
        true => Ok((Resource::new_own(representation),)),
        false => Err(CallError::HandleLimit.into()),
    }
}

fn close(mut context: Context<'_>, _representation: u32) -> Result<()> {
    let Handles(count) = &mut context.data_mut().data;
    *count = count.saturating_sub(1);
    Ok(())
}

fn exit(_: Context<'_>, (status,): (Result<(), ()>,)) -> Result<()> {
    Err(CallError::Exited(status.is_err().into()).into())
}

fn wall_time(context: Context<'_>, (): ()) -> Result<(Datetime,)> {
    let now = context.data().now();
    Ok((Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() },))
}

fn poll(_: Context<'_>, (waits,): (WasmList<Resource<Handle>>,)) -> Result<(Vec<u32>,)> {
    Ok((Vec::from_iter(0..waits.len().min(MAX_HANDLES) as u32),))
}

fn read(_: Context<'_>, _: (Resource<Handle>, u64)) -> StreamResult<Vec<u8>> {
    Ok((Err(StreamError::Closed),))
}

fn write(
    mut context: Context<'_>,
    (stream, bytes): (Resource<Handle>, WasmList<u8>),
) -> StreamResult<()> {
    let bytes = bytes.as_le_slice(&context);
    let bytes = bytes.get(..MAX_TEXT_BYTES).unwrap_or(bytes).to_vec();
    let stream = if stream.rep() == STDERR { Stream::Stderr } else { Stream::Stdout };
    context.data_mut().print(stream, &bytes);
    Ok((Ok(()),))
}

fn random_bytes(_: Context<'_>, (length,): (u64,)) -> Result<(Vec<u8>,)> {
    if length > MAX_RANDOM_BYTES as u64 {
        return Err(CallError::NotGranted("over 1 MiB of random bytes at once".to_owned()).into());
    }
    let mut bytes = vec![0; length as usize];
    fill_with_random(&mut bytes).map(|()| (bytes,))
}

fn random_number() -> Result<u64> {
    let mut bytes = [0; 8];
    fill_with_random(&mut bytes).map(|()| u64::from_le_bytes(bytes))
}
