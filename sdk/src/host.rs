//! All that a plugin can reach outside itself: celgate's log, the request's time and Namespace, and
//! the kinds of object that its `Plugin` document lists under `lookups`.
//!
//! A lookup of any other kind, or one that cannot be answered, ends the call with an error.

use std::time::SystemTime;

use serde::de::DeserializeOwned;

#[cfg(target_arch = "wasm32")]
use crate::guest::imports;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing::imports;
use crate::{Error, Result};

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Detail for the plugin's author.
    Debug,
    /// Normal running.
    Info,
    /// Something odd.
    Warn,
    /// Something wrong.
    Error,
}

/// Writes a line to celgate's log. Lines are bounded in number and length, and dropped once the
/// call has seen a Secret.
pub fn log(level: Level, message: impl AsRef<str>) {
    imports::log(level, message.as_ref());
}

/// The request's time, which obeys `--now` and replay. `SystemTime::now` panics in a plugin.
pub fn now() -> SystemTime {
    imports::now()
}

/// The request's Namespace, or `None` for a cluster-scoped object. It needs no entry in `lookups`.
pub fn namespace<T: DeserializeOwned>() -> Result<Option<T>> {
    imports::namespace()?.map(|json| read("Namespace", &json)).transpose()
}

/// The object of this name, if there is one. `namespace` is empty for a cluster-scoped kind.
pub fn get<T: DeserializeOwned>(
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Option<T>> {
    imports::get(api_version, kind, namespace, name)?.map(|json| read(kind, &json)).transpose()
}

/// The objects of a kind in `namespace`, or everywhere if that is empty.
pub fn list<T: DeserializeOwned>(api_version: &str, kind: &str, namespace: &str) -> Result<Vec<T>> {
    read(kind, &imports::list(api_version, kind, namespace)?)
}

fn read<T: DeserializeOwned>(kind: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::new(format!("cannot read a {kind}: {error}")))
}
