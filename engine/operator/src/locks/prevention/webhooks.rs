//! The locks' webhooks in the ValidatingWebhookConfiguration. Their `matchConditions` select only
//! the locked objects, so an outage of celgate blocks no other object, no repair and no garbage
//! collection.

use std::collections::{BTreeMap, BTreeSet};

use celgate::internal::lock::COLLECTORS;
use kube::api::ApiResource;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use crate::locks::location::Location;
use crate::policies::kinds::CELGATE_GROUP;
use crate::registration::{MAX_EXPRESSION_LENGTH, RegistrationError};

pub(crate) const LOCKS_PATH: &str = "/validate-lock";
const NAME_SUFFIX: &str = "locks";

/// CEL that computes [`Location::key`] for a request. It reads `oldObject`, because the request has
/// no name when a whole collection is deleted.
const KEY_EXPRESSION: &str = "request.resource.group + '/' + request.resource.resource + '/' + \
    (has(oldObject.metadata.namespace) ? oldObject.metadata.namespace : '') + '/' + oldObject.metadata.name";

/// An object whose drift a lock prevents.
pub(super) struct LockedObject {
    pub(super) location: Location,
    /// The user name of the lock's ServiceAccount.
    pub(super) user: String,
    pub(super) subresources: Vec<&'static str>,
    pub(super) prevents_deletion: bool,
}

/// The parts of one webhook that depend on the locks.
#[derive(Clone, PartialEq)]
pub(crate) struct LockWebhook {
    /// The webhook's name, without the suffix `.celgate.dev`.
    pub(crate) name: String,
    pub(crate) rules: Vec<Value>,
    pub(crate) match_conditions: Value,
}

/// Passes the desired webhooks from [`RegistrationSync`](super::RegistrationSync) to the leader's
/// loop, which alone writes the configuration, and passes the outcome back.
#[derive(Default)]
pub(crate) struct LockWebhooks {
    /// `None` until this replica leads and has checked every lock.
    desired: watch::Sender<Option<Vec<LockWebhook>>>,
    changed: Notify,
    last_attempt: watch::Sender<Option<Attempt>>,
}

/// The last attempt to write the configuration.
struct Attempt {
    webhooks: Vec<LockWebhook>,
    result: Result<(), RegistrationError>,
}

impl LockWebhooks {
    pub(crate) fn desired(&self) -> Option<Vec<LockWebhook>> {
        self.desired.borrow().clone()
    }

    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Records the outcome of an attempt to write `webhooks`.
    pub(crate) fn report(&self, webhooks: Vec<LockWebhook>, result: Result<(), RegistrationError>) {
        self.last_attempt.send_replace(Some(Attempt { webhooks, result }));
    }

    /// Asks for webhooks that cover `locked`, and waits until the leader has tried to write them.
    pub(super) async fn register(&self, locked: &[LockedObject]) -> Result<(), RegistrationError> {
        let desired = webhooks_for(locked);
        if self.desired.send_replace(Some(desired.clone())).as_ref() != Some(&desired) {
            self.changed.notify_one();
        }
        let mut attempts = self.last_attempt.subscribe();
        let is_for_desired = |attempt: &Option<Attempt>| {
            attempt.as_ref().is_some_and(|attempt| attempt.webhooks == desired)
        };
        let attempt = attempts.wait_for(is_for_desired).await;
        attempt.ok().and_then(|attempt| Some(attempt.as_ref()?.result.clone())).unwrap_or(Ok(()))
    }

    /// Call this on losing leadership, since the state would be stale if this replica leads again.
    pub(super) fn reset(&self) {
        self.desired.send_replace(None);
        self.last_attempt.send_replace(None);
    }
}

impl LockWebhook {
    /// Picks the locks' webhooks out of a stored configuration's `webhooks`.
    pub(crate) fn parse_all(webhooks: &Value) -> impl Iterator<Item = LockWebhook> {
        webhooks.as_array().into_iter().flatten().filter_map(|webhook| {
            let name = webhook["name"].as_str()?.strip_suffix(CELGATE_GROUP)?.strip_suffix('.')?;
            let rules = webhook["rules"].as_array()?;
            name.ends_with(NAME_SUFFIX).then(|| LockWebhook {
                name: name.into(),
                rules: rules.clone(),
                match_conditions: webhook["matchConditions"].clone(),
            })
        })
    }
}

