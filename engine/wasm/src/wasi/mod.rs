//! As much of WASI as a language's runtime needs, in both versions. It grants nothing: the wall
//! clock is the request's, there are random bytes, and stdout and stderr go to the log. No file,
//! socket, argument or environment variable exists.
//!
//! The deadline cannot interrupt a host function, so each does a bounded amount of work, and every
//! wait is over at once.

pub(crate) mod preview1;
pub(crate) mod preview2;

use std::sync::LazyLock;
use std::time::Instant;

use crate::error::CallError;

const MAX_RANDOM_BYTES: usize = 1 << 20;

/// In nanoseconds. Go's runtime takes 0 for a broken clock.
fn monotonic_time() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64 + 1
}

fn fill_with_random(bytes: &mut [u8]) -> wasmtime::Result<()> {
    getrandom::fill(bytes).map_err(|_| CallError::NoRandomBytes.into())
}
