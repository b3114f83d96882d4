//! Builds the configuration's `webhooks`. Every default is spelled out, so that the result can be
//! compared with what the API server stores.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use celgate::internal::{API_SERVER_USER, Kind, REVIEW_GROUPS, Role};
use serde_json::{Value, json};

use super::namespaces::{Namespaces, by_name};
use super::plan::{EVENTS_GROUP, Failure, Key, Plan, Version, Webhook};
use super::rules::{Rules, Scope};
use super::{DOCUMENTS_PATH, MAX_EXPRESSION_LENGTH, OBJECT_VERSION_PATH, OBJECTS_PATH, recovery};
use crate::Settings;
use crate::locks::prevention::{LOCKS_PATH, LockWebhook};
use crate::policies::kinds::{self, CELGATE_GROUP};

const NOT_API_SERVER: &str = "not-api-server";
const NOT_EXCLUDED: &str = "not-excluded";

pub(super) struct WebhookBuilder<'a> {
    pub(super) namespace: &'a str,
    pub(super) settings: &'a Settings,
    pub(super) ca_bundle: &'a [u8],
}

impl WebhookBuilder<'_> {
    pub(super) fn build(&self, plan: &Plan, locks: Vec<LockWebhook>) -> Value {
        let for_locks = locks.into_iter().map(|lock| self.for_lock(lock));
        self.for_policies(plan)
            .into_iter()
            .chain(for_locks)
            .chain([self.for_plugin_deletions(), self.for_documents()])
            .collect()
    }

    fn for_policies(&self, plan: &Plan) -> Vec<Value> {
        let mut webhooks = Vec::new();
        let mut for_recovery = Rules::default();
        let is_recovery = recovery::expression(self.settings);
        let mut scoped = 0;
        for (key, Webhook { rules, tenant_plurals }) in &plan.0 {
            let mut conditions =
                Vec::from_iter(is_converted(&key.version).map(|it| condition("converted", it)));
            let within = recovery::rules_within(rules);
            if key.failure == Failure::Fail && !within.is_empty() {
                conditions.push(condition("not-recovery", format!("!({is_recovery})")));
                for_recovery.merge(within);
            }
            conditions.extend(
                is_tenant_resource(tenant_plurals).map(|it| condition("tenant-resource", it)),
            );
            scoped += usize::from(key.namespaces != Namespaces::All);
            webhooks.push(self.for_objects(&name(key, scoped), plan, key, rules, conditions));
        }
        if !for_recovery.is_empty() {
            let key = Key {
                namespaces: Namespaces::All,
                failure: Failure::Ignore,
                version: Version::Requested,
            };
            let conditions = vec![condition("recovery", is_recovery)];
            webhooks.push(self.for_objects(
                "recovery.ignore",
                plan,
                &key,
                &for_recovery,
                conditions,
            ));
        }
        webhooks
    }

    pub(super) fn for_objects(
        &self,
        name: &str,
        plan: &Plan,
        key: &Key,
        rules: &Rules,
        mut conditions: Vec<Value>,
    ) -> Value {
        let path = if plan.has_conversions() { OBJECT_VERSION_PATH } else { OBJECTS_PATH };
        let mut webhook = self.webhook(name, path, rules.to_json());
        if self.settings.events {
            webhook["sideEffects"] = "NoneOnDryRun".into();
        }
        if key.failure == Failure::Ignore {
            webhook["failurePolicy"] = "Ignore".into();
        }
        if plan.has_conversions() && key.version == Version::Requested {
            webhook["matchPolicy"] = "Exact".into();
        }
        // A selector applies to a Namespace too, which as a cluster-scoped object must be judged
        // even if it is not watched.
        let sends_namespaces =
            ["namespaces", "namespaces/status", "namespaces/finalize"].iter().any(|resource| {
                ["CREATE", "UPDATE", "DELETE"]
                    .iter()
                    .any(|it| rules.sends("", resource, Scope::Cluster, it))
            });
        let mut selector = vec![self.not_excluded()];
        match self.watched() {
            Some(_) if sends_namespaces => conditions.push(self.watched_or_cluster_scoped()),
            watched => selector.extend(watched),
        }
        selector.extend(key.namespaces.to_json());
        webhook["namespaceSelector"] = json!({"matchExpressions": selector});
        webhook["matchConditions"] = self.exemptions().chain(conditions).collect();
        webhook
    }

    fn for_lock(&self, LockWebhook { name, rules, match_conditions }: LockWebhook) -> Value {
        let mut webhook = self.webhook(&name, LOCKS_PATH, rules);
        let selector = Vec::from_iter([self.not_excluded()].into_iter().chain(self.watched()));
        webhook["namespaceSelector"] = json!({"matchExpressions": selector});
        // A webhook that was read back from the configuration may have these conditions already.
        let own = match_conditions
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["name"] != NOT_API_SERVER && it["name"] != NOT_EXCLUDED);
        webhook["matchConditions"] =
            own.cloned().chain([not_api_server()]).chain(self.matches_no_pattern()).collect();
        webhook
    }

    /// The webhook for celgate's own resources. It covers every namespace, since an excluded one may
    /// hold exceptions. It omits `DELETE`, so that a document can be removed while celgate is down.
    fn for_documents(&self) -> Value {
        let rule = |kind| rule_for(kind, &["CREATE", "UPDATE"]);
        let enforced = kinds::enabled(self.settings)
            .filter(|it| !kinds::is_only_audited(it.group, self.settings));
        let kinds = enforced.chain(kinds::with_role(Role::Lock));
        self.webhook("documents", DOCUMENTS_PATH, kinds.map(rule).collect())
    }

    /// Refuses to delete a Plugin that is in use. It fails open, for the same reason that the webhook
    /// for documents omits `DELETE`.
    fn for_plugin_deletions(&self) -> Value {
        let rule = |kind| rule_for(kind, &["DELETE"]);
        let rules = kinds::with_role(Role::Plugin).map(rule).collect();
        let mut webhook = self.webhook("plugin-deletions", DOCUMENTS_PATH, rules);
        webhook["failurePolicy"] = "Ignore".into();
        webhook
    }

    fn webhook(&self, name: &str, path: &str, rules: Vec<Value>) -> Value {
        json!({
            "name": format!("{name}.{CELGATE_GROUP}"),
            "clientConfig": self.client_config(path),
            "rules": rules,
            "failurePolicy": "Fail",
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "sideEffects": "None",
            "timeoutSeconds": self.settings.webhook_timeout.as_secs(),
            "admissionReviewVersions": ["v1"],
        })
    }

    pub(super) fn client_config(&self, path: &str) -> Value {
        let mut config = match self.settings.base_url() {
            Some(base) => json!({"url": format!("{base}{path}")}),
            None => {
                let name = &self.settings.name;
                json!({"service": {"namespace": self.namespace, "name": name, "path": path, "port": 443}})
            }
        };
        if !self.ca_bundle.is_empty() {
            config["caBundle"] = BASE64_STANDARD.encode(self.ca_bundle).into();
        }
        config
    }

    fn not_excluded(&self) -> Value {
        let own = self.namespace.to_owned();
        let others = self
            .settings
            .exclude_namespaces
            .iter()
            .filter(|name| **name != own && !name.contains('*'));
        by_name("NotIn", [&own].into_iter().chain(others))
    }

    /// The excluded namespaces that are patterns, which a selector cannot express.
    fn matches_no_pattern(&self) -> Option<Value> {
        let patterns = self.settings.exclude_namespaces.iter().filter(|name| name.contains('*'));
        let regex = Vec::from_iter(patterns.map(|pattern| pattern.replace('*', ".*"))).join("|");
        let namespace = selected_namespace();
        (!regex.is_empty())
            .then(|| condition(NOT_EXCLUDED, format!("!{namespace}.matches('^({regex})$')")))
    }

    fn watched(&self) -> Option<Value> {
        let names = &self.settings.watch_namespaces;
        (!names.is_empty()).then(|| by_name("In", names))
    }

    fn watched_or_cluster_scoped(&self) -> Value {
        let expression = format!(
            "!has(request.namespace) || request.namespace in {} || {}",
            json!(self.settings.watch_namespaces),
            is_resource("", "namespaces")
        );
        condition("watched", expression)
    }

    /// The `matchConditions` that keep critical requests from every policy, however widely it
    /// matches.
    fn exemptions(&self) -> impl Iterator<Item = Value> {
        let policies = kinds::enabled(self.settings)
            .filter(|kind| matches!(kind.role(), Role::Policy | Role::Shared) && !kind.namespaced)
            .map(|kind| match kind.plural {
                Kind::ANY => format!("request.resource.group == '{}'", kind.group),
                plural => is_resource(kind.group, plural),
            });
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
            ("reviews", format!("request.resource.group in {}", json!(REVIEW_GROUPS))),
        ];
        let negate =
            |(name, expression)| condition(&format!("not-{name}"), format!("!({expression})"));
        exempt.into_iter().map(negate).chain([not_api_server()]).chain(self.matches_no_pattern())
    }
}

