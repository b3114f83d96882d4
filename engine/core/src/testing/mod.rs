//! Policy tests: celgate's own `test.yaml`, and Kyverno's `kyverno-test.yaml`.
//!
//! ```no_run
//! use celgate::Engine;
//! use celgate::testing::{self, Verdict};
//!
//! let report = testing::run(&["policies"], &Engine::builder);
//! assert!(report.diagnostics.is_empty(), "{:?}", report.diagnostics);
//! for expectation in &report.expectations {
//!     assert_eq!(expectation.verdict, Verdict::Met, "{expectation:?}");
//! }
//! ```

// paths -> search -> test documents -> own | kyverno -> Engine, Answers, Requests -> Actual -> Report

mod actual;
mod answers;
mod coverage;
mod file;
mod kyverno;
mod own;
mod search;

use std::path::Path;

use self::coverage::Coverage;
use self::file::Faults;
pub(crate) use self::own::TestSpec;
use self::search::Found;
use crate::document::{Diagnostic, Location};
use crate::engine::{Engine, EngineBuilder};

/// What a run of tests came to.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// In the order of the files, and within each as written.
    pub expectations: Vec<Expectation>,
    /// Warnings, and as errors whatever kept a test from running. Finding no test is an error.
    pub diagnostics: Vec<Diagnostic>,
    /// The validations of the tested policy files, and of any others under the paths.
    pub validations: Vec<Validation>,
}

/// What a test expects of one object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Expectation {
    /// The case's name, or else the object's.
    pub name: String,
    /// Where the test file states it.
    pub location: Location,
    /// Whether it holds.
    pub verdict: Verdict,
    /// Unless it holds: what was expected, and then what happened, a line each.
    pub details: Vec<String>,
}

/// Whether an [`Expectation`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The result is as expected.
    Met,
    /// It is not, or the policy or object does not exist.
    Failed,
    /// The policy of a Kyverno test does not match the object, so nothing was tested.
    Unmatched,
}

/// One of a policy's `validations`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// The policy's name.
    pub policy: String,
    /// Where it is written.
    pub location: Location,
    /// Whether a test made it fail.
    pub covered: bool,
}

/// Runs the tests in these files and, at any depth, in these folders. A broken test does not keep
/// the others from running.
///
/// Each test's engine starts from what `builder` gives; usually that is [`Engine::builder`].
pub fn run(paths: &[impl AsRef<Path>], builder: &dyn Fn() -> EngineBuilder) -> Report {
    let mut runner = Runner { builder, report: Report::default(), coverage: Coverage::default() };
    for found in search::search(paths) {
        if let Found::Own(file) | Found::Kyverno(file) = &found {
            runner.complain(file.document.repeated_keys());
        }
        let outcome = match found {
            Found::Own(file) => own::run(&mut runner, &file),
            Found::Kyverno(file) => kyverno::run(&mut runner, &file),
            Found::Policy(policy) => {
                runner.coverage.add(&policy);
                Ok(())
            }
            Found::DecodeError(fault) => Err(fault.into()),
        };
        runner.complain_of(outcome);
    }
    Report { validations: runner.coverage.into_validations(), ..runner.report }
}

/// The report in the making.
struct Runner<'a> {
    builder: &'a dyn Fn() -> EngineBuilder,
    report: Report,
    coverage: Coverage,
}

impl Runner<'_> {
    fn build(&mut self, builder: EngineBuilder) -> Result<Engine, Faults> {
        let engine = builder.build()?;
        engine
            .policies
            .with_expressions()
            .for_each(|bound| self.coverage.add(&bound.policy.manifest));
        Ok(engine)
    }

    /// Many tests may load one file, whose faults are reported once.
    fn complain(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics {
            if !self.report.diagnostics.contains(&diagnostic) {
                self.report.diagnostics.push(diagnostic);
            }
        }
    }

    fn complain_of(&mut self, outcome: Result<(), Faults>) {
        self.complain(outcome.err().into_iter().flat_map(|faults| faults.0));
    }

    fn record(&mut self, name: String, location: Location, verdict: Verdict, details: Vec<String>) {
        let details = if verdict == Verdict::Met { Vec::new() } else { details };
        self.report.expectations.push(Expectation { name, location, verdict, details });
    }
}
