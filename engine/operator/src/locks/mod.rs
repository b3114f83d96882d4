//! ResourceLocks in a cluster. [`run`] is the controller, which repairs; the webhook prevents.
//!
//! ```text
//! controller, as each lock's account:  watches -> repairs, Events, `Ready`
//!                                      a dry run -> a sealed proof in the status
//! webhook's guard, as itself:          proofs -> an engine of locks -> denials
//!                                      its leader -> the registration, `Preventing`
//! ```

mod controller;
mod location;
pub(super) mod prevention;
mod proof;
mod status;
mod stored;

use kube::api::ApiResource;

pub use self::controller::{ControllerSettings, run};
use crate::client::dynamic as api;
use crate::policies::documents::OWN_GROUP;

pub(super) const KIND: &str = "ResourceLock";
pub(super) const PLURAL: &str = "resourcelocks";

fn resource() -> ApiResource {
    api::resource(&format!("{OWN_GROUP}/v1"), KIND, PLURAL)
}

/// The name of the controller's Lease and Secret, beside the webhook `name`.
fn controller_name(name: &str) -> String {
    format!("{name}-locks")
}

/// The namespaces to watch for locks, in which "" stands for all.
fn scopes(watch_namespaces: &[String]) -> Vec<&str> {
    let mut scopes = Vec::from_iter(watch_namespaces.iter().map(String::as_str));
    scopes.sort_unstable();
    scopes.dedup();
    if scopes.is_empty() { vec![""] } else { scopes }
}
