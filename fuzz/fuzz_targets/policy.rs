//! Any text as a file of policies, which then judge a Pod.
#![no_main]

use celgate::{Engine, Request, Source, State};
use celgate_fuzz::{POD, assert_answers};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let engine = Engine::builder().source(Source::new("input", text)).build_leniently();
    engine.interests();
    assert_answers(&engine.judge(&Request::new(&POD).explained(), &State::default()).unwrap());
});
