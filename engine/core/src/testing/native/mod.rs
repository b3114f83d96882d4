//! Runs a `Test` of `celgate.dev/v1`.

mod expect;
mod setup;
mod spec;

use std::path::PathBuf;

use serde_json::Value;

pub(crate) use self::spec::TestSpec;
use self::spec::{Case, Expected};
use super::actual::ActualResults;
use super::file::{SetupErrors, TestFile, entries_of, is_data_file, not_found_message, title};
use super::{Runner, Verdict, mutation};
use crate::document::{Content, Diagnostic, Node, require_regular, unreadable};
use crate::engine::{Engine, EngineBuilder};

/// The fields of a case that may name files.
const OBJECT_KEYS: [&str; 4] = ["object", "oldObject", "state", "mutated"];

struct Policies {
    paths: Vec<PathBuf>,
    packs: Vec<String>,
}

pub(super) fn run(runner: &mut Runner<'_>, file: &TestFile) -> Result<(), SetupErrors> {
    let test: TestSpec = file.decode()?;
    if test.api_version != "celgate.dev/v1" {
        return Err(file.error("apiVersion", "must be celgate.dev/v1").into());
    } else if test.kind != "Test" {
        return Err(file.error("kind", "must be Test").into());
    } else if test.cases.is_empty() {
        return Err(file.error("cases", "must have at least one item").into());
    }
    let cases = Vec::from_iter(file.parts("cases").iter().map(|case| with_defaults(file, case)));
    let paths = match test.policies.is_none() && test.packs.is_empty() {
        true => files_beside(file, &cases)?,
        false => file.parts("policies").iter().map(TestFile::path).collect::<Result<_, _>>()?,
    };
    let policies = Policies { paths, packs: test.packs };
    let engine = runner
        .build(policies.builder(runner))
        .map_err(|errors| with_default_location(errors, file, "policies"))?;
    runner.add_diagnostics(engine.warnings().iter().cloned());
    for case in &cases {
        let outcome = run_case(runner, case, &policies, &engine);
        runner.add_errors(outcome);
    }
    Ok(())
}

fn with_defaults(file: &TestFile, case: &TestFile) -> TestFile {
    let defaults = file.document.node().get("defaults").map_or(&[][..], Node::entries);
    let own = case.document.node();
    case.with_node(Node {
        position: own.position,
        content: Content::map([defaults, own.entries()].concat()),
    })
}

/// The policy files for a test that names none: the files in its folder. Files that hold a case's
/// objects are left out, because an object under test may itself be a policy.
fn files_beside(file: &TestFile, cases: &[TestFile]) -> Result<Vec<PathBuf>, Diagnostic> {
    let named = cases.iter().flat_map(|case| OBJECT_KEYS.map(|key| case.parts(key))).flatten();
    let named = Vec::from_iter(named.filter_map(|part| part.path().ok()?.canonicalize().ok()));
    let mut files = entries_of(&file.folder).map_err(|error| unreadable(&file.folder, &error))?;
    files.retain(|path| {
        is_data_file(path)
            && !path.is_dir()
            && !path.canonicalize().is_ok_and(|real| named.contains(&real))
    });
    for path in &files {
        let found = path.metadata().and_then(|found| require_regular(&found));
        found.map_err(|error| unreadable(path, &error))?;
    }
    Ok(files)
}

impl Policies {
    fn builder(&self, runner: &Runner<'_>) -> EngineBuilder {
        let builder = self.packs.iter().fold((runner.builder)(), EngineBuilder::pack);
        self.paths.iter().fold(builder, EngineBuilder::path)
    }
}

/// Gives each error that has no location the location of `key`.
fn with_default_location(mut errors: SetupErrors, part: &TestFile, key: &str) -> SetupErrors {
    for error in &mut errors.0 {
        error.location.get_or_insert_with(|| Box::new(part.locate(key)));
    }
    errors
}

