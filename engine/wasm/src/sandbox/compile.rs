//! Machine code for a module: from the cache, or else from Cranelift.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use wasmtime::component::Component;
use wasmtime::{Engine, Module, Result};

use super::Sandbox;
use crate::cache::{Cache, EntryKind};
use crate::error::{LoadError, ThreadError};

const MAX_DUPLICATED_BYTES: usize = 8 << 20;

/// Compiles the module that has `sha256`.
pub(crate) struct Compiler<'a> {
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) cache: &'a Cache,
    pub(crate) sha256: &'a str,
}

/// A component or a core module.
pub(crate) trait Artifact: Sized + Send {
    fn compile(engine: &Engine, wasm: &[u8]) -> Result<Self>;
    fn save(&self) -> Result<Vec<u8>>;
    fn restore(engine: &Engine, saved: &Saved) -> Result<Self>;
}

/// Bytes that [`Artifact::save`] wrote. Only this file can make one.
pub(crate) struct Saved(Vec<u8>);

macro_rules! artifact {
    ($type:ty) => {
        impl Artifact for $type {
            fn compile(engine: &Engine, wasm: &[u8]) -> Result<Self> {
                Self::from_binary(engine, wasm)
            }

            fn save(&self) -> Result<Vec<u8>> {
                self.serialize()
            }

            #[allow(unsafe_code)]
            fn restore(engine: &Engine, saved: &Saved) -> Result<Self> {
                // SAFETY: wasmtime asks for bytes that it serialised itself. The cache gives back
                // only what this user stored under the same key, unchanged.
                unsafe { Self::deserialize(engine, &saved.0) }
            }
        }
    };
}

artifact!(Component);
artifact!(Module);

impl Compiler<'_> {
    /// Compiles the module, or restores it from the cache. `wasm` is called only on a cache miss.
    pub(crate) fn compile<'b, A: Artifact>(
        &self,
        wasm: impl FnOnce() -> Result<Cow<'b, [u8]>, LoadError>,
    ) -> Result<A, LoadError> {
        let engine = &self.sandbox.engine;
        let key = self.key();
        let saved = self.cache.get(EntryKind::Compiled, &key).map(Saved);
        if let Some(artifact) = saved.and_then(|saved| A::restore(engine, &saved).ok()) {
            return Ok(artifact);
        }
        let wasm = wasm()?;
        // The global pool's threads may all be waiting for this very module.
        let pool = rayon::ThreadPoolBuilder::new().build().map_err(ThreadError::Pool)?;
        let artifact = pool.install(|| A::compile(engine, &wasm)).map_err(LoadError::Compile)?;
        if let Ok(saved) = artifact.save() {
            self.cache.put(EntryKind::Compiled, &key, &saved);
        }
        Ok(artifact)
    }

    /// A copy of `artifact` for each other core, up to `MAX_DUPLICATED_BYTES` in all.
    pub(crate) fn duplicates<A: Artifact>(&self, artifact: &A) -> Vec<A> {
        let Ok(saved) = artifact.save().map(Saved) else { return Vec::new() };
        let count = (self.sandbox.cores - 1).min(MAX_DUPLICATED_BYTES / saved.0.len().max(1));
        (0..count).map_while(|_| A::restore(&self.sandbox.engine, &saved).ok()).collect()
    }

    fn key(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.sandbox.engine.precompile_compatibility_hash().hash(&mut hasher);
        env!("CARGO_PKG_VERSION").hash(&mut hasher);
        format!("{}-{:016x}", self.sha256, hasher.finish())
    }
}
