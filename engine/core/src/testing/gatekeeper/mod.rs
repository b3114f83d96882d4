//! Runs a `Suite` of `test.gatekeeper.sh`, as `gator verify` does.

mod export;
mod review;
mod spec;

use celgate_cel::REDACTED;
use celgate_cel::internal::Patterns;
use serde_json::Value;

pub(crate) use self::export::export_suite_cases;
use self::spec::{Assertion, Case, Suite, Test};
use super::actual::ActualResults;
use super::file::{SetupErrors, TestFile};
use super::{Runner, Verdict};
use crate::decision::{Outcome, RuleResult};
use crate::document::{Diagnostic, Manifest, Severity};
use crate::engine::{Engine, EngineBuilder};
use crate::formats::gatekeeper::{CONSTRAINT, EXPANSION, SuiteSettings, TEMPLATE};
use crate::policy::Actions;

pub(super) const GROUP: &str = "test.gatekeeper.sh";

pub(super) fn run(runner: &mut Runner<'_>, file: &TestFile) -> Result<(), SetupErrors> {
    let suite: Suite = file.decode()?;
    if suite.api_version != format!("{GROUP}/v1alpha1") {
        return Err(file.error("apiVersion", &format!("must be {GROUP}/v1alpha1")).into());
    } else if suite.kind != "Suite" {
        return Err(file.error("kind", "must be Suite").into());
    } else if suite.tests.is_empty() {
        return Err(file.error("tests", "must have at least one item").into());
    }
    if !is_skipped(runner, file, suite.skip) {
        for test in file.parts("tests") {
            let outcome = run_test(runner, &test);
            runner.add_errors(outcome);
        }
    }
    Ok(())
}

fn is_skipped(runner: &mut Runner<'_>, part: &TestFile, skip: bool) -> bool {
    let warning =
        || Diagnostic::warning("`skip` is set, so this is not tested").at(part.locate("skip"));
    runner.add_diagnostics(skip.then(warning));
    skip
}

/// The one document of the file under `key`, if there is that key.
fn document(
    part: &TestFile,
    key: &str,
    group: Option<&str>,
) -> Result<Option<Manifest>, Diagnostic> {
    match &part.objects_at(key)?[..] {
        [] if part.parts(key).is_empty() => Ok(None),
        [only] if group.is_none_or(|group| only.group() == group) => Ok(Some(only.clone())),
        _ => {
            let of = group.map_or(String::new(), |group| format!(" of {group}"));
            Err(part.error(key, &format!("must name a file with exactly one object{of}")))
        }
    }
}

fn run_test(runner: &mut Runner<'_>, part: &TestFile) -> Result<(), SetupErrors> {
    let test: Test = part.decode()?;
    if is_skipped(runner, part, test.skip) {
        return Ok(());
    }
    let template = document(part, "template", Some(TEMPLATE.group))?;
    let constraint = document(part, "constraint", Some(CONSTRAINT.group))?;
    let expansion = document(part, "expansion", Some(EXPANSION.group))?;
    let with = |builder: EngineBuilder, documents: &[&Option<Manifest>]| {
        documents.iter().copied().flatten().cloned().fold(builder, EngineBuilder::manifest)
    };
    if constraint.is_none() && (test.invalid || !test.cases.is_empty()) {
        return Err(part.error("constraint", "is required").into());
    } else if test.invalid {
        runner.build(with((runner.builder)(), &[&template]))?;
        let is_refused = with((runner.builder)(), &[&template, &constraint]).build().is_err();
        let verdict = if is_refused { Verdict::Met } else { Verdict::Failed };
        let details = vec!["expected an invalid constraint, but it is valid".to_owned()];
        runner.record(test.name, part.locate("invalid"), verdict, details);
        return Ok(());
    }
    let cases = part.parts("cases");
    let objects = cases.iter().flat_map(|case| case.objects_at("inventory").unwrap_or_default());
    let inventory = objects.map(|it| (it.api_version().to_owned(), it.kind().to_owned())).collect();
    let mut builder = with((runner.builder)(), &[&template, &constraint, &expansion]);
    builder.suite = Some(SuiteSettings { inventory });
    let engine = runner.build(builder)?;
    runner.add_diagnostics(engine.warnings().iter().cloned());
    if engine.skipped().next().is_some() {
        return Ok(());
    } else if cases.is_empty() {
        let details = vec!["it has no cases, so only its documents were loaded".to_owned()];
        runner.record(test.name.clone(), part.location(), Verdict::Unmatched, details);
    }
    for case in &cases {
        let outcome = run_case(runner, &test.name, case, &engine);
        runner.add_errors(outcome);
    }
    Ok(())
}

