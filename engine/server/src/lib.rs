//! celgate's admission webhook: the server behind `celgate serve`.
//!
//! It is for that command alone, and may change in any release. To judge requests in a program of
//! your own, use the crate `celgate`.

pub mod cluster;
pub mod journal;
pub mod webhook;
