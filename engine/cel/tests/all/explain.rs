//! An explanation is a second evaluation, and must come to what the first did.

use celgate_cel::{Arena, Env, Inquiry, json};
use proptest::prelude::*;

use crate::second_opinion::generate;
use crate::support::{OBJECT, Outcome, everything, run, seeded};

/// Compares the outermost step with the evaluator's result.
pub(crate) fn assert_explained_alike(env: &Env, source: &str) {
    // A constant or a `cel.bind` is no step, so it is wrapped in something that is.
    let source = &format!("optional.of({source}\n).value()");
    let Ok(program) = env.compile(source) else { return };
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
        _ => {}
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn generated_expressions_are_explained_alike(choices in prop::collection::vec(0..10_000_usize, 60)) {
        static ENV: std::sync::LazyLock<Env> = std::sync::LazyLock::new(everything);
        let body = generate("B", 4, &mut choices.into_iter());
 assert_explained_alike(&ENV, &format!("[2].map(n, {body})"));
    }
}