fn run_case(
    runner: &mut Runner<'_>,
    test: &str,
    part: &TestFile,
    engine: &Engine,
) -> Result<(), SetupErrors> {
    let case: Case = part.decode()?;
    if is_skipped(runner, part, case.skip) {
        return Ok(());
    } else if case.assertions.is_empty() {
        return Err(part.error("assertions", "must have at least one item").into());
    }
    let object =
        document(part, "object", None)?.ok_or_else(|| part.error("object", "is required"))?;
    let inventory = part.objects_at("inventory")?;
    let decision = review::review(engine, &object, &inventory)?;
    let actual =
        ActualResults::of(&decision, |it| it.is_violation() && it.actions != Actions::NONE);
    runner.coverage.count(&actual.results);
    let holds_secret = inventory.iter().chain([&object]).any(Manifest::holds_secret);
    let redacted = || format!("{REDACTED}, since it could show a Secret's data");
    let name = [test, &case.name].join(": ");
    for assertion in part.parts("assertions") {
        if let Some(difference) = compare(&assertion, &actual.results)? {
            let found = actual.describe().map(|line| if holds_secret { redacted() } else { line });
            let details = [difference].into_iter().chain(found).collect();
            runner.record(name, assertion.location(), Verdict::Failed, details);
            return Ok(());
        }
    }
    if let Some(error) = actual.results.iter().find(|it| it.outcome() == Outcome::Error) {
        let cause = if holds_secret { &redacted() } else { error.message() };
        let warning =
            part.error("object", &format!("gives an error, which counts as a violation: {cause}"));
        runner.add_diagnostics([Diagnostic { severity: Severity::Warning, ..warning }]);
    }
    runner.record(name, part.locate("assertions"), Verdict::Met, Vec::new());
    Ok(())
}

/// How the violations differ from what `part` asserts, if they do.
fn compare(part: &TestFile, violations: &[&RuleResult<'_>]) -> Result<Option<String>, Diagnostic> {
    let Assertion { violations: wanted, message } = part.decode()?;
    let patterns = Patterns::default();
    let selects = |text| {
        let outcome = message.as_ref().map_or(Ok(true), |pattern| patterns.is_match(pattern, text));
        outcome
            .map_err(|error| part.error("message", &format!("is no regular expression: {error}")))
    };
    selects("")?;
    let count =
        violations.iter().try_fold(0, |count, it| Ok(count + u64::from(selects(it.message())?)))?;
    let (holds, expected) = match (&wanted, wanted.as_str(), wanted.as_u64()) {
        (Value::Null | Value::Bool(true), ..) | (_, Some("yes"), _) => {
            (count > 0, "a violation".to_owned())
        }
        (Value::Bool(false), ..) | (_, Some("no"), _) | (.., Some(0)) => {
            (count == 0, "no violation".to_owned())
        }
        (.., Some(1)) => (count == 1, "exactly 1 violation".to_owned()),
        (.., Some(exact)) => (count == exact, format!("exactly {exact} violations")),
        _ => return Err(part.error("violations", "must be yes, no or a number from 0")),
    };
    let matching =
        message.as_ref().map_or(String::new(), |pattern| format!(" matching '{pattern}'"));
    Ok((!holds).then(|| format!("expected {expected}{matching}, got {count}")))
}
