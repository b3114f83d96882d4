//! Divides what the policies match among a bounded number of webhooks.
//!
//! A webhook has one `failurePolicy` and one `namespaceSelector`, and gets an object in one version. So
//! policies that differ in any of those need different webhooks. Past the bounds, webhooks are merged,
//! which only ever sends celgate more.

use std::collections::{BTreeMap, BTreeSet};

use celgate::Interest;
use celgate::internal::{self, ScopedInterest};
use celgate_types::names::is_dns_label;

use super::namespaces::Namespaces;
use super::recovery::is_node_resource;
use super::rules::{ANY, Apis, Rules, Scope, split};

/// How many versions get webhooks of their own.
const MAX_VERSIONS: usize = 8;
/// How many webhooks keep their own selection of namespaces.
const MAX_SCOPED_WEBHOOKS: usize = 24;
/// Tenants' rules that are longer in JSON become a wildcard, or one tenant could make the
/// configuration too large to store.
const MAX_TENANT_RULE_BYTES: usize = 8 << 10;
const MAX_TENANT_VERSIONS: usize = 64;
const MAX_TENANT_PLURALS: usize = 32;

/// Groups whose resources are served in one version, apart from the core group's `events`.
const SINGLE_VERSION_GROUPS: [&str; 5] =
    ["", "apps", "batch", "policy", "rbac.authorization.k8s.io"];
/// Serves the core group's `events` with other fields, but under the same version.
pub(super) const EVENTS_GROUP: &str = "events.k8s.io";
const ALL_OPERATIONS: [&str; 4] = ["CREATE", "UPDATE", "DELETE", "CONNECT"];

/// What happens to a request while celgate is down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Failure {
    /// It is refused, unless it is needed for [recovery](super::recovery).
    Fail,
    /// It is refused, since a rule names the resource through which a Node joins.
    FailForNodes,
    Ignore,
}

/// The version in which a webhook gets objects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    Requested,
    /// This one, for the requests that were made in another.
    Converted(String),
    /// That of [`EVENTS_GROUP`].
    ConvertedEvents,
    /// That of the core group's `events`.
    ConvertedCoreEvents,
    /// Any of those beyond [`MAX_VERSIONS`].
    ConvertedOther,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) namespaces: Namespaces,
    pub(super) failure: Failure,
    pub(super) version: Version,
}

#[derive(Default)]
pub(super) struct Webhook {
    pub(super) rules: Rules,
    /// Where tenants with different rules share the webhook, each one's own resources.
    pub(super) tenant_plurals: BTreeMap<String, BTreeSet<String>>,
}

/// The webhooks for one set of policies.
pub(crate) struct Plan(pub(super) BTreeMap<Key, Webhook>);

impl Plan {
    pub(crate) fn new(policies: &[ScopedInterest]) -> Plan {
        let versions = own_versions(policies);
        let mut wanted: BTreeMap<Key, Rules> = BTreeMap::new();
        for policy in policies {
            for namespaces in Namespaces::of(&policy.namespaces) {
                policy.interests.iter().for_each(|it| add(&mut wanted, &namespaces, it, &versions));
            }
        }
        let needed = wanted.iter().map(|(key, rules)| {
            let covering = Vec::from_iter(key.covering().filter_map(|key| wanted.get(&key)));
            (key.clone(), bounded(key, rules.without_covered(&covering)))
        });
        let grouped = group_by_rules(needed.filter(|(_, rules)| !rules.is_empty()));
        let (for_all, scoped): (Vec<_>, Vec<_>) =
            grouped.into_iter().partition(|(key, _)| key.namespaces == Namespaces::All);
        let mut scoped = scoped.into_iter();
        let kept = for_all.into_iter().chain(scoped.by_ref().take(MAX_SCOPED_WEBHOOKS));
        let mut plan =
            Plan(kept.map(|(key, rules)| (key, Webhook { rules, ..Webhook::default() })).collect());
        for (key, merged) in merge(scoped) {
            let webhook = plan.0.entry(key).or_default();
            webhook.rules.merge(merged.rules);
            webhook.tenant_plurals = merged.tenant_plurals;
        }
        plan
    }

