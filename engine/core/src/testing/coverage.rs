//! Which validations a test has made fail.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use celgate_cel::Path;

use super::Validation;
use crate::decision::{Outcome, RuleResult};
use crate::document::Manifest;

/// Each policy's validations. The key is the policy's canonical file path, line and column, because
/// tests may name one file by different paths.
#[derive(Default)]
pub(super) struct Coverage(BTreeMap<(PathBuf, usize, usize), Vec<Validation>>);

impl Coverage {
    pub(super) fn add(&mut self, policy: &Manifest) {
        let path = Path::of_keys("spec.validations");
        let count = policy.node_at(&path).map_or(0, |list| list.items().len());
        let validation = |index| Validation {
            policy: policy.name().to_owned(),
            location: policy.locate_field(&path.index(index)),
            covered: false,
        };
        if let Some(key) = key(policy) {
            self.0.entry(key).or_insert_with(|| (0..count).map(validation).collect());
        }
    }

    pub(super) fn count(&mut self, results: &[&RuleResult<'_>]) {
        for result in results.iter().filter(|result| result.outcome() == Outcome::Fail) {
            let validations = key(&result.policy.manifest).and_then(|key| self.0.get_mut(&key));
            if let Some(validation) = validations.and_then(|all| all.get_mut(result.validation()?))
            {
                validation.covered = true;
            }
        }
    }

    pub(super) fn into_validations(self) -> Vec<Validation> {
        self.0.into_values().flatten().collect()
    }
}

/// The policy's key in [`Coverage`]. `None` for a policy of a built-in pack, which has no file and
/// which users are not expected to test.
fn key(policy: &Manifest) -> Option<(PathBuf, usize, usize)> {
    let location = policy.location();
    Some((fs::canonicalize(location.file).ok()?, location.line, location.column))
}
