//! How much of the cluster an audit saw.

use std::collections::{BTreeMap, BTreeSet};

use celgate::Decision;

/// Some name a namespace, so there could be any number.
const MOST_ASSUMPTIONS: usize = 100;

/// What an audit looked at, and what it could not.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Coverage {
    /// The resources that the policies match, by name.
    pub resources: Vec<Listed>,
    /// The only namespaces that were audited. Empty for all.
    pub namespaces: Vec<String>,
    /// The namespaces that were left out.
    pub excluded_namespaces: Vec<String>,
    /// What else went wrong.
    pub errors: Vec<String>,
    /// The number of objects that could not be created as they are.
    pub denied: usize,
    /// The number of other objects that could be denied, depending on who asked.
    pub undetermined: usize,
    /// The number of objects that are reported under their controllers.
    pub under_controllers: usize,
    /// The policies whose verdict depends on who asked, and for how many objects it does.
    pub not_auditable: BTreeMap<String, usize>,
    /// The policies that matched no object, such as those for deletions.
    pub unmatched_policies: Vec<String>,
    /// What had to be guessed.
    pub assumptions: Vec<String>,
}

/// What came of listing one resource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// Such as `deployments.apps`.
    pub resource: String,
    /// How many of its objects were judged.
    pub objects: usize,
    /// Whether those are all.
    pub reach: Reach,
    /// Why not, or "".
    pub cause: String,
}

/// How far the listing of a resource got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// Every object was judged.
    Complete,
    /// The options leave it out.
    Excluded,
    /// The API server refused.
    Forbidden,
    /// Something else went wrong.
    Failed,
}

impl Reach {
    /// In lower case, such as `forbidden`.
    pub fn as_str(self) -> &'static str {
        match self {
            Reach::Complete => "complete",
            Reach::Excluded => "excluded",
            Reach::Forbidden => "forbidden",
            Reach::Failed => "failed",
        }
    }
}

impl Listed {
    pub(super) fn new(resource: String) -> Self {
        Listed { resource, objects: 0, reach: Reach::Complete, cause: String::new() }
    }

    /// Whether objects that should have been judged were not.
    pub fn is_gap(&self) -> bool {
        matches!(self.reach, Reach::Forbidden | Reach::Failed)
    }

    /// Keeps the first cause.
    pub(super) fn fall_short(&mut self, reach: Reach, cause: String) {
        if self.reach == Reach::Complete {
            (self.reach, self.cause) = (reach, cause);
        }
    }
}

impl Coverage {
    /// The number of objects that were judged.
    pub fn objects(&self) -> usize {
        self.resources.iter().map(|listed| listed.objects).sum()
    }

    /// Each reason why the audit is incomplete. With none, it is complete.
    pub fn gaps(&self) -> Vec<String> {
        let unlisted = self.resources.iter().filter(|listed| listed.is_gap());
        let describe = |it: &Listed| format!("cannot audit all {}: {}", it.resource, it.cause);
        unlisted.map(describe).chain(self.errors.iter().cloned()).collect()
    }

    pub(super) fn count(&mut self, decision: &Decision<'_>) {
        let results = || decision.results().iter();
        if results().any(|result| result.denies() && !result.is_undetermined()) {
            self.denied += 1;
        } else if !decision.allowed() {
            self.undetermined += 1;
        }
        let open = results().filter(|result| result.is_undetermined());
        for policy in BTreeSet::from_iter(open.map(|result| result.policy())) {
            *self.not_auditable.entry(policy.to_owned()).or_default() += 1;
        }
        for assumption in decision.assumptions() {
            if self.assumptions.len() < MOST_ASSUMPTIONS && !self.assumptions.contains(assumption) {
                self.assumptions.push(assumption.clone());
            }
        }
    }
}
