//! The JSON reader, against serde_json.

use celgate_cel::{Arena, Value, json};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::seeded;

fn same(ours: Value<'_>, theirs: &Json) -> bool {
    match (ours, theirs) {
        (Value::Null, Json::Null) => true,
        (Value::Bool(ours), Json::Bool(theirs)) => ours == *theirs,
        // As in Go, `-0` is an integer.
        (Value::Int(0), Json::Number(theirs)) => theirs.as_f64() == Some(0.0),
        (Value::Int(ours), Json::Number(theirs)) => theirs.as_i64() == Some(ours),
        (Value::Double(ours), Json::Number(theirs)) => {
            !theirs.is_i64() && theirs.as_f64() == Some(ours)
        }
        (Value::String(ours), Json::String(theirs)) => ours == theirs,
        (Value::List(ours), Json::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| same(*a, b))
        }
        (Value::Map(ours), Json::Object(theirs)) => {
            ours.entries().len() == theirs.len()
                && theirs.iter().all(|(key, b)| ours.field(key).is_some_and(|a| same(*a, b)))
        }
        _ => false,
    }
}

fn documents() -> impl Strategy<Value = Json> {
    let text = || proptest::collection::vec(any::<char>(), 0..20).prop_map(String::from_iter);
    let scalars = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<u64>().prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        text().prop_map(Json::from),
    ];
    scalars.prop_recursive(3, 100, 40, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..5).prop_map(Json::from),
            proptest::collection::vec((text(), inner), 0..40).prop_map(Json::from_iter),
        ]
    })
}

