//! Strings in the values that rules read.

use celgate_cel::{Arena, Value};

/// A copy of `text`. The keys that nearly every object has are shared instead, so that a rule that
/// goes through many objects finds them in the processor's cache.
pub(super) fn string_value<'a>(text: &str, arena: &'a Arena) -> Value<'a> {
    const COMMON: [&str; 10] = [
        "apiVersion",
        "kind",
        "metadata",
        "spec",
        "status",
        "data",
        "name",
        "namespace",
        "labels",
        "annotations",
    ];
    let shared = COMMON.into_iter().find(|common| *common == text);
    Value::String(shared.unwrap_or_else(|| arena.alloc_str(text)))
}
