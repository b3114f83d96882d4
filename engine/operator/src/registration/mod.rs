//! Writes the ValidatingWebhookConfiguration, which tells the API server which requests to send to
//! celgate. The docs and the logs call that object the registration.

mod rules;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::Interest;
use celgate::internal::{Kind, Role};
use kube::Client;
use serde_json::{Value, json};

use self::rules::Rules;
use crate::Settings;
use crate::client::{ApiError, DynamicApi, authorization, resources};
use crate::locks::prevention::{LOCKS_PATH, LockWebhook, LockWebhooks};
use crate::policies::kinds::{self, CELGATE_GROUP};

pub(crate) const OBJECTS_PATH: &str = "/validate";
pub(crate) const DOCUMENTS_PATH: &str = "/validate-document";
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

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

pub(crate) struct Registration {
    client: Client,
    api: DynamicApi,
    namespace: String,
    settings: Settings,
    pub(crate) locks: LockWebhooks,
}

impl Registration {
    pub(crate) fn new(client: &Client, namespace: &str, settings: &Settings) -> Self {
        Registration {
            client: client.clone(),
            api: DynamicApi::new(client, resources::validating_webhook_configurations(), ""),
            namespace: namespace.to_owned(),
            settings: settings.clone(),
            locks: LockWebhooks::default(),
        }
    }

    /// Whether a starting replica should wait for the configuration: it has no webhooks yet, or it
    /// is missing and celgate may create it.
    pub(crate) async fn is_pending(&self) -> Result<bool, ApiError> {
        match self.api.get_opt(&self.settings.name).await? {
            Some(stored) => Ok(stored.data["webhooks"].as_array().is_none_or(Vec::is_empty)),
            None => {
                let resource = resources::validating_webhook_configurations();
                authorization::is_self_allowed(&self.client, "create", &resource, "").await
            }
        }
    }

    /// Writes the configuration if it is out of date, and passes the outcome on to the locks.
    pub(crate) async fn reconcile(
        &self,
        interests: &[Interest],
        ca_bundle: &[u8],
    ) -> Result<(), RegistrationError> {
        let locks = self.locks.desired();
        let outcome = self.write(interests, locks.as_deref(), ca_bundle).await;
        if let Some(attempted) = locks {
            self.locks.report(attempted, outcome.clone());
        }
        outcome
    }

    /// Whether the API server sends celgate the requests in `namespace`, which is empty for a
    /// cluster-scoped object.
    pub(crate) fn covers_namespace(&self, namespace: &str) -> bool {
        let Settings { exclude_namespaces, watch_namespaces, .. } = &self.settings;
        let is_in = |names: &[String]| names.iter().any(|name| name == namespace);
        namespace.is_empty()
            || namespace != self.namespace
                && !is_in(exclude_namespaces)
                && (watch_namespaces.is_empty() || is_in(watch_namespaces))
    }

    /// `locks` is `None` until a new leader has checked every lock. The stored lock webhooks are
    /// then kept, so that a change of leader unlocks nothing.
    async fn write(
        &self,
        interests: &[Interest],
        locks: Option<&[LockWebhook]>,
        ca_bundle: &[u8],
    ) -> Result<(), RegistrationError> {
        let name = &self.settings.name;
        let stored = self.api.get_opt(name).await.map_err(RegistrationError::Read)?;
        let stored_locks =
            stored.iter().flat_map(|stored| LockWebhook::parse_all(&stored.data["webhooks"]));
        let locks = locks.map_or_else(|| stored_locks.collect(), <[LockWebhook]>::to_vec);
        let webhooks = self.webhooks(interests, locks, ca_bundle);
        match stored {
            Some(stored) if stored.data["webhooks"] == webhooks => return Ok(()),
            Some(mut stored) => {
                stored.data["webhooks"] = webhooks;
                self.api.replace(name, &stored).await.map_err(RegistrationError::Update)?;
            }
            None => {
                let configuration = json!({"metadata": {"name": name}, "webhooks": webhooks});
                self.api.create(configuration).await.map_err(RegistrationError::Create)?;
            }
        }
        tracing::info!(name, "registration written");
        Ok(())
    }

