//! What only celgate's own crates use. It may change in any release.
//!
//! A few methods of `Library`, `OwnedValue`, `Program` and `Scope` are hidden too, but cannot live here.

pub mod view;

pub use crate::env::Structs;
pub use crate::json::parse_skipping;
pub use crate::library::cluster_policy::pattern::{
    Comparison, Operand, Term, TextPattern, matches_pattern,
};
pub use crate::library::regex::patterns::{Found, Patterns};
pub use crate::secrecy::{Secrecy, is_serialized_secret};
pub use crate::source_map::{Mapping, SourceMap};
pub use crate::stack::with_stack_for;
