//! An explanation is a second evaluation, and must come to what the first did.

use std::cell::Cell;

use celgate_cel::{Arena, Env, Inquiry, json};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::second_opinion::generate;
use crate::support::{OBJECT, Outcome, everything, run, seeded};

/// Compares the outermost step with the evaluator's result. Returns false if it could not: the
/// source does not compile, its value is too long to be shown whole, or it costs too much.
pub(crate) fn assert_explained_alike(env: &Env, source: &str) -> bool {
    // A constant or a `cel.bind` is no step, so it is wrapped in something that is.
    let source = &format!("optional.of({source}\n).value()");
    let Ok(program) = env.compile(source) else { return false };
    let arena = Arena::new();
    let scope = [json::parse(OBJECT, &arena).unwrap()];
    let explanation =
        program.explain(&Inquiry { scope: &scope, variables: &[], subject: 0, with_steps: true });
    let explained = &explanation.steps[0].value;
    match run(env, source) {
        Outcome::Value(value, _) if value.len() < 100 => assert_eq!(*explained, value, "{source}"),
        Outcome::Error(error) if !error.contains("cost limit") => {
            assert_eq!(*explained, format!("error: {error}"), "{source}")
        }
        _ => return false,
    }
    true
}

#[test]
fn generated_expressions_are_explained_alike() {
    let env = everything();
    let compared = Cell::new(0);
    let choices = prop::collection::vec(0..10_000_usize, 60);
    let result = TestRunner::new(seeded(1000)).run(&choices, |choices| {
        let body = generate("B", 4, &mut choices.into_iter());
        if assert_explained_alike(&env, &format!("[2].map(n, {body})")) {
            compared.update(|count| count + 1);
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(compared.get() >= 950, "only {} of 1000 expressions were compared", compared.get());
}