const PIECES: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\"",
    "\"a\"",
    "\"a\":",
    " ",
    "\n",
    "\\",
    "\\n",
    "\\u00e9",
    "\\ud83d\\ude00",
    "0",
    "1",
    "-",
    "+",
    ".",
    "e",
    "1e999",
    "true",
    "null",
    "é",
    "\u{1}",
];

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn documents_are_read_and_written_alike(document in documents()) {
        for text in [format!("{document}"), format!("{document:#}")] {
            let arena = Arena::new();
            let value = json::parse(&text, &arena).unwrap();
            prop_assert!(same(value, &document), "{text}");
            let written = json::to_string(value, usize::MAX).unwrap();
            prop_assert!(same(value, &serde_json::from_str(&written).unwrap()), "{written}");
        }
    }

    #[test]
    fn of_repeated_keys_the_last_counts(keys in proptest::collection::vec(0..40u8, 0..80)) {
        let entries = keys.iter().enumerate().map(|(value, key)| format!("\"{key}\": {value}"));
        let text = format!("{{{}}}", Vec::from_iter(entries).join(","));
        let arena = Arena::new();
        prop_assert!(same(json::parse(&text, &arena).unwrap(), &serde_json::from_str(&text).unwrap()));
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn the_same_texts_are_refused(pieces in proptest::collection::vec(proptest::sample::select(PIECES), 0..7)) {
        let (text, arena) = (pieces.concat(), Arena::new());
        match (json::parse(&text, &arena), serde_json::from_str(&text)) {
            (Ok(ours), Ok(theirs)) => prop_assert!(same(ours, &theirs), "{text}"),
            (ours, theirs) => prop_assert!(ours.is_err() && theirs.is_err(), "{text}"),
        }
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn what_is_skipped_is_checked_as_strictly(pieces in proptest::collection::vec(proptest::sample::select(PIECES), 0..9)) {
        let (text, arena) = (format!("{{\"skipped\":{}}}", pieces.concat()), Arena::new());
        let skipping = json::parse_skipping(&text, &[&["skipped"]], &arena);
        prop_assert_eq!(skipping.err(), json::parse(&text, &arena).err(), "{}", text);
    }
}

proptest! {
    #![proptest_config(seeded(5_000))]

    /// Long enough to be read in chunks, and compact enough to be skipped the quick way.
    #[test]
    fn a_damaged_document_is_judged_alike(place in 0..COMPACT.len(), length in 0..3usize, piece in proptest::sample::select(PIECES)) {
        // After a backslash it would leave half a surrogate pair, which only serde_json refuses.
        prop_assume!(!piece.contains("ud83d"));
        let (mut text, arena) = (COMPACT.to_owned(), Arena::new());
        text.replace_range(place..COMPACT.len().min(place + length), piece);
        let ours = json::parse(&text, &arena);
        let skipping = json::parse_skipping(&text, &[&["skipped"]], &arena);
        prop_assert_eq!(skipping.as_ref().err(), ours.as_ref().err(), "{}", text);
        match (ours, serde_json::from_str(&text)) {
            (Ok(ours), Ok(theirs)) => prop_assert!(same(ours, &theirs), "{text}"),
            (ours, theirs) => prop_assert!(ours.is_err() && theirs.is_err(), "{text}"),
        }
    }
}

const COMPACT: &str = r#"{"skipped":[{"manager":"a name that is longer than one whole chunk of text","f:spec":{".":{},"k:{\"name\":\"a\"}":{"f:args":[],"b":["c"]}}}],"numbers":[0,10,99999999999999999,9223372036854775807],"kept":{"sixteen letters.":true,"so":false},"last":"far enough from the end of the text"}"#;

#[test]
fn keys_that_differ_in_one_letter_are_told_apart() {
    for length in 1..40 {
        for place in 0..length {
            let key = "a".repeat(length);
            let other = format!("{}b{}", &key[..place], &key[place + 1..]);
            let (text, arena) = (format!(r#"{{"{other}":1,"{key}":2}}"#), Arena::new());
            assert!(same(json::parse(&text, &arena).unwrap().field(&key).unwrap(), &json!(2)));
        }
    }
}

#[test]
fn only_the_end_of_the_way_is_skipped() {
    let text =
        r#"{"b": 1, "a": {"a": {"b": 2}, "b": {"\"": [3]}}, "c": [{"b": 4}], "d": {"b": 5}}"#;
    let arena = Arena::new();
    let value = json::parse_skipping(text, &[&["a", "c"], &["b"]], &arena).unwrap();
    let at = |path: &str| path.parse::<celgate_cel::Path>().unwrap().find(value).unwrap().known();
    assert_eq!(at("a.b").unwrap_err().to_string(), "b is not known");
    for (path, kept) in [("b", 1), ("a.a.b", 2), ("c[0].b", 4), ("d.b", 5)] {
        assert!(same(at(path).unwrap(), &json!(kept)), "{path}");
    }
}

#[test]
fn an_empty_map_or_list_counts_as_a_level() {
    for (depth, innermost) in [(511, "{}"), (511, "[]"), (512, "{}"), (512, "[]"), (512, "{ }")] {
        let text = format!("{}{innermost}{}", "{\"a\":".repeat(depth), "}".repeat(depth));
        for way in [&[][..], &[&["a"][..]]] {
            let cause = json::parse_skipping(&text, way, &Arena::new()).err().map(|it| it.cause);
            let expected =
                (depth == 512).then_some("nesting is deeper than the limit of 512 levels");
            assert_eq!(cause, expected);
        }
    }
}

#[test]
fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let arena = Arena::new();
    let value = json::parse(r#""\ud83d\u0041\ude00""#, &arena).unwrap();
    assert!(same(value, &json!("\u{fffd}A\u{fffd}")));
}

#[test]
fn an_error_gives_the_place_and_the_cause() {
    let too_deep = "[".repeat(json::MAX_DEPTH + 1);
    for (text, message) in [
        (r#"{"a": 1,}"#, "expected a key in double quotes at byte 8"),
        (r#"{"a": [1"#, "the JSON ends too early at byte 8"),
        ("1 2", "unexpected text after the JSON value at byte 2"),
        (&too_deep, "nesting is deeper than the limit of 512 levels at byte 512"),
    ] {
        assert_eq!(json::parse(text, &Arena::new()).unwrap_err().to_string(), message);
    }
}
