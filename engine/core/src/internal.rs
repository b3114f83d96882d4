//! What celgate's own crates share. It is no part of the library's API, and may change in any release.

pub use crate::lock;
pub use crate::lookup::{Answer, Query, Resolver};
