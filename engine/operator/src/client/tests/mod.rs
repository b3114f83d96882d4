//! The client against an API server that is mocked in memory.

mod calls;
pub(crate) mod mock;
mod watches;
