//! Runs celgate's WebAssembly plugins in a sandbox.
//!
//! ```text
//! source (file, registry) -> bytes -> protocol, by the imports -> compiled code (cached)
//! each call: a slot -> a fresh instance, under limits -> a checked answer
//! ```
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! let builder = celgate::Engine::builder().plugins(Arc::new(celgate_wasm::Loader::new()));
//! let engine = builder.path("policies").build()?;
//! # Ok::<(), celgate::LoadError>(())
//! ```
//!
//! The default feature `registry` adds `oci://` sources. Without it, the crate has no networking.

mod abi;
mod cache;
mod error;
mod kubewarden;
mod loader;
mod program;
mod sandbox;
mod source;
mod wasi;

pub use loader::{Inspection, Loader};

use crate::error::ThreadError;

/// Runs `work` on a thread of its own, away from the caller's runtime or pool. A panic in a
/// library that was fed a bad module or a bad response becomes an error.
fn on_own_thread<T: Send, E: From<ThreadError> + Send>(
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T, E> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work);
        thread.map_err(ThreadError::Spawn)?.join().map_err(|_| ThreadError::Panicked)?
    })
}

fn sha256_hex(bytes: &[u8]) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(bytes))
}
