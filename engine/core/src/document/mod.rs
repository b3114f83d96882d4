//! Parses files into trees that keep the position of each node, and defines the diagnostics that
//! point at those positions.
//!
//! ```text
//! bytes -> Source -> stream -> json | yaml -> Node -> Manifest -> decode -> a spec type
//! ```
//!
//! Files are read as kubectl reads them. A parse error never quotes the file, which may hold a
//! Secret.

mod bridge;
mod decode;
mod diagnostic;
pub(crate) mod edit;
mod field;
mod files;
mod hint;
mod json;
mod locate;
mod manifest;
mod node;
mod packed;
mod read;
mod source;
mod stream;
mod strings;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod unknown;
mod value;
mod write;
mod yaml;

pub(crate) use bridge::{Integers, SerializeValue, ValueSeed, raw_json};
pub(crate) use decode::from_node;
pub use diagnostic::{Diagnostic, Location, Severity};
pub use field::Field;
pub use files::{files_under, walk_files, walk_files_where};
pub(crate) use files::{require_regular, unreadable};
pub use manifest::Manifest;
pub(crate) use manifest::{FieldLocator, join_api_version, split_api_version};
pub(crate) use node::{Content, Entry, Node, Position, RepeatedKeys};
pub(crate) use packed::PackedNode;
pub use source::Source;
pub(crate) use unknown::{UnknownPathError, with_unknown};
pub(crate) use value::{at, labels, text};
pub(crate) use write::{to_yaml, wrap, yaml_string};
pub(crate) use yaml::decode_base64;
pub use yaml::parse_yaml_value;
