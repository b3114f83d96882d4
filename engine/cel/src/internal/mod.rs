//! What only celgate's own crates use. It may change in any release.
//!
//! A few methods of `Scope` and `OwnedValue` are hidden too, but cannot live here.

pub mod view;

pub use crate::json::parse_skipping;
pub use crate::secrecy::{Secrecy, is_serialized_secret};
