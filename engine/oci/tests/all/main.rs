//! The client against servers that the tests start on loopback.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod mock;
mod outbound;
mod registries;
mod requests;
