//! How much of the cluster an audit saw.

use std::collections::{BTreeMap, BTreeSet};

use celgate::Decision;

use super::error::ListError;

/// An assumption can name a namespace, so their number needs a limit.
const MAX_ASSUMPTIONS: usize = 100;

/// What an audit looked at, and what it could not.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Coverage {
    /// The resources that the policies match, sorted by name.
    pub resources: Vec<ResourceCoverage>,
    /// The only namespaces that were audited. Empty for all.
    pub namespaces: Vec<String>,
    /// The namespaces that were left out.
    pub excluded_namespaces: Vec<String>,
    /// Errors that belong to no single resource.
    pub errors: Vec<String>,
    /// The number of objects that would be denied if they were created now.
    pub denied: usize,
    /// The number of other objects that might be denied, depending on the requesting user.
    pub undetermined: usize,
    /// The number of objects that are reported under their controllers.
    pub under_controllers: usize,
    /// The policies whose verdict depends on the requesting user, each with the number of objects
    /// affected.
    pub not_auditable: BTreeMap<String, usize>,
    /// The policies that matched no object, such as those for deletions.
    pub unmatched_policies: Vec<String>,
    /// What the audit had to assume.
    pub assumptions: Vec<String>,
}

/// How much of one resource an audit covered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResourceCoverage {
    /// The resource's name, such as `deployments.apps`.
    pub resource: String,
    /// The number of objects that were evaluated.
    pub objects: usize,
    /// Whether every object was evaluated.
    pub reach: ListStatus,
    /// Why some objects were not evaluated. Empty if all were.
    pub cause: String,
}

/// Whether all objects of a resource were listed and evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ListStatus {
    /// Every object was evaluated.
    Complete,
    /// The audit's options exclude the resource.
    Excluded,
    /// The API server answered 403.
    Forbidden,
    /// Listing or evaluating failed for another reason.
    Failed,
}

impl ListStatus {
    /// The status in lower case, such as `forbidden`.
    pub fn as_str(self) -> &'static str {
        match self {
            ListStatus::Complete => "complete",
            ListStatus::Excluded => "excluded",
            ListStatus::Forbidden => "forbidden",
            ListStatus::Failed => "failed",
        }
    }
}

impl ResourceCoverage {
    /// A resource that was listed: completely, unless there was an `error`.
    pub(super) fn listed(resource: String, objects: usize, error: Option<&ListError>) -> Self {
        let reach = error.map_or(ListStatus::Complete, ListError::status);
        let cause = error.map(ListError::to_string).unwrap_or_default();
        ResourceCoverage { resource, objects, reach, cause }
    }

    pub(super) fn excluded(resource: String, cause: &str) -> Self {
        ResourceCoverage {
            resource,
            objects: 0,
            reach: ListStatus::Excluded,
            cause: cause.to_owned(),
        }
    }

    /// Whether the audit missed objects that it should have evaluated.
    pub fn is_gap(&self) -> bool {
        matches!(self.reach, ListStatus::Forbidden | ListStatus::Failed)
    }
}

impl Coverage {
    /// The number of objects that were evaluated.
    pub fn objects(&self) -> usize {
        self.resources.iter().map(|resource| resource.objects).sum()
    }

    /// The reasons why the audit is incomplete. Empty for a complete audit.
    pub fn gaps(&self) -> Vec<String> {
        let gaps = self.resources.iter().filter(|resource| resource.is_gap());
        let describe =
            |gap: &ResourceCoverage| format!("cannot audit all {}: {}", gap.resource, gap.cause);
        gaps.map(describe).chain(self.errors.iter().cloned()).collect()
    }

    pub(super) fn count(&mut self, decision: &Decision<'_>) {
        let results = || decision.results().iter();
        if results().any(|result| result.denies() && !result.is_undetermined()) {
            self.denied += 1;
        } else if !decision.allowed() {
            self.undetermined += 1;
        }
        let undetermined = results().filter(|result| result.is_undetermined());
        for policy in BTreeSet::from_iter(undetermined.map(|result| result.policy())) {
            *self.not_auditable.entry(policy.to_owned()).or_default() += 1;
        }
        for assumption in decision.assumptions() {
            if self.assumptions.len() < MAX_ASSUMPTIONS && !self.assumptions.contains(assumption) {
                self.assumptions.push(assumption.clone());
            }
        }
    }
}
