//! A policy engine for Kubernetes.

mod diagnostic;
mod document;

pub use diagnostic::{Diagnostic, Location, Severity};
pub use document::Source;
