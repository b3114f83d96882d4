//! Takes a Secret's values out of text that did not come from an expression, and so cannot be traced.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use celgate_cel::internal::Secrecy;
use celgate_cel::{REDACTED, Value};

/// A Secret's values that are shorter than this are not scrubbed, since any sentence may contain them.
const MIN_SCRUBBED_BYTES: usize = 4;

pub(super) fn hidden_strings<'a>(objects: impl IntoIterator<Item = Value<'a>>) -> Vec<&'a str> {
    let mut found = Vec::new();
    objects.into_iter().for_each(|object| Secrecy::Open.collect_hidden(object, &mut found));
    found
}

/// `text` without `secrets`, as they are written and decoded.
pub(super) fn scrub(mut text: String, secrets: &[&str]) -> String {
    for written in secrets {
        let decoded = STANDARD.decode(written).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let decoded = decoded.unwrap_or_default();
        let values = [*written, &decoded].into_iter().chain(decoded.lines()).map(str::trim);
        for value in values.filter(|value| value.len() >= MIN_SCRUBBED_BYTES) {
            text = text.replace(value, REDACTED);
        }
    }
    text
}
