//! What celgate's own crates share. It is no part of the library's API, and may change in any release.

pub mod lock;
mod methods;

pub use crate::engine::KINDS;
pub use crate::formats::{Kind, Role};
pub use crate::lookup::{Answer, Query, Resolver};
