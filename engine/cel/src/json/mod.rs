//! JSON to values and back.

mod scanner;
mod skim;
mod tree;
mod write;

pub use scanner::{JsonError, MAX_DEPTH, Scanner, Token};
pub use tree::parse;
#[doc(hidden)]
pub use tree::parse_skipping;
#[doc(hidden)]
pub use write::write;
pub use write::{to_string, write_string};
