//! The integration tests of `celgate-types`, in one binary.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod globs;
mod images;
mod names;
mod quantities;
mod selectors;
