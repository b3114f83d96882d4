//! A pattern in Go's syntax, a line break, and a text. The functions agree on whether it matches.
#![no_main]

use std::sync::LazyLock;

use celgate_cel::Program;
use celgate_fuzz::{ENV, run};

static AGREE: LazyLock<Program> = LazyLock::new(|| {
    ENV.compile(
        r"cel.bind(found, object.text.findAll(object.pattern),
            object.text.matches(object.pattern) == (found != []) &&
            object.text.find(object.pattern) == found[?0].orValue('') &&
            regex.replace(object.text, object.pattern, r'\0') == object.text)",
    )
    .unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (pattern, text) = input.split_once('\n').unwrap_or((input, ""));
    let object = serde_json::json!({"pattern": pattern, "text": text}).to_string();
    assert_ne!(run(&AGREE, &object).as_deref(), Ok("false"));
});
