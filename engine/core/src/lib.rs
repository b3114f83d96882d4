//! A policy engine for Kubernetes.

mod diagnostic;
mod document;
mod schema;

pub use diagnostic::{Diagnostic, Location, Severity};
pub use document::Source;
