//! Rego, through the library's public API.

#![allow(clippy::unwrap_used)]

mod faults;
mod guarantees;
mod library;
mod limits;
mod loading;
mod opa;
mod support;
