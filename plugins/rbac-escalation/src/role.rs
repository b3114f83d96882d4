//! Looking up the roles whose rules a binding grants.

use std::collections::BTreeMap;

use celgate_sdk::{Result, host};
use serde::Deserialize;

use crate::null_as_empty;
use crate::rule::Rule;
use crate::selector::Selector;

const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

/// A Role or a ClusterRole.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Role {
    metadata: Metadata,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub(crate) rules: Vec<Rule>,
    #[serde(default, deserialize_with = "null_as_empty")]
    aggregation_rule: Aggregation,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    name: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct Aggregation {
    #[serde(default, rename = "clusterRoleSelectors", deserialize_with = "null_as_empty")]
    selectors: Vec<Selector>,
}

impl Role {
    pub(crate) fn name(&self) -> &str {
        &self.metadata.name
    }

    fn takes_in(&self, other: &Role) -> bool {
        let selectors = &self.aggregation_rule.selectors;
        selectors.iter().any(|selector| selector.matches(&other.metadata.labels))
    }
}

/// The Role, if it exists.
pub(crate) fn namespaced(namespace: &str, name: &str) -> Result<Vec<Role>> {
    Ok(Vec::from_iter(host::get(API_VERSION, "Role", namespace, name)?))
}

/// The ClusterRole, if it exists, and after it all that it aggregates, however indirectly. The
/// controller that copies their rules into it may be behind, and has never seen a file.
pub(crate) fn aggregated(name: &str) -> Result<Vec<Role>> {
    let mut found: Vec<Role> = Vec::from_iter(host::get(API_VERSION, "ClusterRole", "", name)?);
    if found.iter().all(|role| role.aggregation_rule.selectors.is_empty()) {
        return Ok(found);
    }
    let mut others: Vec<Role> = host::list(API_VERSION, "ClusterRole", "")?;
    others.retain(|other| other.name() != name);
    // A role leaves `others` when it is found, so a cycle ends.
    let mut next = 0;
    while let Some(role) = found.get(next) {
        let taken = Vec::from_iter(others.extract_if(.., |other| role.takes_in(other)));
        found.extend(taken);
        next += 1;
    }
    Ok(found)
}
