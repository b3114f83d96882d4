//! Any bytes as a file of manifests: encodings, YAML, JSON, defaults and the fields' places.
#![no_main]

use celgate::{Request, Source, State};
use celgate_fuzz::{ENGINE, assert_answers};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = Source::from_bytes("input", bytes.to_vec()) else { return };
    let mut state = State::default();
    for document in source.manifests() {
        match document {
            Ok(manifest) => {
                state.add(&manifest);
                if let Ok(decision) = ENGINE.judge(&Request::new(&manifest), &state) {
                    assert_answers(&decision);
                }
            }
            Err(error) => assert!(error.location.is_some(), "{error}"),
        }
    }
});
