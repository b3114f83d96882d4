//! Quantities outside expressions, and their arithmetic against 128-bit integers.

use celgate_cel::{canonical_quantity, canonical_resource_quantity};
use proptest::prelude::*;

use crate::support::{kubernetes, run, seeded};

/// As written; then as kube-apiserver 1.34.3 stores it in a `sizeLimit`, and in `limits`.
const STORED: &[(&str, &str, &str)] = &[
    ("0", "0", "0"),
    ("-0", "0", "0"),
    ("+1", "+1", "+1"),
    ("1.500", "1.500", "1.500"),
    ("1.5", "1500m", "1500m"),
    ("0.1", "100m", "100m"),
    ("100m", "100m", "100m"),
    ("1000m", "1", "1"),
    ("1000", "1k", "1k"),
    ("1024", "1024", "1024"),
    ("1.5Gi", "1536Mi", "1536Mi"),
    ("1024Mi", "1Gi", "1Gi"),
    ("0.5Ki", "512", "512"),
    ("0.1Ki", "102400m", "102400m"),
    ("1.0001Ki", "1024102400u", "1024103m"),
    ("8Ki", "8Ki", "8Ki"),
    ("01Ki", "01Ki", "01Ki"),
    ("1e3", "1e3", "1e3"),
    ("1E3", "1E3", "1E3"),
    ("12e4", "120e3", "120e3"),
    ("1e-4", "100e-6", "1e-3"),
    ("1.5e0", "1500e-3", "1500e-3"),
    ("1500u", "1500u", "2m"),
    ("0.1n", "1n", "1m"),
    ("999999999n", "999999999n", "1"),
    ("1000E", "1", "1"),
    ("100Ei", "9223372036854775807", "9223372036854775807"),
    ("1Pi", "1Pi", "1Pi"),
    (".5", "500m", "500m"),
    ("5.", "5.", "5."),
    ("007", "007", "007"),
    ("Mi", "0", "0"),
    ("1234567890123456789012", "1234567890123456789012", "1234567890123456789012"),
    ("0.0005", "500u", "1m"),
    ("1.0Gi", "1Gi", "1Gi"),
];

#[test]
fn the_canonical_form_is_what_the_api_server_stores() {
    for (written, plain, rounded) in STORED {
        assert_eq!(canonical_quantity(written).as_deref(), Some(*plain), "{written}");
        assert_eq!(canonical_resource_quantity(written).as_deref(), Some(*rounded), "{written}");
    }
    for wrong in ["", "1K", "1 Gi", "1e", "one"] {
        assert_eq!(canonical_quantity(wrong), None, "{wrong}");
    }
}

#[test]
fn a_quantity_prints_in_its_shortest_notation() {
    let source = "['1.5Gi', '0.1', '2000', '1e30'].map(text, quantity(text))";
    assert_eq!(run(&kubernetes(), source).value(), r#"["1536Mi","100m","2k","1e30"]"#);
}

/// A quantity's text, and its value in billionths.
fn quantities() -> impl Strategy<Value = (String, i128)> {
    (prop_oneof![-20..20i64, any::<i64>()], 0..18u32).prop_map(|(digits, power)| {
        (
            format!("quantity('{digits}e{}')", power as i32 - 9),
            i128::from(digits) * 10i128.pow(power),
        )
    })
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn sums_and_comparisons_are_exact((left, a) in quantities(), (right, b) in quantities()) {
        let source = format!(
            "{left}.add({right}) == quantity('{}n') && {left}.sub({right}) == quantity('{}n') \
             && {left}.compareTo({right}) == {}",
            a + b, a - b, a.cmp(&b) as i8,
        );
        prop_assert_eq!(run(&kubernetes(), &source).value(), "true", "{}", source);
    }
}
