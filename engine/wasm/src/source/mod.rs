//! A module's bytes, from a file or a registry, checked against their pin.

#[cfg(feature = "registry")]
pub(crate) mod registry;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use celgate::{PluginSource, PluginSpec};

use crate::cache::Cache;
use crate::error::LoadError;
use crate::sha256_hex;

const MAX_MODULE_BYTES: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
#[error("the module is larger than the limit of 32 MiB")]
pub(crate) struct ModuleTooLarge;

pub(crate) struct Wasm {
    pub(crate) bytes: Vec<u8>,
    pub(crate) sha256: String,
}

/// Where modules may come from, beside files.
pub(crate) struct Sources {
    pub(crate) cache: Cache,
    /// `None` allows every host.
    #[cfg(feature = "registry")]
    pub(crate) allowed_hosts: Option<celgate_oci::AllowList>,
}

impl Sources {
    pub(crate) fn new(cache: Cache) -> Sources {
        Sources {
            cache,
            #[cfg(feature = "registry")]
            allowed_hosts: None,
        }
    }

    pub(crate) fn fetch(&self, spec: &PluginSpec) -> Result<Wasm, LoadError> {
        match &spec.source {
            PluginSource::File(path) => {
                let bytes = read_file(path)
                    .map_err(|source| LoadError::Read { path: path.clone(), source })?;
                Wasm::verified(bytes, spec)
            }
            #[cfg(feature = "registry")]
            PluginSource::Oci(reference) => registry::download(reference, spec, self),
            #[cfg(not(feature = "registry"))]
            PluginSource::Oci(_) => Err(LoadError::NoRegistryClient),
            _ => Err(LoadError::UnsupportedSource),
        }
    }
}

impl Wasm {
    fn verified(bytes: Vec<u8>, spec: &PluginSpec) -> Result<Wasm, LoadError> {
        let sha256 = sha256_hex(&bytes);
        match &spec.sha256 {
            Some(pin) if *pin != sha256 => {
                Err(LoadError::PinMismatch { actual: sha256, pin: pin.clone() })
            }
            _ => Ok(Wasm { bytes, sha256 }),
        }
    }
}

/// Whether the module is a local file, or a download that a digest identifies.
pub(crate) fn is_pinned(spec: &PluginSpec) -> bool {
    match &spec.source {
        PluginSource::Oci(reference) => spec.sha256.is_some() || reference.contains("@sha256:"),
        _ => true,
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe could block for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64).map_err(io::Error::other)?;
    Ok(bytes)
}

fn check_size(bytes: u64) -> Result<(), ModuleTooLarge> {
    if bytes <= MAX_MODULE_BYTES as u64 { Ok(()) } else { Err(ModuleTooLarge) }
}
