//! Files to trees that remember where each part stands.

mod node;
mod source;

pub(crate) use node::{Content, Entry, Node, Position};
pub use source::Source;