/// Such as `fail`, `v2.converted.fail` or `scoped-1.ignore`. `scoped` numbers a webhook for some namespaces.
fn name(key: &Key, scoped: usize) -> String {
    let scoped = (key.namespaces != Namespaces::All).then(|| format!("scoped-{scoped}"));
    let version = match &key.version {
        Version::Requested => None,
        Version::Converted(version) => Some(format!("{version}.converted")),
        Version::ConvertedEvents => Some("converted-events".to_owned()),
        Version::ConvertedCoreEvents => Some("converted-core-events".to_owned()),
        Version::ConvertedOther => Some("converted".to_owned()),
    };
    let failure = match key.failure {
        Failure::Fail => "fail",
        Failure::FailForNodes => "nodes.fail",
        Failure::Ignore => "ignore",
    };
    Vec::from_iter(scoped.as_deref().into_iter().chain(version.as_deref()).chain([failure]))
        .join(".")
}

/// CEL that is true if the request was not made in `version`, since another webhook sends those.
fn is_converted(version: &Version) -> Option<String> {
    let is_event = format!("request.requestResource.group == '{EVENTS_GROUP}'");
    match version {
        Version::Requested | Version::ConvertedOther => None,
        Version::Converted(version) => {
            Some(format!("request.requestResource.version != '{version}'"))
        }
        Version::ConvertedEvents => Some(format!("!({is_event})")),
        Version::ConvertedCoreEvents => Some(is_event),
    }
}

