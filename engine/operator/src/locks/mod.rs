//! ResourceLocks in a cluster. The controller, started by [`run`], repairs drift. The webhook
//! prevents drift by denying requests.
//!
//! ```text
//! controller/  acts as each lock's ServiceAccount:
//!                watches -> repairs, Events, the `Ready` condition
//!                a dry-run patch -> an encrypted proof in the lock's status
//! prevention/  runs in the webhook, as celgate:
//!                proofs -> an engine of locks -> denials
//!                on the leader -> the webhook configuration, the `Preventing` condition
//! ```
//!
//! An *entry* is one item of a lock's `resources` or `patches`. Its *target* is the object that it
//! locks, and its *sources* are the objects from which a patch is computed.

mod controller;
mod location;
pub(crate) mod prevention;
mod proof;
mod status;
mod stored;

use kube::api::ApiResource;

pub use self::controller::{ControllerSettings, run};
use crate::client::resources;
use crate::policies::kinds::CELGATE_GROUP;

const KIND: &str = "ResourceLock";
const PLURAL: &str = "resourcelocks";

fn resource() -> ApiResource {
    resources::new(&format!("{CELGATE_GROUP}/v1"), KIND, PLURAL)
}

/// The name of the controller's Lease and Secret.
fn controller_name(webhook_name: &str) -> String {
    format!("{webhook_name}-locks")
}

/// The namespaces in which to watch locks, where "" means all.
fn scopes(watch_namespaces: &[String]) -> Vec<&str> {
    let mut scopes = Vec::from_iter(watch_namespaces.iter().map(String::as_str));
    scopes.sort_unstable();
    scopes.dedup();
    if scopes.is_empty() { vec![""] } else { scopes }
}

#[cfg(test)]
mod tests {
    use celgate::internal::Role;

    use crate::policies::kinds;

    #[test]
    fn the_watched_resource_is_the_only_kind_of_lock_that_the_engine_runs() {
        let in_table = Vec::from_iter(kinds::with_role(Role::Lock).map(kinds::resource));
        assert_eq!(in_table, [super::resource()]);
    }
}
