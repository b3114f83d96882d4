//! End-to-end tests. Those that need outside tools are `#[ignore]`d, and `tests/run` runs them.
#![cfg(test)]

mod admission;
mod as_root;
mod audit;
mod cluster;
mod example_operator;
mod harness;
mod images;
mod journal;
mod manifests;
mod mutation;
mod packaging;
mod plugins;
mod refusals;
mod releases;
mod serve;
mod stress;
mod support;
