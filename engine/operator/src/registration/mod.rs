//! Writes the ValidatingWebhookConfiguration and the MutatingWebhookConfiguration, which tell the API
//! server which requests to send to celgate. The docs and the logs call them the registration.
//!
//! ```text
//! what the policies match -> plan (rules, namespaces) -> webhooks (+ recovery) -> the configuration
//! ```

mod mutating;
mod namespaces;
mod plan;
mod plurals;
mod recovery;
mod rules;
#[cfg(test)]
mod tests;
mod webhooks;

use std::sync::atomic::{AtomicBool, Ordering};

use celgate::internal::ScopedInterest;
use celgate_types::names::matches_any;
use kube::Client;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use self::mutating::MutatingPlan;
use self::plan::Plan;
pub(crate) use self::plurals::Plurals;
use self::webhooks::WebhookBuilder;
use crate::Settings;
use crate::client::{ApiError, DynamicApi, authorization, promptly, resources};
use crate::locks::prevention::{LockWebhook, LockWebhooks};

pub(crate) const OBJECTS_PATH: &str = "/validate";
/// Takes the place of [`OBJECTS_PATH`] where the API server makes a call for each version.
pub(crate) const OBJECT_VERSION_PATH: &str = "/validate-version";
pub(crate) const MUTATION_PATH: &str = "/mutate";
pub(crate) const DOCUMENTS_PATH: &str = "/validate-document";
/// Kubernetes accepts a CEL expression of up to 100,000 characters.
pub(crate) const MAX_EXPRESSION_LENGTH: usize = 90_000;

/// Why the webhook configuration was not brought up to date.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum RegistrationError {
    #[error(transparent)]
    Read(ApiError),
    #[error(transparent)]
    Update(ApiError),
    #[error("it does not exist, and cannot be made: {0}")]
    Create(ApiError),
}

pub(crate) struct Plans {
    pub(crate) validating: Plan,
    pub(crate) mutating: MutatingPlan,
}

impl Plans {
    pub(crate) fn new(validating: &[ScopedInterest], mutating: &[ScopedInterest]) -> Plans {
        Plans { validating: Plan::new(validating), mutating: MutatingPlan::new(mutating) }
    }
}

pub(crate) struct Registration {
    client: Client,
    api: DynamicApi,
    mutating_api: DynamicApi,
    /// Whether the validating configuration is gone for good, which is how celgate is switched off.
    is_switched_off: AtomicBool,
    namespace: String,
    settings: Settings,
    pub(crate) locks: LockWebhooks,
}

impl Registration {
    pub(crate) fn new(client: &Client, namespace: &str, settings: &Settings) -> Self {
        Registration {
            client: client.clone(),
            api: DynamicApi::new(client, resources::validating_webhook_configurations(), ""),
            mutating_api: DynamicApi::new(client, resources::mutating_webhook_configurations(), ""),
            is_switched_off: AtomicBool::new(false),
            namespace: namespace.to_owned(),
            settings: settings.clone(),
            locks: LockWebhooks::default(),
        }
    }

    /// Whether a starting replica should wait for the configuration: it has no webhooks yet, or it
    /// is missing and celgate may create it.
    pub(crate) async fn is_pending(&self) -> Result<bool, ApiError> {
        match self.read().await? {
            Some(stored) => Ok(!has_webhooks(&stored)),
            None => {
                let resource = resources::validating_webhook_configurations();
                authorization::is_self_allowed(&self.client, "create", &resource, "").await
            }
        }
    }

    /// Whether the configuration exists, and has webhooks.
    pub(crate) async fn is_filled(&self) -> Result<bool, ApiError> {
        Ok(self.read().await?.as_ref().is_some_and(has_webhooks))
    }

    /// Writes the configuration if it is out of date, and passes the outcome on to the locks.
    pub(crate) async fn reconcile(
        &self,
        plan: &Plan,
        ca_bundle: &[u8],
    ) -> Result<(), RegistrationError> {
        let locks = self.locks.desired();
        let outcome = self.write(plan, locks.as_deref(), ca_bundle).await;
        if !matches!(outcome, Err(RegistrationError::Read(_))) {
            let is_gone = matches!(outcome, Err(RegistrationError::Create(ApiError::Forbidden(_))));
            self.is_switched_off.store(is_gone, Ordering::Relaxed);
        }
        if let Some(attempted) = locks {
            self.locks.report(attempted, outcome.clone());
        }
        outcome
    }

