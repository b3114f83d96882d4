//! Turns what the policies match into the `rules` of the webhook configuration.
//!
//! The API server rejects a rule whose items overlap, and with it the whole configuration. So the
//! policies' rules are expanded into single combinations, those that a wildcard covers are dropped,
//! and the rest are grouped again.

use std::collections::{BTreeMap, BTreeSet};

use celgate::Interest;
use serde_json::{Value, json};

const ANY: &str = "*";

/// One combination of a rule's group, version, resource, operation and scope.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Combination<'a> {
    group: &'a str,
    version: &'a str,
    resource: &'a str,
    operation: &'static str,
    scope: &'static str,
}

/// The rules of the two webhooks for policies, named by their `failurePolicy`.
pub(super) struct Rules {
    pub(super) fail: Vec<Value>,
    /// Leaves out what `fail` already sends, since a call to either webhook runs every policy.
    pub(super) ignore: Vec<Value>,
}

impl Rules {
    pub(super) fn new(interests: &[Interest]) -> Self {
        let (ignore, fail): (Vec<_>, Vec<_>) =
            interests.iter().partition(|interest| interest.ignores_errors);
        let fail = BTreeSet::from_iter(fail.into_iter().flat_map(expand));
        let ignore = BTreeSet::from_iter(ignore.into_iter().flat_map(expand));
        Rules { fail: regroup(&fail, &BTreeSet::new()), ignore: regroup(&ignore, &fail) }
    }
}

fn expand(interest: &Interest) -> Vec<Combination<'_>> {
    let scope = match interest.namespaced {
        Some(true) => "Namespaced",
        Some(false) => "Cluster",
        None => ANY,
    };
    let mut combinations = Vec::new();
    // An invalid policy can list an empty version or resource, which matches nothing.
    let is_set = |text: &&String| !text.is_empty();
    for group in &interest.groups {
        for version in interest.versions.iter().filter(is_set) {
            for resource in interest.resources.iter().filter(is_set) {
                let operations = interest.operations.iter().map(|operation| operation.as_str());
                let combination =
                    |operation| Combination { group, version, resource, operation, scope };
                combinations.extend(operations.map(combination));
            }
        }
    }
    combinations
}

/// Groups `combinations` into rules, without those that another combination or `already_sent`
/// covers.
fn regroup(
    combinations: &BTreeSet<Combination<'_>>,
    already_sent: &BTreeSet<Combination<'_>>,
) -> Vec<Value> {
    let is_needed = |combination: &&Combination<'_>| {
        let others = combinations.iter().filter(|other| other != combination);
        !others.chain(already_sent).any(|other| other.covers(combination))
    };
    let mut operations: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Combination { group, version, resource, operation, scope } in
        combinations.iter().filter(is_needed)
    {
        operations.entry((group, version, scope, resource)).or_default().push(operation);
    }
    let mut resources: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((group, version, scope, resource), operations) in operations {
        resources.entry((group, version, scope, operations)).or_default().push(resource);
    }
    let rule = |((group, version, scope, operations), resources)| {
        json!({
            "apiGroups": [group],
            "apiVersions": [version],
            "operations": operations,
            "resources": resources,
            "scope": scope,
        })
    };
    resources.into_iter().map(rule).collect()
}

impl Combination<'_> {
    fn covers(&self, other: &Combination<'_>) -> bool {
        let covers = |pattern: &str, value: &str| pattern == ANY || pattern == value;
        let (resource, subresource) = self.resource_parts();
        let (other_resource, other_subresource) = other.resource_parts();
        self.operation == other.operation
            && covers(self.group, other.group)
            && covers(self.version, other.version)
            && covers(self.scope, other.scope)
            && covers(resource, other_resource)
            && covers(subresource, other_subresource)
    }

    fn resource_parts(&self) -> (&str, &str) {
        self.resource.split_once('/').unwrap_or((self.resource, ""))
    }
}

#[cfg(test)]
mod tests {
    use celgate::{Engine, Source};

    use super::*;

    /// Each policy is its `failurePolicy`, group, resources and operations.
    fn registered(policies: &[[&str; 4]]) -> [Vec<String>; 2] {
        let mut builder = Engine::builder();
        for (index, [failure, group, resources, operations]) in policies.iter().enumerate() {
            let rule = format!(
                "{{apiGroups: ['{group}'], apiVersions: [v1], resources: {resources}, operations: {operations}}}"
            );
            let policy = format!(
                "{{apiVersion: celgate.dev/v1, kind: ValidatingPolicy, metadata: {{name: p{index}}},
                   spec: {{failurePolicy: {failure}, autogen: {{podControllers: {{controllers: []}}}},
                           matchConstraints: {{resourceRules: [{rule}]}},
                           validations: [{{expression: 'true'}}]}}}}"
            );
            builder = builder.source(Source::new("policy", policy));
        }
        let Rules { fail, ignore } = Rules::new(&builder.build().unwrap().interests());
        let line = |rule: &Value| {
            format!("{} {} {}", rule["apiGroups"][0], rule["resources"], rule["operations"])
                .replace('"', "")
        };
        [fail, ignore].map(|rules| rules.iter().map(line).collect())
    }

    #[test]
    fn overlapping_rules_become_ones_that_the_api_server_accepts() {
        let [fail, ignore] = registered(&[
            ["Fail", "", "[pods, secrets]", "[CREATE]"],
            ["Fail", "", "['*']", "[CREATE]"],
            ["Fail", "", "[pods/exec]", "[CONNECT]"],
            ["Fail", "", "['pods/*']", "[CONNECT]"],
            ["Fail", "", "[secrets]", "[UPDATE]"],
        ]);
        assert_eq!(fail, [" [pods/*] [CONNECT]", " [*] [CREATE]", " [secrets] [UPDATE]"]);
        assert!(ignore.is_empty());
    }

    #[test]
    fn a_request_fails_open_only_if_no_fail_policy_matches_it() {
        let [fail, ignore] = registered(&[
            ["Fail", "apps", "[deployments]", "[CREATE]"],
            ["Ignore", "apps", "[deployments]", "[CREATE, UPDATE]"],
        ]);
        assert_eq!(fail, ["apps [deployments] [CREATE]"]);
        assert_eq!(ignore, ["apps [deployments] [UPDATE]"]);
    }

    #[test]
    fn a_wildcard_that_fails_open_does_not_replace_a_rule_that_fails_closed() {
        let [fail, ignore] =
            registered(&[["Ignore", "*", "['*']", "[CREATE]"], ["Fail", "", "[pods]", "[CREATE]"]]);
        assert_eq!(fail, [" [pods] [CREATE]"]);
        assert_eq!(ignore, ["* [*] [CREATE]"]);
    }
}
