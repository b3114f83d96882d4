//! Runs a `kyverno-test.yaml`. docs/testing.md lists where this differs from `kyverno test`.

mod environment;
mod export;
mod mocks;
mod patched;
mod spec;
mod subjects;

use celgate_cel::Path;

use self::environment::{Environment, OPERATION};
pub(crate) use self::export::{ExportedCase, export_kyverno_tests};
use self::patched::PatchedResources;
use self::spec::{Expectation, ResourceSpec, Status, Test};
use self::subjects::{Subject, subjects};
use super::actual::ActualResults;
use super::file::{SetupErrors, TestFile, not_found_message};
use super::{Runner, Verdict, mutation};
use crate::decision::{Outcome, RuleResult};
use crate::document::{Diagnostic, Location};
use crate::engine::Engine;
use crate::formats::cluster_policy::TestValues;
use crate::policy::{NamedRule, Policy, Target};
use crate::request::Operation;

/// Fields of a test or of its results that are about neither validation nor mutation at admission.
const UNSUPPORTED: [&str; 7] = [
    "checks",
    "targetResources",
    "httpPayloads",
    "envoyPayloads",
    "generatedResource",
    "generatedResources",
    "cloneSourceResource",
];

struct Suite<'f> {
    file: &'f TestFile,
    engine: Engine,
    environment: Environment,
    subjects: Vec<Subject>,
}

/// What one item of `results` expects of each object that it names.
struct ExpectedResult<'a> {
    /// One of the document's policies.
    policy: &'a Policy,
    /// Empty for all of its rules.
    rule: &'a str,
    status: Status,
    operation: Option<Operation>,
    patched: &'a PatchedResources,
}

/// The objects that one name in a result selects.
struct Selection<'a> {
    name: String,
    location: Location,
    subjects: Vec<&'a Subject>,
}

pub(super) fn run(runner: &mut Runner<'_>, file: &TestFile) -> Result<(), SetupErrors> {
    let test: Test = file.decode()?;
    refuse_unsupported(file)?;
    for key in ["policies", "results"] {
        if file.parts(key).is_empty() {
            return Err(file.error(key, "must have at least one item").into());
        }
    }
    let suite = Suite::of(runner, file, &test)?;
    for part in file.parts("results") {
        let outcome = suite.run_result(runner, &part);
        runner.add_errors(outcome);
    }
    Ok(())
}

fn refuse_unsupported(part: &TestFile) -> Result<(), Diagnostic> {
    match UNSUPPORTED.iter().find(|key| !part.parts(key).is_empty()) {
        Some(key) => Err(part
            .error(key, "is unsupported: celgate compares the `results` of policies that validate or mutate a request")),
        None => Ok(()),
    }
}

/// Builds the test's engine. Kyverno runs a ValidatingAdmissionPolicy that has no binding, so such
/// a policy is bound here and its warning is dropped.
fn engine(
    runner: &mut Runner<'_>,
    file: &TestFile,
    values: TestValues,
) -> Result<Engine, SetupErrors> {
    let mut builder = (runner.builder)();
    builder.test_values = Some(values);
    for part in file.parts("policies").iter().chain(&file.parts("exceptions")) {
        builder = builder.path(part.path()?);
    }
    let mut engine = runner.build(builder)?;
    let mut warnings = engine.warnings().to_vec();
    for unbound in engine.policies.with_expressions().filter(|bound| bound.bindings.is_empty()) {
        let name = unbound.policy.manifest.locate_field(&Path::of_keys("metadata.name"));
        warnings.retain(|warning| warning.location.as_deref() != Some(&name));
    }
    runner.add_diagnostics(warnings);
    engine.policies.adapt_to_kyverno_test();
    Ok(engine)
}

impl ExpectedResult<'_> {
    /// A rule's name also stands for its copies for controllers.
    fn is_about(&self, result: &RuleResult<'_>) -> bool {
        let is_named = |own: &NamedRule| {
            ["", &own.name, result.rule().unwrap_or_default()].contains(&self.rule)
        };
        result.policy.manifest.location() == self.policy.manifest.location()
            && result.policy.rule.as_ref().is_none_or(is_named)
    }
}

