//! Turns what the policies match into the rules of a registration.
//!
//! The API server refuses a rule whose items overlap, and with it the whole registration. So rules
//! are taken apart into single cases, those that another covers are dropped, and the rest regrouped.

use std::collections::{BTreeMap, BTreeSet};

use celgate::Interest;
use serde_json::{Value, json};

const ANY: &str = "*";

/// One item of each of a rule's lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Case<'a> {
    group: &'a str,
    version: &'a str,
    resource: &'a str,
    operation: &'static str,
    scope: &'static str,
}

/// The rules of the entry that fails closed, and of the one that fails open. Every call is put to
/// every policy, so the second leaves out what the first already sends.
pub(crate) fn rules(interests: &[Interest]) -> (Vec<Value>, Vec<Value>) {
    let cases_if = |ignores_errors| {
        let chosen = interests.iter().filter(|it| it.ignores_errors == ignores_errors);
        BTreeSet::from_iter(chosen.flat_map(cases))
    };
    let (failing, ignoring) = (cases_if(false), cases_if(true));
    (regroup(&failing, &BTreeSet::new()), regroup(&ignoring, &failing))
}

fn cases(interest: &Interest) -> Vec<Case<'_>> {
    let scope = match interest.namespaced {
        Some(true) => "Namespaced",
        Some(false) => "Cluster",
        None => ANY,
    };
    let mut cases = Vec::new();
    // A broken policy can have empty ones, which match nothing.
    let is_given = |text: &&String| !text.is_empty();
    for group in &interest.groups {
        for version in interest.versions.iter().filter(is_given) {
            for resource in interest.resources.iter().filter(is_given) {
                let operations = interest.operations.iter().map(|operation| operation.as_str());
                let case = |operation| Case { group, version, resource, operation, scope };
                cases.extend(operations.map(case));
            }
        }
    }
    cases
}

fn regroup(cases: &BTreeSet<Case<'_>>, sent_anyway: &BTreeSet<Case<'_>>) -> Vec<Value> {
    let is_needed = |case: &&Case<'_>| {
        let others = cases.iter().filter(|other| other != case);
        !others.chain(sent_anyway).any(|other| other.covers(case))
    };
    let mut operations: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for Case { group, version, resource, operation, scope } in cases.iter().filter(is_needed) {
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

impl Case<'_> {
    fn covers(&self, other: &Case<'_>) -> bool {
        let covers = |wide: &str, narrow: &str| wide == ANY || wide == narrow;
        let (wide, narrow) = (self.resource_parts(), other.resource_parts());
        self.operation == other.operation
            && covers(self.group, other.group)
            && covers(self.version, other.version)
            && covers(self.scope, other.scope)
            && covers(wide.0, narrow.0)
            && covers(wide.1, narrow.1)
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
        let (failing, ignoring) = rules(&builder.build().unwrap().interests());
        let line = |rule: &Value| {
            format!("{} {} {}", rule["apiGroups"][0], rule["resources"], rule["operations"])
                .replace('"', "")
        };
        [failing, ignoring].map(|rules| rules.iter().map(line).collect())
    }

    #[test]
    fn overlapping_rules_become_ones_that_the_api_server_accepts() {
        let [failing, ignoring] = registered(&[
            ["Fail", "", "[pods, secrets]", "[CREATE]"],
            ["Fail", "", "['*']", "[CREATE]"],
            ["Fail", "", "[pods/exec]", "[CONNECT]"],
            ["Fail", "", "['pods/*']", "[CONNECT]"],
            ["Fail", "", "[secrets]", "[UPDATE]"],
        ]);
        assert_eq!(failing, [" [pods/*] [CONNECT]", " [*] [CREATE]", " [secrets] [UPDATE]"]);
        assert!(ignoring.is_empty());
    }

    #[test]
    fn only_what_no_failing_policy_matches_fails_open() {
        let [failing, ignoring] = registered(&[
            ["Fail", "apps", "[deployments]", "[CREATE]"],
            ["Ignore", "apps", "[deployments]", "[CREATE, UPDATE]"],
        ]);
        assert_eq!(failing, ["apps [deployments] [CREATE]"]);
        assert_eq!(ignoring, ["apps [deployments] [UPDATE]"]);
    }

    #[test]
    fn a_wide_ignoring_policy_takes_nothing_from_a_failing_one() {
        let [failing, ignoring] =
            registered(&[["Ignore", "*", "['*']", "[CREATE]"], ["Fail", "", "[pods]", "[CREATE]"]]);
        assert_eq!(failing, [" [pods] [CREATE]"]);
        assert_eq!(ignoring, ["* [*] [CREATE]"]);
    }
}
