//! Files to trees that remember where each part stands.
//!
//! ```text
//! bytes -> encoding -> Source -> stream -> json | yaml -> Node -> decode -> a spec type
//! ```
//!
//! Files are read as kubectl reads them. No error from reading quotes the file, which may be a Secret.

mod decode;
mod encoding;
mod hint;
mod json;
mod locate;
mod node;
mod packed;
mod source;
mod stream;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod yaml;

pub(crate) use decode::from_node;
pub(crate) use node::{Content, Entry, Node, Position, RepeatedKeys};
pub(crate) use packed::Packed;
pub use source::Source;
pub(crate) use yaml::{decode_base64, parse_yaml_value};