impl<'f> Suite<'f> {
    fn of(runner: &mut Runner<'_>, file: &'f TestFile, test: &Test) -> Result<Self, SetupErrors> {
        let environment = Environment::of(file, test)?;
        let engine = engine(runner, file, environment.values.clone())?;
        let mut warnings = Vec::new();
        let subjects = subjects(file, &mut warnings)?;
        runner.add_diagnostics(warnings);
        Ok(Suite { file, engine, environment, subjects })
    }

    fn run_result(&self, runner: &mut Runner<'_>, part: &TestFile) -> Result<(), SetupErrors> {
        let written: Expectation = part.decode()?;
        let [policy, rule] = [&written.policy, &written.rule]
            .map(|it| format!("'{}'", it.rsplit('/').next().unwrap_or(it)));
        let names_it = |part: &&str| {
            part.ends_with(&policy) && (!part.starts_with("rule ") || part.contains(&rule))
        };
        if let Some(skipped) = self.engine.skipped().find(names_it) {
            let details = vec![format!("{skipped} is unsupported, so nothing was tested")];
            runner.record(written.policy, part.locate("policy"), Verdict::Unmatched, details);
            return Ok(());
        }
        refuse_unsupported(part)?;
        let status =
            written.result.or(written.status).ok_or_else(|| part.error("result", "is required"))?;
        let operation = (!written.operation.is_empty()).then(|| written.operation.parse());
        let operation =
            operation.transpose().map_err(|problem| part.error("operation", problem))?;
        let Some(policy) = self.policy(&written.policy) else {
            let details =
                vec![not_found_message("policy", &written.policy, self.engine.policy_names())];
            runner.record(written.policy, part.locate("policy"), Verdict::Failed, details);
            return Ok(());
        };
        let patched = &PatchedResources::of(part, written.fail_on_missing_resources)?;
        for selection in selections(&self.subjects, part, &written.namespace)? {
            self.check(
                runner,
                &ExpectedResult { policy, rule: &written.rule, status, operation, patched },
                selection,
            )?;
        }
        Ok(())
    }

    /// Values are compiled into the rules, so an object that has its own needs its own engine.
    fn engine_for(
        &self,
        runner: &mut Runner<'_>,
        policy: &Policy,
        subject: &Subject,
    ) -> Result<Option<Engine>, SetupErrors> {
        let mut own = self.environment.values_for(&policy.name, &subject.document);
        own.remove(OPERATION);
        if own.is_empty() || policy.rule.is_none() {
            return Ok(None);
        }
        let mut values = self.environment.values.clone();
        values.global.extend(own);
        engine(runner, self.file, values).map(Some)
    }

    fn rule_names(&self, of: &Policy) -> impl Iterator<Item = &str> {
        let policies = self.engine.policies.with_expressions().map(|bound| &bound.policy);
        let own = policies.filter(|it| it.manifest.is_clone_of(&of.manifest));
        own.flat_map(|it| &it.rule).flat_map(NamedRule::names)
    }

    /// Finds a policy by NAME or NAMESPACE/NAME.
    fn policy(&self, name: &str) -> Option<&Policy> {
        let mut policies = self.engine.policies.with_expressions().map(|bound| &*bound.policy);
        policies.find(|policy| {
            policy.name == name
                || name.split_once('/') == Some((policy.manifest.namespace(), &policy.name))
        })
    }

