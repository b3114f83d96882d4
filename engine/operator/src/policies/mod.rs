//! Turns the cluster's policies, exceptions and plugins into an engine, and reports their status.

pub(crate) mod compiler;
pub(crate) mod documents;
pub(crate) mod local;
pub(crate) mod permissions;
pub(crate) mod plugins;
pub(crate) mod status;
