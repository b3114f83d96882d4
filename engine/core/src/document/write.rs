//! Strings as YAML that kubectl reads back unchanged.

use celgate_cel::{Arena, Value};

use super::parse_yaml_value;

/// `text` on one line, with quotes only if it needs them.
pub(crate) fn yaml_string(text: &str) -> String {
    [text.to_owned(), format!("'{}'", text.replace('\'', "''"))]
        .into_iter()
        .find(|written| !written.contains(char::is_control) && reads_as(&format!("key: {written}"), text))
        .unwrap_or_else(|| double_quoted(text))
}

/// Whether the YAML map `document` has the string `text` as its only value.
pub(crate) fn reads_as(document: &str, text: &str) -> bool {
    let arena = Arena::new();
    let map = parse_yaml_value(document, &arena).ok().and_then(Value::as_map);
    matches!(map.map(|it| it.entries()), Some([(_, Value::String(read))]) if *read == text)
}

/// YAML 1.1 takes more characters for line breaks than JSON escapes.
fn double_quoted(text: &str) -> String {
    let escaped = |character: char| match character {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    serde_json::Value::from(text).to_string().chars().map(escaped).collect()
}
