//! What only celgate's own crates use. It may change in any release.
//!
//! `Scope::make_room` is hidden too, but a trait's method cannot live here.

pub mod view;

pub use crate::json::parse_skipping;
