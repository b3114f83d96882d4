//! Creates the empty Lease and certificate Secret where no Helm chart has, as when celgate is run
//! by hand.

use kube::Client;
use kube::api::ApiResource;
use serde_json::json;

use crate::Settings;
use crate::client::{DynamicApi, resources};

/// A failure is only logged: another replica may have been faster, or RBAC may forbid the creation.
/// The election and the certificate watch report an object that stays missing.
pub(super) async fn create_missing(client: &Client, namespace: &str, settings: &Settings) {
    create_if_missing(client, resources::leases(), namespace, &settings.name).await;
    if settings.tls_secret.is_none() {
        create_if_missing(client, resources::secrets(), namespace, &settings.secret_name()).await;
    }
}

async fn create_if_missing(client: &Client, resource: ApiResource, namespace: &str, name: &str) {
    let kind = resource.kind.clone();
    let api = DynamicApi::new(client, resource, namespace);
    if api.get_opt(name).await == Ok(None) {
        match api.create(json!({"metadata": {"name": name}})).await {
            Ok(_) => tracing::info!(kind, name, "made what was missing"),
            Err(error) => {
                tracing::info!(
                    kind,
                    name,
                    cause = error.to_string(),
                    "did not make what was missing"
                );
            }
        }
    }
}
