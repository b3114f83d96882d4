//! Why a plugin does not load, and why a call gives no answer.
//!
//! The engine prints these messages after the plugin's name, so "it" in a message is the plugin.
//! Text that comes from a guest is passed through [`one_line`] before it is shown.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::abi::PROTOCOL;
use crate::kubewarden::LookupError;
use crate::sandbox::MAX_TABLE_ELEMENTS;
#[cfg(feature = "registry")]
use crate::source::registry::RegistryError;
use crate::wasi::preview2::MAX_HANDLES;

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
    #[cfg(not(feature = "registry"))]
    #[error("an `oci://` source needs the Cargo feature `registry` of celgate-wasm")]
    NoRegistryClient,
    #[cfg(feature = "registry")]
    #[error("cannot pull {reference}: {source}")]
    Pull { reference: String, source: RegistryError },
    #[cfg(feature = "registry")]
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
    #[error("it imports `{}`, which is no part of {PROTOCOL} or WASI", one_line(&format!("{module}.{name}")))]
    ForeignImport { module: String, name: String },
    #[error(
        "it imports wasm-bindgen, which works only in a browser; turn off the Cargo feature that \
         brings it in: for chrono set `default-features = false`, and for getrandom drop `js` or \
         `wasm_js`, along with the features that need random numbers"
    )]
    WasmBindgen,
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

impl LoadError {
    /// Whether the module is known to be missing or faulty, so that another attempt would fail too.
    pub(crate) fn is_permanent(&self) -> bool {
        match self {
            #[cfg(feature = "registry")]
            LoadError::Pull { source, .. } => source.is_permanent(),
            LoadError::Read { .. } | LoadError::Sandbox(_) | LoadError::Thread(_) => false,
            LoadError::Describe(error) => !error.is_timeout(),
            _ => true,
        }
    }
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
    #[error("it gave the host a string that is not UTF-8")]
    NotUtf8,
    #[error("it holds more than {MAX_HANDLES} WASI handles")]
    HandleLimit,
    #[error("it asked for {}, which the sandbox does not grant", one_line(.0))]
    NotGranted(String),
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

impl CallError {
    fn is_timeout(&self) -> bool {
        match self {
            CallError::WithStderr { error, .. } => error.is_timeout(),
            CallError::NoFreeSlot | CallError::DeadlinePassed | CallError::Timeout(_) => true,
            _ => false,
        }
    }

    /// The part of the message that can hold nothing of a request or a lookup, if there is one.
    pub(crate) fn without_data(&self) -> Option<String> {
        match self {
            CallError::WithStderr { error, .. } => error.without_data(),
            CallError::Guest(message) => location_of(message).map(str::to_owned),
            CallError::MemoryLimit(_)
            | CallError::StackOverflow
            | CallError::MemoryOutOfBounds
            | CallError::AnswerTooLarge(_)
            | CallError::NotGranted(_) => Some(self.to_string()),
            _ => self.is_timeout().then(|| self.to_string()),
        }
    }
}

/// The start of a message such as `panicked at src/lib.rs:7:9: …` or `at main.go:7: …`.
fn location_of(message: &str) -> Option<&str> {
    let (start, _) = message.split_once(": ")?;
    let (file, line) =
        start.trim_start_matches("panicked ").strip_prefix("at ")?.split_once(':')?;
    let is_path = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-@+".contains(&byte);
    let is_position = line.split(':').all(|number| number.parse::<u32>().is_ok());
    (file.bytes().all(is_path) && is_position && start.len() < MAX_LINE_CHARACTERS).then_some(start)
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