    /// Checks one expectation. A name may select objects of several kinds, and the policy needs to
    /// match only one of them.
    fn check(
        &self,
        runner: &mut Runner<'_>,
        expected: &ExpectedResult<'_>,
        selection: Selection<'_>,
    ) -> Result<(), SetupErrors> {
        let ExpectedResult { policy, rule, status, operation, patched } = *expected;
        let name = match policy.rule {
            Some(_) if !rule.is_empty() => format!("{}/{rule}", policy.name),
            _ => policy.name.clone(),
        };
        let Environment { cluster, .. } = &self.environment;
        let mut is_tested = false;
        for subject in &selection.subjects {
            if subject.payload.is_some() && !matches!(policy.target, Target::Payloads) {
                continue;
            }
            let request = self.environment.request(policy, &subject.document, operation);
            let own_engine = self.engine_for(runner, policy, subject)?;
            let engine = own_engine.as_ref().unwrap_or(&self.engine);
            let decision = engine.judge_with(&request, &cluster.state, cluster)?;
            let actual = ActualResults::of(&decision, |result| expected.is_about(result));
            let Some(outcome) = actual.outcome() else { continue };
            is_tested = true;
            runner.coverage.count(&actual.results);
            let reported = Status::of(outcome, policy);
            let object = &subject.document;
            let (verdict, details) = match patched.if_missing(decision.mutated().unwrap_or(object))
            {
                Some(outcome) => outcome,
                None if reported == status => {
                    let is_patched = actual
                        .results
                        .iter()
                        .any(|it| it.policy.mutates() && it.outcome() == Outcome::Pass);
                    patched.compare(object, &decision, is_patched)
                }
                None => {
                    let summary =
                        format!("expected {}, got {}", status.as_str(), reported.as_str());
                    (Verdict::Failed, [summary].into_iter().chain(actual.describe()).collect())
                }
            };
            // Kyverno passes such a policy, so the suite must too.
            let repeated = mutation::second_call(engine, &request, cluster, &decision, |it| {
                it == policy.name
            })?;
            runner.add_diagnostics(repeated.first().map(|first| {
                Diagnostic::warning(first)
                    .at(policy.manifest.locate_field(&Path::of_keys("metadata.name")))
            }));
            runner.record(
                format!("{name} on {}", subject.title()),
                selection.location.clone(),
                verdict,
                details,
            );
        }
        if !is_tested {
            let (verdict, detail) = match selection.subjects.is_empty() {
                true => (
                    Verdict::Failed,
                    not_found_message(
                        "object",
                        &selection.name,
                        self.subjects.iter().map(Subject::name),
                    ),
                ),
                false
                    if !self.rule_names(policy).any(|it| it == rule)
                        && policy.rule.is_some()
                        && !rule.is_empty() =>
                {
                    (Verdict::Unmatched, not_found_message("rule", rule, self.rule_names(policy)))
                }
                false => (
                    Verdict::Unmatched,
                    format!(
                        "expected {}, but the policy does not match it, so nothing was tested",
                        status.as_str()
                    ),
                ),
            };
            runner.record(
                format!("{name} on {}", selection.name),
                selection.location,
                verdict,
                vec![detail],
            );
        }
        Ok(())
    }
}

/// The objects that a result names. A result that names none applies to all objects.
fn selections<'s>(
    subjects: &'s [Subject],
    part: &TestFile,
    namespace: &str,
) -> Result<Vec<Selection<'s>>, Diagnostic> {
    let select = |name, location, is_selected: &dyn Fn(&Subject) -> bool| Selection {
        name,
        location,
        subjects: subjects.iter().filter(|subject| is_selected(subject)).collect(),
    };
    let mut selections = Vec::new();
    for item in part.parts("resources").iter().chain(&part.parts("resource")) {
        let name = match item.document.node().as_str().unwrap_or_default() {
            name if namespace.is_empty() || name.contains('/') => name.to_owned(),
            name => format!("{namespace}/{name}"),
        };
        selections.push(select(name.clone(), item.location(), &|subject| subject.is_named(&name)));
    }
    for item in part.parts("resourceSpecs") {
        let spec: ResourceSpec = item.decode()?;
        selections
            .push(select(spec.name.clone(), item.location(), &|subject| subject.matches(&spec)));
    }
    if selections.is_empty() {
        selections.push(select("*".to_owned(), part.locate("result"), &|_| true));
    }
    Ok(selections)
}

impl Status {
    fn of(outcome: Outcome, policy: &Policy) -> Status {
        let scored = policy.manifest.node().text_at(&[
            "metadata",
            "annotations",
            "policies.kyverno.io/scored",
        ]);
        match outcome {
            Outcome::Pass => Status::Pass,
            Outcome::Fail if scored == "false" => Status::Warn,
            Outcome::Fail => Status::Fail,
            Outcome::Error => Status::Error,
            Outcome::Skip => Status::Skip,
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Fail => "fail",
            Status::Warn => "warn",
            Status::Error => "error",
            Status::Skip => "skip",
        }
    }
}
