//! Turns the cluster's policies, exceptions and plugins into the engine that admission uses, and
//! reports each one's status.
//!
//! ```text
//! documents (watched) + local (files, packs) + plugins -> compiler -> the current engine
//! the current engine + permissions -> status
//! ```

mod actions;
pub(crate) mod compiler;
pub(crate) mod documents;
pub(crate) mod kinds;
pub(crate) mod local;
pub(crate) mod permissions;
pub(crate) mod plugins;
pub(crate) mod status;
