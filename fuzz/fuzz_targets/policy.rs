//! Any text as a file of policies, which then judge a Pod.
#![no_main]

use std::sync::LazyLock;

use celgate::{Engine, Manifest, Request, Source, State};
use celgate_fuzz::assert_answers;

static POD: LazyLock<Manifest> =
    LazyLock::new(|| include_str!("../../bench/pod.yaml").parse().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let engine = Engine::builder().source(Source::new("input", text)).build_leniently();
    engine.interests();
    assert_answers(&engine.judge(&Request::new(&POD).explained(), &State::default()).unwrap());
});