    /// Whether the API server converts objects for some webhook, so that one request can make a call
    /// for each of several versions.
    pub(super) fn has_conversions(&self) -> bool {
        self.0.keys().any(|key| key.version != Version::Requested)
    }
}

impl Key {
    /// The other webhooks that make this one's rules needless, since any call runs every policy.
    fn covering(&self) -> impl Iterator<Item = Key> {
        let failures = [Failure::Fail, self.failure].into_iter();
        let failures = failures.filter(|_| self.failure != Failure::FailForNodes);
        let keys = failures.flat_map(|failure| {
            [Namespaces::All, self.namespaces.clone()].map(|namespaces| Key {
                namespaces,
                failure,
                version: self.version.clone(),
            })
        });
        keys.filter(move |key| key != self)
    }

    /// The same failure and version, for `namespaces`.
    fn with(&self, namespaces: Namespaces) -> Key {
        Key { namespaces, failure: self.failure, version: self.version.clone() }
    }
}

/// The versions that get webhooks of their own. An administrator's come before a tenant's, and short
/// ones, which are the usual ones, before long ones.
fn own_versions(policies: &[ScopedInterest]) -> BTreeSet<&str> {
    let mut ranked = BTreeSet::new();
    for policy in policies {
        let is_tenant = matches!(policy.namespaces, internal::Namespaces::Own(_));
        let convertible = policy
            .interests
            .iter()
            .filter(|it| it.groups.iter().any(|group| is_convertible(group)));
        let versions = convertible.flat_map(convertible_versions);
        ranked.extend(versions.map(|version| (is_tenant, version.len(), version)));
    }
    let mut versions = BTreeSet::new();
    let distinct =
        ranked.into_iter().map(|(.., version)| version).filter(|it| versions.insert(*it));
    distinct.take(MAX_VERSIONS).collect()
}

fn is_convertible(group: &str) -> bool {
    group != EVENTS_GROUP && !SINGLE_VERSION_GROUPS.contains(&group)
}

fn lists_core_events(interest: &Interest) -> bool {
    interest.groups.iter().any(String::is_empty)
        && interest.resources.iter().any(|it| ["events", ANY].contains(&split(it).0))
}

/// A rule for every version takes a request as it was made. No API has a version that is not a label.
fn convertible_versions(interest: &Interest) -> impl Iterator<Item = &str> {
    let has_wildcard = interest.versions.iter().any(|version| version == ANY);
    interest.versions.iter().map(String::as_str).filter(move |it| !has_wildcard && is_dns_label(it))
}

/// Adds one rule of a policy to each webhook that must carry it.
fn add(
    wanted: &mut BTreeMap<Key, Rules>,
    namespaces: &Namespaces,
    interest: &Interest,
    own_versions: &BTreeSet<&str>,
) {
    let scope = match (interest.namespaced, namespaces) {
        (Some(false), Namespaces::Tenants(_)) => return,
        (Some(true), _) | (None, Namespaces::Tenants(_)) => Scope::Namespaced,
        (Some(false), _) => Scope::Cluster,
        (None, _) => Scope::Any,
    };
    let failure = if interest.ignores_errors { Failure::Ignore } else { Failure::Fail };
    let operations = Vec::from_iter(interest.operations.iter().map(|it| it.as_str()));
    let mut insert = |version: Version, groups: &[&str], versions: &[&str], resources: &[&str]| {
        let apis = Apis::new(groups, versions, scope);
        let (for_nodes, others): (Vec<&str>, Vec<&str>) = resources.iter().partition(|resource| {
            failure == Failure::Fail
                && scope != Scope::Namespaced
                && is_node_resource(groups, split(resource).0)
        });
        let nodes = Key {
            namespaces: Namespaces::All,
            failure: Failure::FailForNodes,
            version: version.clone(),
        };
        wanted.entry(nodes).or_default().insert(apis.clone(), &for_nodes, &operations);
        let key = Key { namespaces: namespaces.clone(), failure, version };
        wanted.entry(key).or_default().insert(apis, &others, &operations);
    };
    // An invalid policy can list an empty version or resource, which matches nothing.
    let [versions, resources] = [&interest.versions, &interest.resources].map(|listed| {
        Vec::from_iter(listed.iter().map(String::as_str).filter(|it| !it.is_empty()))
    });
    let groups = Vec::from_iter(interest.groups.iter().map(String::as_str));
    insert(Version::Requested, &groups, &versions, &resources);

    let convertible = Vec::from_iter(groups.iter().copied().filter(|group| is_convertible(group)));
    let (own, others): (BTreeSet<&str>, BTreeSet<&str>) =
        convertible_versions(interest).partition(|version| own_versions.contains(version));
    let others = (Version::ConvertedOther, Vec::from_iter(others));
    let own =
        own.into_iter().map(|version| (Version::Converted(version.to_owned()), vec![version]));
    for (version, listed) in own.chain([others]) {
        insert(version, &convertible, &listed, &resources);
    }
    if groups.contains(&EVENTS_GROUP) {
        insert(Version::ConvertedEvents, &[EVENTS_GROUP], &versions, &resources);
    }
    if lists_core_events(interest) {
        insert(Version::ConvertedCoreEvents, &[""], &versions, &["events"]);
    }
}

