//! Which validations a test has made fail.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use celgate_cel::Path;

use super::Validation;
use crate::decision::{Outcome, RuleResult};
use crate::document::Manifest;
use crate::formats::gatekeeper;

/// Each policy's validations, a ClusterPolicy's rules, or a template's Rego. The key is the policy's canonical file path, line and
/// column, because tests may name one file by different paths.
#[derive(Default)]
pub(super) struct Coverage(BTreeMap<(PathBuf, usize, usize), Vec<Validation>>);

impl Coverage {
    pub(super) fn add(&mut self, policy: &Manifest) {
        let items = |list| {
            let path = Path::of_keys(list);
            (0..policy.node_at(&path).map_or(0, |list| list.items().len()))
                .map(move |index| path.index(index))
        };
        let validates = |rule: &Path| {
            ["validate", "verifyImages"].iter().any(|key| policy.node_at(&rule.key(key)).is_some())
        };
        let paths = items("spec.validations").chain(items("spec.rules").filter(validates));
        let paths = paths.chain(gatekeeper::validation_paths(policy));
        let validation = |path| Validation {
            policy: policy.name().to_owned(),
            location: policy.locate_field(&path),
            covered: false,
        };
        if let Some(key) = key(policy) {
            self.0.entry(key).or_insert_with(|| paths.map(validation).collect());
        }
    }

    pub(super) fn count(&mut self, results: &[&RuleResult<'_>]) {
        for result in results.iter().filter(|result| result.outcome() == Outcome::Fail) {
            let validations =
                key(result.policy.expressions_manifest()).and_then(|key| self.0.get_mut(&key));
            let found = validations.and_then(|all| match &result.policy.rule {
                Some(rule) => {
                    let location = result.policy.manifest.locate_field(&rule.path);
                    all.iter_mut().find(|it| it.location == location)
                }
                None => all.get_mut(result.validation()?),
            });
            if let Some(validation) = found {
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
