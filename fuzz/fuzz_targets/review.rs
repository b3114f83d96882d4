//! Any bytes as an AdmissionReview. What both read, serde_json and celgate read alike.
#![no_main]

use celgate::State;
use celgate_cel::{Arena, Value, json};
use celgate_fuzz::{ENGINE, assert_answers};
use serde_json::Value as Theirs;
use serde_json::value::RawValue;

const MANAGED_FIELDS: &[&[&str]] = &[&["request"], &["object"], &["metadata"], &["managedFields"]];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(decision) = ENGINE.review(bytes, &State::default()) {
        assert_answers(&decision);
    }
    let Ok(text) = str::from_utf8(bytes) else { return };
    let arena = Arena::new();
    let ours = json::parse(text, &arena);
    let skipping = json::parse_skipping(text, MANAGED_FIELDS, &arena);
    assert_eq!(skipping.as_ref().err(), ours.as_ref().err());
    match serde_json::from_str(text) {
        Ok(theirs) => assert_same(ours.unwrap(), &theirs),
        // Unlike Kubernetes, it builds no tree that is very deep or has half a surrogate pair.
        Err(_) => assert!(ours.is_err() || serde_json::from_str::<&RawValue>(text).is_ok()),
    }
});

fn assert_same(ours: Value<'_>, theirs: &Theirs) {
    match (ours, theirs) {
        (Value::Null, Theirs::Null) => {}
        (Value::Bool(ours), _) => assert_eq!(Some(ours), theirs.as_bool()),
        (Value::Int(ours), _) => assert_eq!(Some(ours as f64), theirs.as_f64()),
        (Value::Double(ours), _) => assert_eq!(Some(ours), theirs.as_f64()),
        (Value::String(ours), _) => assert_eq!(Some(ours), theirs.as_str()),
        (Value::List(ours), Theirs::Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len());
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_same(*ours, theirs));
        }
        (Value::Map(ours), Theirs::Object(theirs)) => {
            assert_eq!(ours.entries().len(), theirs.len());
            theirs.iter().for_each(|(key, theirs)| assert_same(*ours.field(key).unwrap(), theirs));
        }
        _ => panic!("the types differ"),
    }
}
