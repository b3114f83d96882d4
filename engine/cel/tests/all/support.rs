//! Running an expression on the sample object.

use celgate_cel::{Arena, Budget, Env, Library, Scope, Type, Value, json};
use proptest::test_runner::{Config, RngSeed};

pub(crate) const OBJECT: &str = include_str!("cases/object.json");

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    /// The value as JSON, and its cost.
    Value(String, u64),
    Error(String),
    Refused(String),
}

impl Outcome {
    #[track_caller]
    pub(crate) fn value(self) -> String {
        let Outcome::Value(value, _) = self else { panic!("expected a value, got {self:?}") };
        value
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, reason: &str) {
        let holds = matches!(self, Outcome::Error(message) if message.contains(reason));
        assert!(holds, "expected an error with {reason:?}, got {self:?}");
    }
}

pub(crate) fn kubernetes() -> Env {
    Env::new(Library::kubernetes()).with_global("object", 0, Type::Dyn)
}

/// Every function. JSON stands in for YAML, whose reader is in another crate.
pub(crate) fn everything() -> Env {
    let library = Library::kubernetes().with_kyverno(false).with_celgate().with_yaml(read_json);
    Env::new(library).with_global("object", 0, Type::Dyn)
}

fn read_json<'a>(text: &str, arena: &'a Arena) -> Result<Value<'a>, String> {
    json::parse(arena.alloc_str(text), arena).map_err(|error| error.to_string())
}

pub(crate) fn run(env: &Env, source: &str) -> Outcome {
    run_on(env, source, OBJECT)
}

pub(crate) fn run_on(env: &Env, source: &str, object: &str) -> Outcome {
    let arena = Arena::new();
    run_in(env, source, &[json::parse(object, &arena).unwrap()])
}

pub(crate) fn run_in(env: &Env, source: &str, scope: &dyn Scope) -> Outcome {
    let program = match env.compile(source) {
        Ok(program) => program,
        Err(error) => return Outcome::Refused(error.message),
    };
    let (arena, budget) = (Arena::new(), Budget::new(10_000_000));
    match program.run(scope, &arena, &budget) {
        Ok(value) => {
            Outcome::Value(json::to_string(value, 1 << 16).unwrap_or_default(), budget.spent())
        }
        Err(error) => Outcome::Error(error.to_string()),
    }
}

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