fn run_case(
    runner: &mut Runner<'_>,
    part: &TestFile,
    policies: &Policies,
    engine: &Engine,
) -> Result<(), SetupErrors> {
    let mut case: Case = part.decode()?;
    let expected = expected(part, &case)?;
    let objects = part.documents_at("object")?;
    if objects.is_empty() {
        return Err(part.error("object", "must give at least one object").into());
    }
    let with_overrides = (!case.set.is_empty()).then(|| {
        let builder = case.set.iter().fold(policies.builder(runner).reusing(engine), set);
        builder.build().map_err(|error| with_default_location(error.into(), part, "set"))
    });
    let with_overrides = with_overrides.transpose()?;
    let engine = with_overrides.as_ref().unwrap_or(engine);
    let cluster = setup::mock_cluster(part, &mut case)?;
    let mutated = part.documents_at("mutated")?;
    if !part.parts("mutated").is_empty() && mutated.len() != objects.len() {
        return Err(part.error("mutated", "must have as many objects as `object`").into());
    }
    for (index, TestFile { document: object, .. }) in objects.iter().enumerate() {
        let name = match &case.name {
            Some(name) if objects.len() == 1 => name.clone(),
            Some(name) => format!("{name}: {}", title(object)),
            None => title(object),
        };
        if let Some(policy) = &case.policy
            && !engine.policy_names().any(|name| name == policy)
        {
            let details = vec![not_found_message("policy", policy, engine.policy_names())];
            runner.record(name, part.locate("policy"), Verdict::Failed, details);
            continue;
        }
        let request = setup::request(part, &case, engine, object)?;
        let decision = engine.judge_with(&request, &cluster.state, &cluster)?;
        let is_tested = |policy: &str| case.policy.as_ref().is_none_or(|name| name == policy);
        let actual = ActualResults::of(&decision, |result| is_tested(result.policy()));
        runner.coverage.count(&actual.results);
        if let Err(difference) = expect::compare(&case, expected, &actual) {
            let details = [difference.summary].into_iter().chain(actual.describe()).collect();
            runner.record(name, part.locate(difference.key), Verdict::Failed, details);
            continue;
        }
        let patched = decision.mutated().unwrap_or(object).node();
        let differences = mutated
            .get(index)
            .map(|it| mutation::differences(it.document.node(), patched, &decision));
        let repeated = mutation::second_call(engine, &request, &cluster, &decision, is_tested)?;
        let only_mutates =
            expected == Expected::Pass && actual.results.iter().all(|it| it.policy.mutates());
        let (key, verdict, details) = match differences {
            Some(differences) if !differences.is_empty() => (
                "mutated",
                Verdict::Failed,
                differences.into_iter().chain(actual.plugin_log()).collect(),
            ),
            _ if !repeated.is_empty() => ("expect", Verdict::Failed, repeated),
            None if only_mutates => {
                let detail =
                    "the case has no `mutated`, so the mutated object was compared with nothing";
                ("expect", Verdict::Unmatched, vec![detail.to_owned()])
            }
            _ => ("expect", Verdict::Met, Vec::new()),
        };
        runner.record(name, part.locate(key), verdict, details);
    }
    Ok(())
}

fn set(builder: EngineBuilder, (target, value): (&String, &Value)) -> EngineBuilder {
    builder.set(target, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn expected(part: &TestFile, case: &Case) -> Result<Expected, Diagnostic> {
    let expected = case
        .expect
        .ok_or_else(|| part.error("expect", "is required: pass, fail, error, skip or unmatched"))?;
    let is_violation = matches!(expected, Expected::Fail | Expected::Error);
    let details = [("action", case.action.is_some()), ("fields", case.fields.is_some())];
    match details.into_iter().find(|(_, is_set)| *is_set && !is_violation) {
        Some((key, _)) => Err(part.error(key, "is only for a case that expects fail or error")),
        None => Ok(expected),
    }
}
