//! celgate's admission webhook: the server behind `celgate serve`.

pub mod cluster;
pub mod journal;
pub mod webhook;
