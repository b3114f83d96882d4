//! `celgate-cel` tests the arithmetic and the canonical forms at length, through expressions.

use bumpalo::Bump;
use celgate_types::{Quantity, QuantityError, quantities_equal, size_in_bytes};

#[test]
fn quantities_are_equal_by_value() {
    for (left, right) in [("1Gi", "1024Mi"), ("0.5", "500m"), ("1e30", "1000e27"), ("-0", "0")] {
        assert!(quantities_equal(left, right), "{left} {right}");
    }
    for (left, right) in [("1G", "1Gi"), ("1", "-1"), ("1e30", "1e31"), ("one", "one"), ("", "")] {
        assert!(!quantities_equal(left, right), "{left} {right}");
    }
}

#[test]
fn a_size_is_a_whole_number_of_bytes() {
    for (text, bytes) in [("64Mi", 64 << 20), ("1.5Gi", 3 << 29), ("2G", 2_000_000_000), ("7", 7)] {
        assert_eq!(size_in_bytes(text), Some(bytes), "{text}");
    }
    for text in ["500m", "-1Mi", "1e30", "1e999999999", "1 Gi", "lots", ""] {
        assert_eq!(size_in_bytes(text), None, "{text}");
    }
}

#[test]
fn an_error_names_the_malformed_part() {
    let arena = Bump::new();
    for (text, error) in [
        ("1 Gi", QuantityError::Format),
        ("1K", QuantityError::Suffix),
        ("e-20", QuantityError::Number),
    ] {
        assert_eq!(Quantity::parse(text, &arena).err(), Some(error), "{text}");
    }
}

#[test]
fn only_a_large_sum_asks_for_memory_and_may_be_refused() {
    let arena = Bump::new();
    let parse = |text| Quantity::parse(text, &arena).unwrap();
    let small = parse("1k").try_sub(Quantity::from(1), &arena, Err);
    assert_eq!(small.map(Quantity::as_integer), Ok(Some(999)));
    let large = parse("1e999999999").try_add(Quantity::from(1), &arena, Err);
    assert_eq!(large.err(), Some(1_000_000_001));
}

#[test]
fn thousandths_are_rounded_away_from_zero_and_saturate() {
    let arena = Bump::new();
    for (text, millis) in [
        ("0", 0),
        ("250m", 250),
        ("1.5Gi", 1_610_612_736_000),
        ("1n", 1),
        ("-1500u", -2),
        ("1e30", 10i128.pow(33)),
        ("1e999999999", i128::MAX),
        ("-1e40", i128::MIN),
    ] {
        assert_eq!(Quantity::parse(text, &arena).unwrap().saturating_millis(), millis, "{text}");
    }
}
