//! Writes YAML for people to keep. Each string is read back to choose its style, so that kubectl,
//! which reads YAML 1.1, takes it for the same text.

use celgate_cel::{Arena, Value};

use super::{Content, Entry, Node, parse_yaml_value};

const WIDTH: usize = 100;

/// A map as a YAML document.
pub(crate) fn to_yaml(map: &Node) -> String {
    let mut text = String::new();
    write_entries(&mut text, map.entries(), 0);
    text
}

/// The first entry continues the current line, unless that has ended.
fn write_entries(text: &mut String, entries: &[Entry], indent: usize) {
    for Entry { key, value, .. } in entries {
        start_line(text, indent);
        let key = if is_plain_key(key) { key.clone() } else { double_quoted(key) };
        *text += &format!("{key}:");
        write_value(text, value, indent + 2);
    }
}

fn start_line(text: &mut String, indent: usize) {
    if text.is_empty() || text.ends_with('\n') {
        text.extend(std::iter::repeat_n(' ', indent));
    }
}

/// Writes what follows a key's colon or an item's dash.
fn write_value(text: &mut String, node: &Node, indent: usize) {
    let column = text.len() - text.rfind('\n').map_or(0, |end| end + 1);
    let on_one_line = flow(node).filter(|flow| column + flow.len() < WIDTH);
    match (&node.content, on_one_line) {
        (_, Some(flow)) => *text += &format!(" {flow}\n"),
        (Content::String(string), None) => {
            *text += &format!(
                " {}",
                block(string, indent).unwrap_or_else(|| yaml_string(string) + "\n")
            );
        }
        (Content::Map(entries), None) if !entries.is_empty() => {
            text.push(if text.ends_with('-') { ' ' } else { '\n' });
            write_entries(text, entries, indent);
        }
        (Content::List(items), None) if !items.is_empty() => {
            text.push('\n');
            for item in items {
                start_line(text, indent);
                text.push('-');
                write_value(text, item, indent + 2);
            }
        }
        _ => *text += &format!(" {}\n", node.to_json()),
    }
}

/// A scalar, or a list of scalars, on one line.
fn flow(node: &Node) -> Option<String> {
    let is_word =
        |it: &str| it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-./_".contains(&byte));
    let item = |item: &Node| match &item.content {
        Content::String(text) if is_word(text) => Some(yaml_string(text)),
        Content::String(text) => Some(quoted(text)),
        Content::List(_) | Content::Map(_) => None,
        _ => flow(item),
    };
    match &node.content {
        // Doubled quotes are hard to read, and CEL has many.
        Content::String(text) => Some(yaml_string(text))
            .filter(|it| !text.contains('\n') && (it == text || !text.contains('\''))),
        Content::List(items) => {
            Some(format!("[{}]", items.iter().map(item).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Content::Map(entries) => entries.is_empty().then(|| "{}".to_owned()),
        _ => Some(node.to_json().to_string()),
    }
}

/// A block scalar that keeps the text's lines, or folds its only one.
fn block(text: &str, indent: usize) -> Option<String> {
    let body = text.strip_suffix('\n').unwrap_or(text);
    let mut lines = Vec::from_iter(body.split('\n').map(str::to_owned));
    let style = if lines.len() > 1 { '|' } else { '>' };
    if style == '>' {
        lines = wrap(body, WIDTH.saturating_sub(indent).max(40));
    }
    let mut written = format!("{style}{}\n", if body == text { "-" } else { "" });
    for line in lines {
        written += &format!("{:1$}{line}\n", "", if line.is_empty() { 0 } else { indent });
    }
    reads_as(&format!("key: {written}"), text).then_some(written)
}

/// Breaks `text` at single spaces, into lines of about `width` bytes.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line)
                if line.len() + word.len() < width || word.is_empty() || line.ends_with(' ') =>
            {
                line.extend([" ", word])
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// `text` on one line, with quotes only if it needs them.
pub(crate) fn yaml_string(text: &str) -> String {
    let is_plain = !text.contains(char::is_control) && reads_as(&format!("key: {text}"), text);
    if is_plain { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    let single = format!("'{}'", text.replace('\'', "''"));
    let is_same = !text.contains(char::is_control) && reads_as(&format!("key: {single}"), text);
    if is_same { single } else { double_quoted(text) }
}

fn is_plain_key(key: &str) -> bool {
    let arena = Arena::new();
    let map = parse_yaml_value(&format!("{key}: 1"), &arena).ok().and_then(Value::as_map);
    matches!(map.map(|it| it.entries()), Some([(Value::String(read), _)]) if *read == key)
}

/// Whether the YAML map `document` has the string `text` as its only value.
fn reads_as(document: &str, text: &str) -> bool {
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
