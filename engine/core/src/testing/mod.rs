//! Policy tests: celgate's own `test.yaml`, Kyverno's `kyverno-test.yaml` and Gatekeeper's `suite.yaml`.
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

// `search` finds the test documents. `native`, `kyverno` or `gatekeeper` turns each into an `Engine`,
// a cluster and requests, and compares the `ActualResults` with what the test expects.

mod actual;
mod coverage;
mod file;
mod gatekeeper;
mod kyverno;
mod mock_cluster;
mod mock_registry;
mod mutation;
mod native;
mod search;

use std::path::Path;

use self::coverage::Coverage;
use self::file::SetupErrors;
pub(crate) use self::gatekeeper::export_suite_cases;
pub(crate) use self::kyverno::{ExportedCase, export_kyverno_tests};
pub(crate) use self::native::TestSpec;
use self::search::Found;
use crate::document::{Diagnostic, Location};
use crate::engine::{Engine, EngineBuilder};

/// The results of a test run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Sorted by file, and within a file in the order written.
    pub expectations: Vec<Expectation>,
    /// Warnings, and the errors that kept a test from running. Finding no test is an error.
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
    /// Where the expectation is written.
    pub location: Location,
    /// Whether the expectation holds.
    pub verdict: Verdict,
    /// What was expected and then what happened, one line each. Empty if the expectation holds.
    pub details: Vec<String>,
}

/// Whether an [`Expectation`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The result is as expected.
    Met,
    /// The result is not as expected, or the policy or object does not exist.
    Failed,
    /// Nothing was tested: the policy of a Kyverno test does not match the object, or a mutated object
    /// was compared with nothing.
    Unmatched,
}

/// One of a policy's `validations`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// The policy's name.
    pub policy: String,
    /// Where the validation is written.
    pub location: Location,
    /// Whether some test made the validation fail.
    pub covered: bool,
}

/// Runs the tests in these files and, at any depth, in these folders. A broken test does not keep
/// the others from running.
///
/// Each test's engine starts from the builder that `builder` returns. Usually, pass
/// [`Engine::builder`].
pub fn run(paths: &[impl AsRef<Path>], builder: &dyn Fn() -> EngineBuilder) -> Report {
    let mut runner = Runner { builder, report: Report::default(), coverage: Coverage::default() };
    for found in search::search(paths) {
        if let Found::Native(file) | Found::Kyverno(file) | Found::Gatekeeper(file) = &found {
            runner.add_diagnostics(file.document.repeated_keys());
        }
        let outcome = match found {
            Found::Native(file) => native::run(&mut runner, &file),
            Found::Kyverno(file) => kyverno::run(&mut runner, &file),
            Found::Gatekeeper(file) => gatekeeper::run(&mut runner, &file),
            Found::Policy(policy) => {
                runner.coverage.add(&policy);
                Ok(())
            }
            Found::Error(error) => Err(error.into()),
        };
        runner.add_errors(outcome);
    }
    Report { validations: runner.coverage.into_validations(), ..runner.report }
}

/// Collects the results of all tests into a [`Report`].
struct Runner<'a> {
    builder: &'a dyn Fn() -> EngineBuilder,
    report: Report,
    coverage: Coverage,
}

impl Runner<'_> {
    fn build(&mut self, builder: EngineBuilder) -> Result<Engine, SetupErrors> {
        let engine = builder.build()?;
        engine
            .policies
            .with_expressions()
            .for_each(|bound| self.coverage.add(bound.policy.expressions_manifest()));
        Ok(engine)
    }

    /// Adds diagnostics to the report. Duplicates are dropped, because many tests may load one
    /// file.
    fn add_diagnostics(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics {
            if !self.report.diagnostics.contains(&diagnostic) {
                self.report.diagnostics.push(diagnostic);
            }
        }
    }

    fn add_errors(&mut self, outcome: Result<(), SetupErrors>) {
        self.add_diagnostics(outcome.err().into_iter().flat_map(|errors| errors.0));
    }

    fn record(&mut self, name: String, location: Location, verdict: Verdict, details: Vec<String>) {
        let details = if verdict == Verdict::Met { Vec::new() } else { details };
        self.report.expectations.push(Expectation { name, location, verdict, details });
    }
}
