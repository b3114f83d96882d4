//! Creates the empty certificate Secret where no Helm chart has, as when celgate is run by hand.

use kube::Client;
use serde_json::json;

use crate::Settings;
use crate::client::{DynamicApi, resources};

/// A failure is only logged: another replica may have been faster, or RBAC may forbid the creation.
/// The certificate's watch reports a Secret that stays missing.
pub(super) async fn create_missing_secret(client: &Client, namespace: &str, settings: &Settings) {
    let name = settings.secret_name();
    let secrets = DynamicApi::new(client, resources::secrets(), namespace);
    if settings.tls_secret.is_some() || secrets.get_opt(&name).await != Ok(None) {
        return;
    }
    match secrets.create(json!({"metadata": {"name": name}})).await {
        Ok(_) => tracing::info!(name, "made the missing Secret"),
        Err(error) => {
            tracing::info!(name, cause = error.to_string(), "did not make the missing Secret")
        }
    }
}