/// CEL for the namespace that a `namespaceSelector` looks at, which is empty if there is none.
pub(super) fn selected_namespace() -> String {
    format!("({} ? request.?name : request.?namespace).orValue('')", is_resource("", "namespaces"))
}

/// CEL that is true if a request in a tenant's namespace is for one of that tenant's own resources.
pub(super) fn is_tenant_resource(plurals: &BTreeMap<String, BTreeSet<String>>) -> Option<String> {
    let expression = format!(
        "{}[request.namespace].exists(it, it in ['*', request.resource.resource])",
        json!(plurals)
    );
    (!plurals.is_empty() && expression.len() <= MAX_EXPRESSION_LENGTH).then_some(expression)
}

/// The API server exits if one of its writes is refused while it starts.
fn not_api_server() -> Value {
    let expression = format!("request.userInfo.?username.orValue('') != '{API_SERVER_USER}'");
    condition(NOT_API_SERVER, expression)
}

pub(super) fn is_resource(group: &str, plural: &str) -> String {
    format!("request.resource.group == '{group}' && request.resource.resource == '{plural}'")
}

pub(super) fn condition(name: &str, expression: String) -> Value {
    json!({"name": name, "expression": expression})
}

fn rule_for(kind: &Kind, operations: &[&str]) -> Value {
    json!({
        "apiGroups": [kind.group],
        "apiVersions": ["*"],
        "operations": operations,
        "resources": [kind.plural],
        "scope": "*",
    })
}
