//! The tests of the CEL crate, a module a topic.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "helpers of tests")]

mod cases;
mod certificates;
mod diagnostics;
mod documentation;
mod explain;
mod json_reader;
mod limits;
mod lookups;
mod never_panics;
mod quantities;
mod second_opinion;
mod specification;
mod support;
mod variables;
