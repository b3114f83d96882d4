//! Leader election.

pub(crate) mod lease;
