//! The ValidatingWebhookConfiguration, which tells the API server what to send.

pub(crate) mod rules;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::Interest;
use kube::Client;
use kube::api::{ApiResource, PostParams};
use serde_json::{Value, json};

use crate::Settings;
use crate::client::authorization;
use crate::client::dynamic::{self as api, Objects};
use crate::locks;
use crate::locks::prevention::{Entry, LOCKS_PATH, LockEntries};
use crate::policies::documents::{Kind, OWN_GROUP, Role};
use crate::registration::rules::rules;

pub(crate) const OBJECTS_PATH: &str = "/validate";
pub(crate) const DOCUMENTS_PATH: &str = "/validate-document";
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub(crate) struct Registration {
    client: Client,
    objects: Objects,
    namespace: String,
    settings: Settings,
    pub(crate) locks: LockEntries,
}

impl Registration {
    pub(crate) fn new(client: &Client, namespace: &str, settings: &Settings) -> Self {
        Registration {
            client: client.clone(),
            objects: Objects::new(client, configurations(), ""),
            namespace: namespace.to_owned(),
            settings: settings.clone(),
            locks: LockEntries::default(),
        }
    }

    /// Whether there is anything to wait for at the start: it is empty, or is about to be made.
    pub(crate) async fn is_pending(&self) -> Result<bool, String> {
        match self.objects.find(&self.settings.name).await? {
            Some(stored) => Ok(stored.data["webhooks"].as_array().is_none_or(Vec::is_empty)),
            None => authorization::may_self(&self.client, "create", &configurations(), "").await,
        }
    }

    /// Writes it, unless it is as it should be.
    pub(crate) async fn keep(
        &self,
        interests: &[Interest],
        ca_bundle: &[u8],
    ) -> Result<(), String> {
        let locks = self.locks.wanted();
        let outcome = self.write(interests, locks.as_deref(), ca_bundle).await;
        locks.into_iter().for_each(|tried| self.locks.report(tried, outcome.clone()));
        outcome
    }

    /// Whether requests in a namespace, or with "" in none, are sent.
    pub(crate) fn judges(&self, namespace: &str) -> bool {
        let Settings { exclude_namespaces, watch_namespaces, .. } = &self.settings;
        let is_among = |names: &[String]| names.iter().any(|name| name == namespace);
        namespace.is_empty()
            || namespace != self.namespace
                && !is_among(exclude_namespaces)
                && (watch_namespaces.is_empty() || is_among(watch_namespaces))
    }

    /// Until a new leader knows the `locks`, their entries stay as the last one left them.
    async fn write(
        &self,
        interests: &[Interest],
        locks: Option<&[Entry]>,
        ca_bundle: &[u8],
    ) -> Result<(), String> {
        let name = &self.settings.name;
        let stored = self.objects.find(name).await?;
        let earlier = stored.iter().flat_map(|it| LockEntries::among(&it.data["webhooks"]));
        let locks = locks.map_or_else(|| earlier.collect(), <[Entry]>::to_vec);
        let webhooks = self.webhooks(interests, locks, ca_bundle);
        match stored {
            Some(stored) if stored.data["webhooks"] == webhooks => return Ok(()),
            Some(mut stored) => {
                stored.data["webhooks"] = webhooks;
                api::call(self.objects.api.replace(name, &PostParams::default(), &stored)).await?;
            }
            None => {
                let whole = json!({"metadata": {"name": name}, "webhooks": webhooks});
                let made = self.objects.create(whole, false).await;
                made.map_err(|cause| format!("it does not exist, and cannot be made: {cause}"))?;
            }
        }
        tracing::info!(name, "registration written");
        Ok(())
    }

