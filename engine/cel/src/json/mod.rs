//! JSON to values and back.

mod scanner;
mod tree;
mod write;

pub use scanner::{JsonError, MAX_DEPTH, Scanner, Token};
pub use tree::{parse, parse_skipping};
pub use write::{to_string, write_string};
