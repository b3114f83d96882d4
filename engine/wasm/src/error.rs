//! Why a plugin does not load, and why a call gives no answer.
//!
//! The engine prints these messages after the plugin's name, so "it" in a message is the plugin.
//! Text that comes from a guest is passed through [`one_line`] before it is shown.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::component::PROTOCOL;
use crate::kubewarden::LookupError;
use crate::sandbox::MAX_TABLE_ELEMENTS;
use crate::source::registry::RegistryError;

const MAX_LINE_CHARACTERS: usize = 1024;

/// Why a module could not be fetched, compiled, linked or described.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LoadError {
    #[error("this kind of source is not supported")]
    UnsupportedSource,
    #[error("a remote plugin must be pinned by digest")]
    NotPinned,
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot pull {reference}: {source}")]
    Pull { reference: String, source: RegistryError },
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error("the module's sha256 is {actual}, but it is pinned to {pin}")]
    PinMismatch { actual: String, pin: String },
    #[error(transparent)]
    Sandbox(#[from] Arc<SandboxError>),
    #[error(transparent)]
    Thread(#[from] ThreadError),
    #[error("it is not a WebAssembly module")]
    NotWasm,
    #[error("the module is damaged: {0}")]
    Damaged(#[from] wasmparser::BinaryReaderError),
    #[error("{}", one_line(&format!("cannot compile it: {:#}", .0)))]
    Compile(wasmtime::Error),
    #[error(
        "it imports `{module}.{name}`, which is no part of {PROTOCOL}; \
         a plugin is built for wasm32-unknown-unknown, without WASI or JavaScript"
    )]
    ForeignImport { module: String, name: String },
    #[error("it does not follow {PROTOCOL}: {cause}")]
    WrongWorld { cause: String },
    #[error("it imports waPC, but does not export {0}")]
    MissingWapcEntry(&'static str),
    #[error("{}", one_line(&format!("it needs more than waPC and WASI 0.1: {:#}", .0)))]
    WapcLink(wasmtime::Error),
    #[error("it speaks Kubewarden's protocol {}, and celgate only \"v1\"", one_line(.0))]
    KubewardenVersion(String),
    #[error("it exports no check and no function")]
    NoExports,
    #[error(
        "the {kind} name '{}' must be a letter, then letters, digits or `{punctuation}`",
        one_line(.name)
    )]
    InvalidExportName { kind: &'static str, name: String, punctuation: &'static str },
    #[error("it exports two {kind}s named '{}'", one_line(.name))]
    DuplicateExport { kind: &'static str, name: String },
    #[error(transparent)]
    Describe(#[from] CallError),
}

/// Why no plugin can run in this process.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SandboxError {
    #[error("cannot start wasmtime: {0:#}")]
    Wasmtime(wasmtime::Error),
    #[error(transparent)]
    Thread(#[from] ThreadError),
}

/// Why work on another thread did not finish.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ThreadError {
    #[error("cannot start a thread: {0}")]
    Spawn(#[from] io::Error),
    #[error("cannot start a thread: {0}")]
    Pool(#[from] rayon::ThreadPoolBuildError),
    #[error("an internal error occurred")]
    Panicked,
}

/// Why a call gave no answer. A host function returns one of these to end the call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("it ran out of time while waiting for other plugin calls")]
    NoFreeSlot,
    #[error("it ran out of time before it could start")]
    DeadlinePassed,
    #[error("it ran out of time (its limit is {0:?})")]
    Timeout(Duration),
    #[error("it needs more memory than its limit of {}", memory_size(*.0))]
    MemoryLimit(usize),
    #[error("it needs a table of over {MAX_TABLE_ELEMENTS} elements")]
    TableLimit,
    #[error("it overflowed its stack")]
    StackOverflow,
    /// Compilers keep a second stack in the guest's memory, whose overflow looks like this.
    #[error("it overflowed its stack or reached outside its memory")]
    MemoryOutOfBounds,
    #[error("{}", one_line(&format!("it crashed: {:#}", .0)))]
    Trap(wasmtime::Error),
    #[error("it exited with code {0}")]
    Exited(u32),
    #[error("it exports no memory")]
    NoMemory,
    #[error("it gave the host an address outside its memory")]
    InvalidAddress,
    #[error("the system gave no random bytes")]
    NoRandomBytes,
    /// The guest's own error or panic message.
    #[error("{}", one_line(.0))]
    Guest(String),
    /// The message with which the `PluginHost` refused or failed a lookup.
    #[error("{}", one_line(.0))]
    Host(String),
    #[error("{}", one_line(&ToString::to_string(.0)))]
    Lookup(#[from] LookupError),
    #[error("{}", one_line(&format!("{error}; its stderr: {stderr}")))]
    WithStderr { error: Box<CallError>, stderr: String },
    #[error("its answer has {0} bytes; the limit is 1 MiB")]
    AnswerTooLarge(usize),
    #[error("its answer is malformed: expected a JSON object")]
    AnswerNotAnObject,
    #[error("{}", one_line(&format!("its answer is malformed: {}", .0)))]
    MalformedAnswer(serde_json::Error),
    #[error("the request is no JSON object")]
    MalformedRequest,
    #[error("it mutated the object, which it may do only in the `mutations` of a MutatingPolicy")]
    Mutated,
    #[error("a Kubewarden policy has no functions")]
    NoFunctions,
}

/// A guest's text as one line of bounded length.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == MAX_LINE_CHARACTERS => return line + "…",
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line
}

fn memory_size(bytes: usize) -> String {
    match bytes % (1 << 20) {
        0 => format!("{}Mi", bytes >> 20),
        _ => format!("{bytes} bytes"),
    }
}
