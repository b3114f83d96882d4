//! celgate's admission webhook: the server behind `celgate serve`.

pub mod webhook;
