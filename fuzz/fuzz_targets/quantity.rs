//! Two quantities with a space between them. Their order and arithmetic are consistent.
#![no_main]

use std::sync::LazyLock;

use celgate_cel::{Program, canonical_quantity, canonical_resource_quantity};
use celgate_fuzz::{ENV, run};

static CONSISTENT: LazyLock<Program> = LazyLock::new(|| {
    ENV.compile(
        "cel.bind(a, quantity(object[0]), cel.bind(b, quantity(object[1]),
            a.compareTo(b) == -b.compareTo(a) &&
            (object[2] || sign(a.sub(b)) == a.compareTo(b) && a.add(b).sub(b).compareTo(a) == 0) &&
            (!a.isInteger() || sign(a.sub(a.asInteger())) == 0) &&
            !(a.asApproximateFloat() * double(sign(a)) < 0.0)))",
    )
    .unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (a, b) = input.split_once(' ').unwrap_or((input, "1"));
    canonical_resource_quantity(a);
    if let Some(stored) = canonical_quantity(a) {
        assert!(canonical_quantity(&stored).is_some(), "{stored} cannot be read back");
    }
    // A sum has as many digits as the exponent says, and millions of them would only slow the search.
    let is_huge = [a, b]
        .iter()
        .any(|it| it.split_once(['e', 'E']).is_some_and(|(_, exponent)| exponent.len() > 4));
    assert_ne!(
        run(&CONSISTENT, &serde_json::json!([a, b, is_huge]).to_string()).as_deref(),
        Ok("false")
    );
});
