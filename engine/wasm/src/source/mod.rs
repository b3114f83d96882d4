//! A module's bytes, from a file or a registry, checked against their pin.

mod credentials;
pub(crate) mod registry;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use celgate::{PluginSource, PluginSpec};

use crate::cache::{Cache, Shelf};
use crate::sha256_hex;

const MOST_MODULE_BYTES: u64 = 32 << 20;

pub(crate) struct Wasm {
    pub(crate) bytes: Vec<u8>,
    pub(crate) sha256: String,
}

impl Wasm {
    pub(crate) fn fetch(spec: &PluginSpec, cache: &Cache) -> Result<Wasm, String> {
        match &spec.source {
            PluginSource::File(path) => {
                let bytes = read_file(path)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                Wasm::verified(bytes, spec)
            }
            PluginSource::Oci(reference) => download(reference, spec, cache),
            _ => Err("this kind of source is not supported".to_owned()),
        }
    }

    fn verified(bytes: Vec<u8>, spec: &PluginSpec) -> Result<Wasm, String> {
        let sha256 = sha256_hex(&bytes);
        match &spec.sha256 {
            Some(pin) if *pin != sha256 => {
                Err(format!("the module's sha256 is {sha256}, but it is pinned to {pin}"))
            }
            _ => Ok(Wasm { bytes, sha256 }),
        }
    }
}

/// Whether the spec names bytes that cannot change from afar.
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
    File::open(path)?.take(MOST_MODULE_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64).map_err(io::Error::other)?;
    Ok(bytes)
}

fn check_size(bytes: u64) -> Result<(), String> {
    match bytes {
        ..=MOST_MODULE_BYTES => Ok(()),
        _ => Err("the module is larger than the limit of 32 MiB".to_owned()),
    }
}

fn download(reference: &str, spec: &PluginSpec, cache: &Cache) -> Result<Wasm, String> {
    let parsed = registry::parse(reference)?;
    let pin = parsed.digest().or(spec.sha256.as_deref());
    let key = pin.map(|pin| sha256_hex(pin.as_bytes()));
    if let Some(bytes) = key.as_ref().and_then(|key| cache.get(Shelf::Downloaded, key)) {
        return Wasm::verified(bytes, spec);
    }
    let bytes =
        registry::pull(&parsed).map_err(|error| format!("cannot pull {reference}: {error}"))?;
    let wasm = Wasm::verified(bytes, spec)?;
    if let Some(key) = key {
        cache.put(Shelf::Downloaded, &key, &wasm.bytes);
    }
    Ok(wasm)
}