/// Replaces tenants' rules that are too long with a wildcard.
fn bounded(key: &Key, rules: Rules) -> Rules {
    if !matches!(key.namespaces, Namespaces::Tenants(_))
        || serde_json::Value::from(rules.to_json()).to_string().len() <= MAX_TENANT_RULE_BYTES
    {
        return rules;
    }
    let versions = match key.version {
        Version::Requested | Version::ConvertedEvents | Version::ConvertedCoreEvents => vec![ANY],
        _ => rules
            .versions()
            .into_iter()
            .filter(|it| is_dns_label(it))
            .take(MAX_TENANT_VERSIONS)
            .collect(),
    };
    let group = match key.version {
        Version::ConvertedEvents => EVENTS_GROUP,
        Version::ConvertedCoreEvents => "",
        _ => ANY,
    };
    let mut wildcard = Rules::default();
    wildcard.insert(Apis::new(&[group], &versions, Scope::Namespaced), &["*/*"], &ALL_OPERATIONS);
    wildcard
}

/// Lets the namespaces that have the same rules share a webhook.
fn group_by_rules(webhooks: impl Iterator<Item = (Key, Rules)>) -> BTreeMap<Key, Rules> {
    let mut groups: BTreeMap<(Key, Rules), Namespaces> = BTreeMap::new();
    for (key, rules) in webhooks {
        let unnamed = key.namespaces.without_names();
        groups
            .entry((key.with(unnamed.clone()), rules))
            .or_insert(unnamed)
            .add_names(key.namespaces);
    }
    groups.into_iter().map(|((key, rules), namespaces)| (key.with(namespaces), rules)).collect()
}

/// Merges webhooks by failure and version. Those for named namespaces stay within those names.
fn merge(webhooks: impl Iterator<Item = (Key, Rules)>) -> impl Iterator<Item = (Key, Webhook)> {
    let mut groups: BTreeMap<Key, (Namespaces, Webhook)> = BTreeMap::new();
    for (key, rules) in webhooks {
        let unnamed = match key.namespaces {
            Namespaces::Selected(_) => Namespaces::All,
            _ => key.namespaces.without_names(),
        };
        let (namespaces, merged) =
            groups.entry(key.with(unnamed.clone())).or_insert((unnamed, Webhook::default()));
        if let (Namespaces::Tenants(names), Version::Requested) = (&key.namespaces, &key.version) {
            let plurals = Some(rules.plurals()).filter(|it| it.len() <= MAX_TENANT_PLURALS);
            let plurals = plurals.filter(|it| it.iter().all(|plural| is_dns_label(plural)));
            let plurals =
                BTreeSet::from_iter(plurals.unwrap_or([ANY].into()).into_iter().map(str::to_owned));
            merged.tenant_plurals.extend(names.iter().map(|name| (name.clone(), plurals.clone())));
        }
        merged.rules.merge(rules);
        namespaces.add_names(key.namespaces);
    }
    groups.into_iter().map(|(key, (namespaces, merged))| {
        (key.with(namespaces), Webhook { rules: bounded(&key, merged.rules), ..merged })
    })
}
