//! Any text as CEL: parsed, checked, run and explained.
#![no_main]

use celgate_cel::{Arena, Inquiry, json};
use celgate_fuzz::{ENV, run};

const OBJECT: &str = include_str!("../../engine/cel/tests/all/cases/object.json");

libfuzzer_sys::fuzz_target!(|source: &str| {
    let program = match ENV.compile(source) {
        Ok(program) => program,
        Err(error) => return assert!(source.get(error.span.clone()).is_some(), "{error:?}"),
    };
    let _ = run(&program, OBJECT);
    let arena = Arena::new();
    let scope = [json::parse(OBJECT, &arena).unwrap()];
    program.explain(&Inquiry { scope: &scope, variables: &[], subject: 0, with_steps: true });
});
