//! Talks to the API server: single calls, discovery, access reviews and watches.

pub(crate) mod authorization;
pub(crate) mod discovery;
pub(crate) mod dynamic;
pub(crate) mod watch_cache;