    /// Writes the mutating configuration if it is out of date. While it would be empty, it may be
    /// missing or out of celgate's reach.
    pub(crate) async fn reconcile_mutating(
        &self,
        plan: &MutatingPlan,
        ca_bundle: &[u8],
    ) -> Result<(), RegistrationError> {
        let webhooks = match self.is_switched_off.load(Ordering::Relaxed) {
            true => Vec::new(),
            false => plan.webhooks(&self.builder(ca_bundle)),
        };
        match promptly(self.mutating_api.get_opt(&self.settings.name)).await {
            Ok(stored) if webhooks.is_empty() && !stored.as_ref().is_some_and(has_webhooks) => {
                Ok(())
            }
            Err(ApiError::Forbidden(_)) if webhooks.is_empty() => Ok(()),
            stored => {
                self.store(
                    &self.mutating_api,
                    stored.map_err(RegistrationError::Read)?,
                    webhooks.into(),
                )
                .await
            }
        }
    }

    /// Whether the API server sends celgate the requests in `namespace`, which is empty for a
    /// cluster-scoped object.
    pub(crate) fn covers_namespace(&self, namespace: &str) -> bool {
        let Settings { exclude_namespaces, watch_namespaces, .. } = &self.settings;
        let is_in = |names: &[String]| names.iter().any(|name| name == namespace);
        namespace.is_empty()
            || namespace != self.namespace
                && !matches_any(exclude_namespaces, namespace)
                && (watch_namespaces.is_empty() || is_in(watch_namespaces))
    }

    /// `locks` is `None` until a new leader has checked every lock. The stored lock webhooks are
    /// then kept, so that a change of leader unlocks nothing.
    async fn write(
        &self,
        plan: &Plan,
        locks: Option<&[LockWebhook]>,
        ca_bundle: &[u8],
    ) -> Result<(), RegistrationError> {
        let stored = self.read().await.map_err(RegistrationError::Read)?;
        let stored_locks =
            stored.iter().flat_map(|stored| LockWebhook::parse_all(&stored.data["webhooks"]));
        let locks = locks.map_or_else(|| stored_locks.collect(), <[LockWebhook]>::to_vec);
        self.store(&self.api, stored, self.builder(ca_bundle).build(plan, locks)).await
    }

    fn builder<'a>(&'a self, ca_bundle: &'a [u8]) -> WebhookBuilder<'a> {
        WebhookBuilder { namespace: &self.namespace, settings: &self.settings, ca_bundle }
    }

    async fn store(
        &self,
        api: &DynamicApi,
        stored: Option<DynamicObject>,
        webhooks: Value,
    ) -> Result<(), RegistrationError> {
        let name = &self.settings.name;
        match stored {
            Some(stored) if stored.data["webhooks"] == webhooks => return Ok(()),
            Some(mut stored) => {
                stored.data["webhooks"] = webhooks;
                promptly(api.replace(name, &stored)).await.map_err(RegistrationError::Update)?;
            }
            None => {
                // AKS would otherwise add to the selectors, and celgate undo that, without end.
                let metadata =
                    json!({"name": name, "annotations": {"admissions.enforcer/disabled": "true"}});
                let configuration = json!({"metadata": metadata, "webhooks": webhooks});
                promptly(api.create(configuration)).await.map_err(RegistrationError::Create)?;
            }
        }
        tracing::info!(name, "registration written");
        Ok(())
    }

    async fn read(&self) -> Result<Option<DynamicObject>, ApiError> {
        promptly(self.api.get_opt(&self.settings.name)).await
    }
}

fn has_webhooks(stored: &DynamicObject) -> bool {
    stored.data["webhooks"].as_array().is_some_and(|webhooks| !webhooks.is_empty())
}