    /// Builds the `webhooks` field. Every default is spelled out, so that the result can be
    /// compared with what the API server stores.
    fn webhooks(&self, interests: &[Interest], locks: Vec<LockWebhook>, ca_bundle: &[u8]) -> Value {
        let webhook = |name: &str, path, failure_policy: &str, rules: Vec<Value>| {
            json!({
                "name": format!("{name}.{CELGATE_GROUP}"),
                "clientConfig": self.client_config(path, ca_bundle),
                "rules": rules,
                "failurePolicy": failure_policy,
                "matchPolicy": "Equivalent",
                "namespaceSelector": self.namespace_selector(path),
                "objectSelector": {},
                "sideEffects": "None",
                "timeoutSeconds": self.settings.webhook_timeout.as_secs(),
                "admissionReviewVersions": ["v1"],
            })
        };
        let Rules { fail, ignore } = Rules::new(interests);
        let for_policies = [("fail", "Fail", fail), ("ignore", "Ignore", ignore)].into_iter();
        let for_policies = for_policies.filter(|(.., rules)| !rules.is_empty()).map(
            |(name, failure_policy, rules)| {
                let mut webhook = webhook(name, OBJECTS_PATH, failure_policy, rules);
                webhook["matchConditions"] = self.exemptions();
                webhook
            },
        );
        let for_locks = locks.into_iter().map(|LockWebhook { name, rules, match_conditions }| {
            let mut webhook = webhook(&name, LOCKS_PATH, "Fail", rules);
            webhook["matchConditions"] = match_conditions;
            webhook
        });
        let documents = webhook("documents", DOCUMENTS_PATH, "Fail", self.document_rules());
        for_policies.chain(for_locks).chain([documents]).collect()
    }

    fn client_config(&self, path: &str, ca_bundle: &[u8]) -> Value {
        let namespace = &self.namespace;
        let name = &self.settings.name;
        let mut config = match self.settings.base_url() {
            Some(base) => json!({"url": format!("{base}{path}")}),
            None => {
                let service =
                    json!({"namespace": namespace, "name": name, "path": path, "port": 443});
                json!({"service": service})
            }
        };
        if !ca_bundle.is_empty() {
            config["caBundle"] = BASE64_STANDARD.encode(ca_bundle).into();
        }
        config
    }

    /// Documents are validated in every namespace, since an excluded namespace may hold exceptions.
    fn namespace_selector(&self, path: &str) -> Value {
        if path == DOCUMENTS_PATH {
            return json!({});
        }
        let Settings { exclude_namespaces, watch_namespaces, .. } = &self.settings;
        let others = exclude_namespaces.iter().filter(|name| **name != self.namespace);
        let excluded = Vec::from_iter([&self.namespace].into_iter().chain(others));
        let mut expressions =
            vec![json!({"key": NAMESPACE_NAME_LABEL, "operator": "NotIn", "values": excluded})];
        if !watch_namespaces.is_empty() {
            expressions.push(
                json!({"key": NAMESPACE_NAME_LABEL, "operator": "In", "values": watch_namespaces}),
            );
        }
        json!({"matchExpressions": expressions})
    }

    /// The `matchConditions` that keep critical requests from every policy, however widely it
    /// matches.
    fn exemptions(&self) -> Value {
        let is_resource = |group: &str, plural: &str| {
            format!(
                "request.resource.group == '{group}' && request.resource.resource == '{plural}'"
            )
        };
        let policies = kinds::enabled(&self.settings)
            .filter(|kind| kind.role() == Role::Policy && !kind.namespaced)
            .map(|kind| is_resource(kind.group, kind.plural));
        let leases = is_resource("coordination.k8s.io", "leases");
        let exempt = [
            // Otherwise an outage of celgate would block heartbeats, and every node would be marked
            // as lost.
            ("node-leases", format!("{leases} && request.namespace == 'kube-node-lease'")),
            // Otherwise a policy could deny the edit that fixes it.
            ("policies", Vec::from_iter(policies).join(" || ")),
            (
                "statuses",
                format!("request.resource.group == '{CELGATE_GROUP}' && has(request.subResource)"),
            ),
            // Otherwise a rule's `authorizer` check would trigger the webhook again.
            (
                "reviews",
                "request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io']"
                    .into(),
            ),
        ];
        let condition = |(name, expression)| {
            let expression = format!("!({expression})");
            json!({"name": format!("not-{name}"), "expression": expression})
        };
        exempt.into_iter().map(condition).collect()
    }

    /// The rules for celgate's own resources. They omit `DELETE`, so that a document can be removed
    /// even while celgate is down.
    fn document_rules(&self) -> Vec<Value> {
        let rule = |kind: &Kind| {
            json!({
                "apiGroups": [kind.group],
                "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE"],
                "resources": [kind.plural],
                "scope": "*",
            })
        };
        let kinds = kinds::enabled(&self.settings).chain(kinds::with_role(Role::Lock));
        kinds.map(rule).collect()
    }
}
