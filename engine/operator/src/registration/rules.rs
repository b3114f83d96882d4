//! The `rules` of one webhook.
//!
//! The API server rejects a rule whose items overlap, and with it the whole configuration. So what a
//! wildcard covers is dropped. A rule's groups and versions are never multiplied out, which keeps the
//! work linear in the size of a policy.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::webhooks::is_resource;

pub(super) const ANY: &str = "*";

/// A rule without its resources and operations.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Apis {
    groups: Vec<String>,
    versions: Vec<String>,
    scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Any,
    Cluster,
    Namespaced,
}

/// The operations on each resource, such as `pods` or `pods/exec`.
type Operations = BTreeMap<String, BTreeSet<&'static str>>;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rules(BTreeMap<Apis, Operations>);

impl Apis {
    pub(super) fn new(groups: &[&str], versions: &[&str], scope: Scope) -> Apis {
        let normalize = |listed: &[&str]| {
            let distinct = BTreeSet::from_iter(if listed.contains(&ANY) { &[ANY] } else { listed });
            distinct.into_iter().map(|item| (*item).to_owned()).collect()
        };
        Apis { groups: normalize(groups), versions: normalize(versions), scope }
    }

    /// These, and each way of replacing some of their parts with a wildcard.
    fn generalizations(&self) -> BTreeSet<Apis> {
        let any = vec![ANY.to_owned()];
        let mut all = BTreeSet::new();
        for groups in [&self.groups, &any] {
            for versions in [&self.versions, &any] {
                let with_scope =
                    |scope| Apis { groups: groups.clone(), versions: versions.clone(), scope };
                all.extend([self.scope, Scope::Any].map(with_scope));
            }
        }
        all
    }
}

impl Rules {
    pub(super) fn insert(&mut self, apis: Apis, resources: &[&str], operations: &[&'static str]) {
        if apis.groups.is_empty()
            || apis.versions.is_empty()
            || resources.is_empty()
            || operations.is_empty()
        {
            return;
        }
        let listed = self.0.entry(apis).or_default();
        for resource in resources {
            listed.entry((*resource).to_owned()).or_default().extend(operations);
        }
    }

    pub(super) fn merge(&mut self, other: Rules) {
        for (apis, more) in other.0 {
            let listed = self.0.entry(apis).or_default();
            for (resource, operations) in more {
                listed.entry(resource).or_default().extend(operations);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn versions(&self) -> BTreeSet<&str> {
        self.0.keys().flat_map(|apis| &apis.versions).map(String::as_str).collect()
    }

    /// The resources without their subresources.
    pub(super) fn plurals(&self) -> BTreeSet<&str> {
        self.0.values().flat_map(BTreeMap::keys).map(|resource| split(resource).0).collect()
    }

    /// Whether some version of a resource in `scope` is sent for `operation`.
    pub(super) fn sends(&self, group: &str, resource: &str, scope: Scope, operation: &str) -> bool {
        self.0.iter().any(|(apis, listed)| {
            [scope, Scope::Any].contains(&apis.scope)
                && apis.groups.iter().any(|it| it == group || it == ANY)
                && patterns(resource).iter().any(|pattern| has(listed, pattern, operation))
        })
    }

    /// These rules without what another of them covers, or one of `others`.
    pub(super) fn without_covered(&self, others: &[&Rules]) -> Rules {
        let mut needed = Rules::default();
        for (apis, own) in &self.0 {
            let general = apis.generalizations();
            let all = [self].into_iter().chain(others.iter().copied());
            let covering = Vec::from_iter(
                all.flat_map(|rules| general.iter().filter_map(|it| rules.0.get(it))),
            );
            let uncovered = own.iter().filter_map(|(resource, operations)| {
                let patterns = patterns(resource);
                let covers = |listed: &&Operations, operation| {
                    let is_itself =
                        |pattern: &String| std::ptr::eq(*listed, own) && pattern == resource;
                    patterns.iter().any(|it| !is_itself(it) && has(listed, it, operation))
                };
                let operations = operations
                    .iter()
                    .filter(|it| !covering.iter().any(|listed| covers(listed, it)));
                let operations = BTreeSet::from_iter(operations.copied());
                (!operations.is_empty()).then(|| (resource.clone(), operations))
            });
            let uncovered = Operations::from_iter(uncovered);
            needed.0.extend((!uncovered.is_empty()).then(|| (apis.clone(), uncovered)));
        }
        needed
    }

    /// CEL that is true of the requests that these rules match in some version.
    pub(super) fn to_cel(&self) -> String {
        let is_namespaced =
            format!("(has(request.namespace) && !({}))", is_resource("", "namespaces"));
        let mut rules = BTreeSet::new();
        for (Apis { groups, scope, .. }, listed) in &self.0 {
            for (resource, operations) in listed {
                let (plural, subresource) = split(resource);
                let parts = [
                    (groups != &[ANY])
                        .then(|| format!("request.resource.group in {}", json!(groups))),
                    (plural != ANY)
                        .then(|| format!("request.resource.resource == {}", json!(plural))),
                    (subresource != ANY).then(|| {
                        format!("request.?subResource.orValue('') == {}", json!(subresource))
                    }),
                    Some(format!("request.operation in {}", json!(operations))),
                    (*scope != Scope::Any)
                        .then(|| format!("{is_namespaced} == {}", *scope == Scope::Namespaced)),
                ];
                rules.insert(Vec::from_iter(parts.into_iter().flatten()).join(" && "));
            }
        }
        format!("({})", Vec::from_iter(rules).join(" || "))
    }

    pub(super) fn to_json(&self) -> Vec<Value> {
        let mut rules = Vec::new();
        for (Apis { groups, versions, scope }, listed) in &self.without_covered(&[]).0 {
            let mut by_operations: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (resource, operations) in listed {
                by_operations.entry(operations).or_default().push(resource);
            }
            rules.extend(by_operations.into_iter().map(|(operations, resources)| {
                json!({
                    "apiGroups": groups,
                    "apiVersions": versions,
                    "operations": operations,
                    "resources": resources,
                    "scope": scope.as_str(),
                })
            }));
        }
        rules
    }
}

impl Scope {
    fn as_str(self) -> &'static str {
        match self {
            Scope::Any => ANY,
            Scope::Cluster => "Cluster",
            Scope::Namespaced => "Namespaced",
        }
    }
}

/// The plural and the subresource, which is empty for the resource itself.
pub(super) fn split(resource: &str) -> (&str, &str) {
    resource.split_once('/').unwrap_or((resource, ""))
}

/// The items of `resources` that cover `resource`. `pods/*` covers `pods` too.
fn patterns(resource: &str) -> [String; 4] {
    let (plural, subresource) = split(resource);
    let of_any = if subresource.is_empty() { ANY.to_owned() } else { format!("*/{subresource}") };
    [resource.to_owned(), format!("{plural}/*"), of_any, "*/*".to_owned()]
}

fn has(listed: &Operations, resource: &str, operation: &str) -> bool {
    listed.get(resource).is_some_and(|operations| operations.contains(operation))
}
