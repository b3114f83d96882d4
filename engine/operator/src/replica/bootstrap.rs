//! Makes the empty Lease and Secret where no chart has, as when celgate is run by hand.

use kube::Client;
use serde_json::json;

use crate::Settings;
use crate::client::dynamic::{self as api, Objects};

/// A failure is no error here: another replica may have been faster, or celgate may not create
/// them. Whatever then needs one that is missing says so.
pub(crate) async fn make_missing(client: &Client, namespace: &str, settings: &Settings) {
    let lease = (api::resource("coordination.k8s.io/v1", "Lease", "leases"), settings.name.clone());
    let secret = (api::resource("v1", "Secret", "secrets"), settings.secret_name());
    let own_secret = settings.tls_secret.is_none().then_some(secret);
    for (resource, name) in [lease].into_iter().chain(own_secret) {
        let kind = resource.kind.clone();
        let objects = Objects::new(client, resource, namespace);
        if objects.find(&name).await == Ok(None) {
            match objects.create(json!({"metadata": {"name": name}}), false).await {
                Ok(_) => tracing::info!(kind, name, "made what was missing"),
                Err(cause) => tracing::info!(kind, name, cause, "did not make what was missing"),
            }
        }
    }
}