/// Builds one webhook for each API version. The API server converts an object to a single version
/// for each webhook, and a lock needs the object in the version that the lock names.
fn webhooks_for(locked: &[LockedObject]) -> Vec<LockWebhook> {
    let mut by_version: BTreeMap<&str, Vec<&LockedObject>> = BTreeMap::new();
    for object in locked {
        by_version.entry(&object.location.resource.version).or_default().push(object);
    }
    let webhook = |(version, locked): (&str, Vec<&LockedObject>)| LockWebhook {
        name: format!("{version}.{NAME_SUFFIX}"),
        rules: rules(version, &locked),
        match_conditions: match_conditions(&locked),
    };
    by_version.into_iter().map(webhook).collect()
}

fn rules(version: &str, locked: &[&LockedObject]) -> Vec<Value> {
    let mut resources: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for LockedObject { location, subresources, prevents_deletion, .. } in locked {
        let ApiResource { group, plural, .. } = &location.resource;
        let subresource_names =
            subresources.iter().map(|subresource| format!("{plural}/{subresource}"));
        resources
            .entry((group, "UPDATE"))
            .or_default()
            .extend(subresource_names.chain([plural.clone()]));
        if *prevents_deletion {
            resources.entry((group, "DELETE")).or_default().insert(plural.clone());
        }
    }
    let rule = |((group, operation), resources)| {
        json!({
            "apiGroups": [group],
            "apiVersions": [version],
            "operations": [operation],
            "resources": resources,
            "scope": "*",
        })
    };
    resources.into_iter().map(rule).collect()
}

/// Builds the `matchConditions`. A JSON list of strings is also a valid CEL list. A condition that
/// would be too long is left out, which only sends the webhook more requests.
fn match_conditions(locked: &[&LockedObject]) -> Value {
    let mut users: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for object in locked {
        users.entry(object.location.key()).or_default().insert(&object.user);
    }
    // An account's writes skip the webhook only if no other account locks the same object.
    let single_account = users.iter().filter(|(_, users)| users.len() == 1);
    let repairs = single_account
        .flat_map(|(key, users)| users.iter().map(move |user| format!("{key} {user}")));
    let repairs = Value::from_iter(repairs);
    let keys = json!(Vec::from_iter(users.keys()));
    let all = [
        ("locked", format!("oldObject != null && ({KEY_EXPRESSION}) in {keys}")),
        ("not-garbage", format!("!(request.userInfo.username in {})", json!(COLLECTORS))),
        (
            "not-a-repair",
            format!(
                "oldObject != null && !(({KEY_EXPRESSION} + ' ' + request.userInfo.username) in {repairs})"
            ),
        ),
    ];
    let fitting =
        all.into_iter().filter(|(_, expression)| expression.len() <= MAX_EXPRESSION_LENGTH);
    fitting.map(|(name, expression)| json!({"name": name, "expression": expression})).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::resources;

    fn locked(api_version: &str, plural: &str, name: String) -> LockedObject {
        let location = Location {
            resource: resources::new(api_version, "", plural),
            namespace: "a".into(),
            name,
        };
        LockedObject {
            location,
            user: "u".into(),
            subresources: Vec::new(),
            prevents_deletion: true,
        }
    }

    #[test]
    fn each_version_has_a_webhook_that_is_recognised_when_stored() {
        let both = ["autoscaling/v1", "autoscaling/v2"]
            .map(|version| locked(version, "scalers", "x".into()));
        let names = Vec::from_iter(webhooks_for(&both).into_iter().map(|webhook| webhook.name));
        assert_eq!(names, ["v1.locks", "v2.locks"]);
        let stored = ["fail", "v1.locks"]
            .map(|name| json!({"name": format!("{name}.celgate.dev"), "rules": []}));
        let found =
            Vec::from_iter(LockWebhook::parse_all(&json!(stored)).map(|webhook| webhook.name));
        assert_eq!(found, ["v1.locks"]);
    }

    #[test]
    fn too_many_objects_to_list_are_all_sent() {
        let many =
            Vec::from_iter((0..9000).map(|index| locked("v1", "configmaps", index.to_string())));
        let match_conditions = webhooks_for(&many).remove(0).match_conditions;
        assert_eq!(match_conditions.as_array().unwrap().len(), 1);
        assert_eq!(match_conditions[0]["name"], "not-garbage");
    }
}
