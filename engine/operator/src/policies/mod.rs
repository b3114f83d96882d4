//! Turns the cluster's policies, exceptions and plugins into the engine that admission uses, and
//! reports each one's status.
//!
//! ```text
//! documents (from watches) + local (files, packs) + plugins -> compiler -> the current engine
//! the current engine + permissions -> status, and the CRDs of constraints
//! ```

mod actions;
pub(crate) mod compiler;
pub(crate) mod constraint_crds;
pub(crate) mod documents;
mod gatekeeper_status;
pub(crate) mod kinds;
pub(crate) mod local;
pub(crate) mod permissions;
pub(crate) mod plugins;
pub(crate) mod status;
pub(crate) mod upgrades;
pub(crate) mod watches;