    /// Every default is written out, so that what is stored can be compared with this.
    fn webhooks(&self, interests: &[Interest], locks: Vec<Entry>, ca_bundle: &[u8]) -> Value {
        let entry = |name: &str, path, failure_policy: &str, rules: Vec<Value>| {
            json!({
                "name": format!("{name}.{OWN_GROUP}"),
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
        let (failing, ignoring) = rules(interests);
        let judging = [("fail", "Fail", failing), ("ignore", "Ignore", ignoring)].into_iter();
        let judging =
            judging.filter(|(.., rules)| !rules.is_empty()).map(|(name, failure, rules)| {
                let mut entry = entry(name, OBJECTS_PATH, failure, rules);
                entry["matchConditions"] = self.exemptions();
                entry
            });
        let locking = locks.into_iter().map(|Entry { name, rules, conditions }| {
            let mut entry = entry(&name, LOCKS_PATH, "Fail", rules);
            entry["matchConditions"] = conditions;
            entry
        });
        let documents = entry("documents", DOCUMENTS_PATH, "Fail", self.document_rules());
        judging.chain(locking).chain([documents]).collect()
    }

    fn client_config(&self, path: &str, ca_bundle: &[u8]) -> Value {
        let (namespace, name) = (&self.namespace, &self.settings.name);
        let mut config = match self.settings.base_url() {
            Some(base) => json!({"url": format!("{base}{path}")}),
            None => {
                json!({"service": {"namespace": namespace, "name": name, "path": path, "port": 443}})
            }
        };
        if !ca_bundle.is_empty() {
            config["caBundle"] = BASE64_STANDARD.encode(ca_bundle).into();
        }
        config
    }

    /// Documents are checked in every namespace, since the excluded ones may hold exceptions.
    fn namespace_selector(&self, path: &str) -> Value {
        if path == DOCUMENTS_PATH {
            return json!({});
        }
        let Settings { exclude_namespaces, watch_namespaces, .. } = &self.settings;
        let others = exclude_namespaces.iter().filter(|name| **name != self.namespace);
        let excluded = Vec::from_iter([&self.namespace].into_iter().chain(others));
        let mut all = vec![json!({"key": NAMESPACE_NAME, "operator": "NotIn", "values": excluded})];
        if !watch_namespaces.is_empty() {
            all.push(json!({"key": NAMESPACE_NAME, "operator": "In", "values": watch_namespaces}));
        }
        json!({"matchExpressions": all})
    }

    /// What no policy may hold up, however widely it matches.
    fn exemptions(&self) -> Value {
        let is = |group: &str, plural: &str| {
            format!(
                "request.resource.group == '{group}' && request.resource.resource == '{plural}'"
            )
        };
        let policies = Kind::enabled(&self.settings)
            .filter(|kind| kind.role == Role::Policy && !kind.namespaced)
            .map(|kind| is(kind.group, kind.plural));
        let leases = is("coordination.k8s.io", "leases");
        let exempt = [
            // Or a dead webhook would mark every node as lost.
            ("node-leases", format!("{leases} && request.namespace == 'kube-node-lease'")),
            // Or a policy could forbid its own repair.
            ("policies", Vec::from_iter(policies).join(" || ")),
            (
                "statuses",
                format!("request.resource.group == '{OWN_GROUP}' && has(request.subResource)"),
            ),
            // Or `authorizer` would call itself.
            (
                "reviews",
                "request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io']"
                    .into(),
            ),
        ];
        let condition = |(name, test)| json!({"name": format!("not-{name}"), "expression": format!("!({test})")});
        exempt.into_iter().map(condition).collect()
    }

    /// A deletion is never sent, so a document can be removed even while celgate is down.
    fn document_rules(&self) -> Vec<Value> {
        let rule = |(group, plural)| {
            json!({
                "apiGroups": [group],
                "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE"],
                "resources": [plural],
                "scope": "*",
            })
        };
        let kinds = Kind::enabled(&self.settings).map(|kind| (kind.group, kind.plural));
        kinds.chain([(OWN_GROUP, locks::PLURAL)]).map(rule).collect()
    }
}

fn configurations() -> ApiResource {
    let (kind, plural) = ("ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
    api::resource("admissionregistration.k8s.io/v1", kind, plural)
}
