//! The requests of the Kyverno tests beside a policy, for `celgate convert`.

use std::fs;
use std::path::Path;

use super::environment::{Environment, OPERATION};
use super::selections;
use super::spec::{Expectation, Test};
use super::subjects::subjects;
use crate::document::{Diagnostic, Manifest, Node, Source};
use crate::request::Operation;
use crate::testing::file::{TestFile, entries_of};

#[derive(Clone)]
pub(crate) struct ExportedCase {
    /// Empty for all rules.
    pub(crate) rule: String,
    pub(crate) object: Manifest,
    pub(crate) operation: Operation,
    pub(crate) user: Option<String>,
    pub(crate) groups: Vec<String>,
    pub(crate) state: Vec<Manifest>,
}

/// The cases for `policy`, which is in `file`, of the tests in that folder and in those directly
/// under it. Errors go to `diagnostics`.
pub(crate) fn export_kyverno_tests(
    file: &Path,
    policy: &Manifest,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<ExportedCase> {
    let beside = entries_of(file.parent().unwrap_or(Path::new(""))).unwrap_or_default();
    let below =
        Vec::from_iter(beside.iter().filter_map(|folder| entries_of(folder).ok()).flatten());
    let mut cases = Vec::new();
    for path in beside
        .iter()
        .chain(&below)
        .filter(|it| it.file_stem().is_some_and(|stem| stem == "kyverno-test"))
    {
        for document in Source::read(path).map_or_else(|error| vec![Err(error)], Source::manifests)
        {
            match document.and_then(|it| export(&TestFile::new(it, path), file, policy)) {
                Ok(more) => cases.extend(more),
                Err(error) => diagnostics.push(error),
            }
        }
    }
    cases
}

fn export(
    test_file: &TestFile,
    file: &Path,
    policy: &Manifest,
) -> Result<Vec<ExportedCase>, Diagnostic> {
    let is_policy_file = |part: &TestFile| {
        part.path().is_ok_and(|it| fs::canonicalize(it).ok() == fs::canonicalize(file).ok())
    };
    if !test_file.parts("policies").iter().any(is_policy_file) {
        return Ok(Vec::new());
    }
    let test: Test = test_file.decode()?;
    let environment = Environment::of(test_file, &test)?;
    if let Some(key) = environment.unconvertible(policy.name()) {
        let problem = "cannot be converted, since it stands in for lookups; write the test anew, with what they find under `state`";
        return Err(test_file.error(key, problem));
    }
    let subjects = subjects(test_file, &mut Vec::new())?;
    let user_info = environment.user_info.as_ref();
    let mut cases = Vec::new();
    for part in test_file.parts("results") {
        let written: Expectation = part.decode()?;
        if written.policy.rsplit('/').next() != Some(policy.name()) {
            continue;
        }
        for subject in
            selections(&subjects, &part, &written.namespace)?.iter().flat_map(|it| &it.subjects)
        {
            let given = environment.values_for(policy.name(), &subject.document).remove(OPERATION);
            let given = given.and_then(|it| it.as_str()?.parse().ok());
            let groups = user_info.and_then(|it| it.get("groups")).map_or(&[][..], Node::items);
            cases.push(ExportedCase {
                rule: written.rule.clone(),
                object: subject.document.clone(),
                operation: written
                    .operation
                    .parse()
                    .ok()
                    .or(given)
                    .or(environment.operation)
                    .unwrap_or_default(),
                user: user_info
                    .map(|it| it.text_at(&["username"]).to_owned())
                    .filter(|it| !it.is_empty()),
                groups: groups.iter().filter_map(Node::as_str).map(str::to_owned).collect(),
                state: environment.objects.clone(),
            });
        }
    }
    Ok(cases)
}
