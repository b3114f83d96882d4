//! The locks' entries in the registration. They send only the locked objects, so that while
//! celgate is down nothing else is held up, and neither are repairs or garbage collection.

use std::collections::{BTreeMap, BTreeSet};

use celgate::lock::COLLECTORS;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use crate::locks::location::Place;
use crate::policies::documents::OWN_GROUP;

pub(crate) const LOCKS_PATH: &str = "/validate-lock";
const NAME: &str = "locks";

/// Kubernetes takes an expression of up to 100,000 characters.
const LONGEST_LIST: usize = 90_000;

/// As [`Place::key`]. When a collection is deleted, only the old object has a name.
const KEY: &str = "request.resource.group + '/' + request.resource.resource + '/' + \
    (has(oldObject.metadata.namespace) ? oldObject.metadata.namespace : '') + '/' + oldObject.metadata.name";

/// An object that a lock prevents drift of.
pub(super) struct Locked {
    pub(super) place: Place,
    pub(super) user: String,
    pub(super) subresources: Vec<&'static str>,
    pub(super) is_kept_from_deletion: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Entry {
    /// Without celgate's domain.
    pub(crate) name: String,
    pub(crate) rules: Vec<Value>,
    pub(crate) conditions: Value,
}

/// What the overseer wants registered, and what has come of that.
#[derive(Default)]
pub(crate) struct LockEntries {
    /// `None` until this replica leads and has looked at every lock.
    wanted: watch::Sender<Option<Vec<Entry>>>,
    changed: Notify,
    outcome: watch::Sender<Option<Tried>>,
}

type Tried = (Vec<Entry>, Result<(), String>);

impl LockEntries {
    pub(crate) fn wanted(&self) -> Option<Vec<Entry>> {
        self.wanted.borrow().clone()
    }

    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }

    pub(crate) fn report(&self, written: Vec<Entry>, outcome: Result<(), String>) {
        self.outcome.send_replace(Some((written, outcome)));
    }

    /// Those in a stored registration.
    pub(crate) fn among(webhooks: &Value) -> impl Iterator<Item = Entry> {
        webhooks.as_array().into_iter().flatten().filter_map(|webhook| {
            let name = webhook["name"].as_str()?.strip_suffix(OWN_GROUP)?.strip_suffix('.')?;
            let (rules, conditions) = (webhook["rules"].as_array()?, &webhook["matchConditions"]);
            let entry = || Entry {
                name: name.into(),
                rules: rules.clone(),
                conditions: conditions.clone(),
            };
            name.ends_with(NAME).then(entry)
        })
    }

    /// Returns once the leader has tried to write them.
    pub(super) async fn register(&self, locked: &[Locked]) -> Result<(), String> {
        let entries = entries(locked);
        if self.wanted.send_replace(Some(entries.clone())).as_ref() != Some(&entries) {
            self.changed.notify_one();
        }
        let mut outcome = self.outcome.subscribe();
        let tried = outcome.wait_for(|it| it.as_ref().is_some_and(|it| it.0 == entries)).await;
        tried.ok().and_then(|it| it.as_ref().map(|it| it.1.clone())).unwrap_or(Ok(()))
    }

    /// What this replica knew will be stale if it leads again.
    pub(super) fn forget(&self) {
        self.wanted.send_replace(None);
        self.outcome.send_replace(None);
    }
}

/// One for each version, since the API server converts an object once for an entry, and a lock
/// needs it in its own version.
fn entries(locked: &[Locked]) -> Vec<Entry> {
    let mut by_version: BTreeMap<&str, Vec<&Locked>> = BTreeMap::new();
    for it in locked {
        by_version.entry(&it.place.resource.version).or_default().push(it);
    }
    let entry = |(version, locked): (&str, Vec<&Locked>)| Entry {
        name: format!("{version}.{NAME}"),
        rules: rules(version, &locked),
        conditions: conditions(&locked),
    };
    by_version.into_iter().map(entry).collect()
}

fn rules(version: &str, locked: &[&Locked]) -> Vec<Value> {
    let mut resources: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for Locked { place, subresources, is_kept_from_deletion, .. } in locked {
        let (group, plural) = (&place.resource.group, &place.resource.plural);
        let below = subresources.iter().map(|subresource| format!("{plural}/{subresource}"));
        resources.entry((group, "UPDATE")).or_default().extend(below.chain([plural.clone()]));
        if *is_kept_from_deletion {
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

/// A JSON list of names is also one in CEL. A list that is too long is left out, which only sends more.
fn conditions(locked: &[&Locked]) -> Value {
    let mut users: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for it in locked {
        users.entry(it.place.key()).or_default().insert(&it.user);
    }
    let sole = users.iter().filter(|(_, users)| users.len() == 1);
    let repairs = sole.flat_map(|(key, users)| users.iter().map(move |it| format!("{key} {it}")));
    let (keys, repairs) = (json!(Vec::from_iter(users.keys())), Value::from_iter(repairs));
    let all = [
        ("locked", format!("oldObject != null && ({KEY}) in {keys}")),
        ("not-garbage", format!("!(request.userInfo.username in {})", json!(COLLECTORS))),
        (
            "not-a-repair",
            format!(
                "oldObject != null && !(({KEY} + ' ' + request.userInfo.username) in {repairs})"
            ),
        ),
    ];
    let fitting = all.into_iter().filter(|(_, expression)| expression.len() <= LONGEST_LIST);
    fitting.map(|(name, expression)| json!({"name": name, "expression": expression})).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::dynamic as api;

    fn locked(api_version: &str, plural: &str, name: String) -> Locked {
        let place =
            Place { resource: api::resource(api_version, "", plural), namespace: "a".into(), name };
        Locked { place, user: "u".into(), subresources: Vec::new(), is_kept_from_deletion: true }
    }

    #[test]
    fn each_version_has_an_entry_that_is_known_as_the_locks() {
        let both = ["autoscaling/v1", "autoscaling/v2"].map(|it| locked(it, "scalers", "x".into()));
        let names = Vec::from_iter(entries(&both).into_iter().map(|entry| entry.name));
        assert_eq!(names, ["v1.locks", "v2.locks"]);
        let stored = ["fail", "v1.locks"]
            .map(|it| json!({"name": format!("{it}.celgate.dev"), "rules": []}));
        let found = Vec::from_iter(LockEntries::among(&json!(stored)).map(|entry| entry.name));
        assert_eq!(found, ["v1.locks"]);
    }

    #[test]
    fn too_many_objects_to_list_are_all_sent() {
        let many = Vec::from_iter((0..9000).map(|it| locked("v1", "configmaps", it.to_string())));
        let conditions = entries(&many).remove(0).conditions;
        assert_eq!(conditions.as_array().unwrap().len(), 1);
        assert_eq!(conditions[0]["name"], "not-garbage");
    }
}
