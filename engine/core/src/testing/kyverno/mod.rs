//! Runs a `kyverno-test.yaml`. docs/testing.md lists where this differs from `kyverno test`.

mod remote;
mod spec;
mod subjects;
mod world;

use celgate_cel::Path;

use self::spec::{Expectation, ResourceSpec, Status, Test};
use self::subjects::{Subject, subjects};
use self::world::World;
use super::actual::Actual;
use super::file::{Faults, TestFile, there_is_no};
use super::{Runner, Verdict};
use crate::decision::Outcome;
use crate::document::{Diagnostic, Location};
use crate::engine::Engine;
use crate::policy::{Policy, Target};
use crate::request::Operation;

/// Fields of a test, and of its results, that expect what no validating policy gives.
const UNSUPPORTED: [&str; 9] = [
    "checks",
    "targetResources",
    "httpPayloads",
    "envoyPayloads",
    "patchedResource",
    "patchedResources",
    "generatedResource",
    "generatedResources",
    "cloneSourceResource",
];

struct Suite {
    engine: Engine,
    world: World,
    subjects: Vec<Subject>,
}

/// What one item of `results` expects of each object that it names.
struct Wanted<'a> {
    policy: &'a Policy,
    status: Status,
    operation: Option<Operation>,
}

/// The objects that one name stands for.
struct Named<'a> {
    name: String,
    location: Location,
    subjects: Vec<&'a Subject>,
}

pub(super) fn run(runner: &mut Runner<'_>, file: &TestFile) -> Result<(), Faults> {
    let test: Test = file.decode()?;
    refuse_unsupported(file)?;
    for key in ["policies", "results"] {
        if file.parts(key).is_empty() {
            return Err(file.error(key, "must have at least one item").into());
        }
    }
    let suite = Suite {
        engine: engine(runner, file)?,
        world: World::of(file, &test)?,
        subjects: subjects(runner, file)?,
    };
    for part in file.parts("results") {
        let outcome = suite.run_result(runner, &part);
        runner.complain_of(outcome.map_err(Faults::from));
    }
    Ok(())
}

fn refuse_unsupported(part: &TestFile) -> Result<(), Diagnostic> {
    match UNSUPPORTED.iter().find(|key| !part.parts(key).is_empty()) {
        Some(key) => Err(part
            .error(key, "is unsupported: celgate compares the `results` of validating policies")),
        None => Ok(()),
    }
}

/// Kyverno runs a ValidatingAdmissionPolicy that has no binding, so here that is worth no warning.
fn engine(runner: &mut Runner<'_>, file: &TestFile) -> Result<Engine, Faults> {
    let mut builder = (runner.builder)();
    for part in file.parts("policies").iter().chain(&file.parts("exceptions")) {
        builder = builder.path(part.path()?);
    }
    let mut engine = runner.build(builder)?;
    let mut warnings = engine.warnings().to_vec();
    for unbound in engine.policies.with_expressions().filter(|bound| bound.bindings.is_empty()) {
        let name = unbound.policy.manifest.locate_field(&Path::of_keys("metadata.name"));
        warnings.retain(|warning| warning.location.as_deref() != Some(&name));
    }
    runner.complain(warnings);
    engine.policies.bind_unbound();
    Ok(engine)
}

impl Suite {
    fn run_result(&self, runner: &mut Runner<'_>, part: &TestFile) -> Result<(), Diagnostic> {
        refuse_unsupported(part)?;
        let written: Expectation = part.decode()?;
        let status =
            written.result.or(written.status).ok_or_else(|| part.error("result", "is required"))?;
        let operation = (!written.operation.is_empty()).then(|| written.operation.parse());
        let operation =
            operation.transpose().map_err(|problem| part.error("operation", problem))?;
        let Some(policy) = self.policy(&written.policy) else {
            let details = vec![there_is_no("policy", &written.policy, self.engine.policy_names())];
            runner.record(written.policy, part.locate("policy"), Verdict::Failed, details);
            return Ok(());
        };
        for named in self.named(part, &written.namespace)? {
            self.check(runner, &Wanted { policy, status, operation }, named)?;
        }
        Ok(())
    }

    /// `name` is NAME or NAMESPACE/NAME.
    fn policy(&self, name: &str) -> Option<&Policy> {
        let mut policies = self.engine.policies.with_expressions().map(|bound| &*bound.policy);
        policies.find(|policy| {
            policy.name == name
                || name.split_once('/') == Some((policy.manifest.namespace(), &policy.name))
        })
    }

    /// A result that names no object is about all.
    fn named(&self, part: &TestFile, namespace: &str) -> Result<Vec<Named<'_>>, Diagnostic> {
        let select = |name, location, is_meant: &dyn Fn(&Subject) -> bool| Named {
            name,
            location,
            subjects: self.subjects.iter().filter(|subject| is_meant(subject)).collect(),
        };
        let mut named = Vec::new();
        for item in part.parts("resources").iter().chain(&part.parts("resource")) {
            let name = match item.document.node().as_str().unwrap_or_default() {
                name if namespace.is_empty() || name.contains('/') => name.to_owned(),
                name => format!("{namespace}/{name}"),
            };
            named.push(select(name.clone(), item.location(), &|subject| subject.is_named(&name)));
        }
        for item in part.parts("resourceSpecs") {
            let spec: ResourceSpec = item.decode()?;
            named.push(select(spec.name.clone(), item.location(), &|subject| subject.fits(&spec)));
        }
        if named.is_empty() {
            named.push(select("*".to_owned(), part.locate("result"), &|_| true));
        }
        Ok(named)
    }

    /// One name may stand for objects of several kinds, of which the policy need match only one.
    fn check(
        &self,
        runner: &mut Runner<'_>,
        wanted: &Wanted<'_>,
        named: Named<'_>,
    ) -> Result<(), Diagnostic> {
        let Wanted { policy, status, operation } = *wanted;
        let World { answers, .. } = &self.world;
        let mut is_tested = false;
        for subject in &named.subjects {
            if subject.payload.is_some() && !matches!(policy.target, Target::Payloads) {
                continue;
            }
            let request = self.world.request(policy, &subject.document, operation);
            let decision = self.engine.judge_with(&request, &answers.state, answers)?;
            let actual = Actual::of(&decision, |result| std::ptr::eq(result.policy, policy));
            let Some(outcome) = actual.outcome() else { continue };
            is_tested = true;
            runner.coverage.count(&actual.results);
            let reported = Status::of(outcome, policy);
            let verdict = if reported == status { Verdict::Met } else { Verdict::Failed };
            let summary = format!("expected {}, got {}", status.word(), reported.word());
            let details = [summary].into_iter().chain(actual.describe()).collect();
            runner.record(
                format!("{} on {}", policy.name, subject.title()),
                named.location.clone(),
                verdict,
                details,
            );
        }
        if !is_tested {
            let (verdict, detail) = match named.subjects.is_empty() {
                true => (
                    Verdict::Failed,
                    there_is_no("object", &named.name, self.subjects.iter().map(Subject::name)),
                ),
                false => (
                    Verdict::Unmatched,
                    format!(
                        "expected {}, but the policy does not match it, so nothing was tested",
                        status.word()
                    ),
                ),
            };
            runner.record(
                format!("{} on {}", policy.name, named.name),
                named.location,
                verdict,
                vec![detail],
            );
        }
        Ok(())
    }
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

    fn word(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Fail => "fail",
            Status::Warn => "warn",
            Status::Error => "error",
            Status::Skip => "skip",
        }
    }
}
