//! Rego, through the library's public API.

mod faults;
mod guarantees;
mod library;
mod limits;
mod loading;
mod opa;
mod support;
