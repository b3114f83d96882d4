//! The part of kubectl's JSONPath that `excludedPaths` and `fieldPath` take.

use std::fmt;

use celgate_cel::{Path, Segment};
use serde_json::Value;

use super::value::{at, child};

const FORMS: &str = "must be a path such as .spec.hard['requests.cpu'], .spec.ports[0], \
                     .spec.ports[*].port or .spec.ports[?(@.name=='web')]";

#[derive(Clone)]
pub(crate) struct JsonPath {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Into(Segment),
    Each,
    /// The items that have this value at this path.
    Where(Path, Value),
}

impl JsonPath {
    /// The error is the rest of a sentence that starts with the name of the field that holds `text`.
    pub(crate) fn parse(text: &str) -> Result<JsonPath, &'static str> {
        let bare = text.trim();
        let bare = bare.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(bare);
        let dotted = match bare.strip_prefix('$') {
            Some(rest) => rest.to_owned(),
            None if bare.starts_with(['.', '[']) => bare.to_owned(),
            None => format!(".{bare}"),
        };
        let mut rest = dotted.as_str();
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('[').or(rest.strip_prefix(".[")) {
                Some(inside) => bracketed(inside),
                None => rest.strip_prefix('.').and_then(name),
            }
            .ok_or(FORMS)?;
            steps.push(step);
            rest = after;
        }
        Ok(JsonPath { text: text.to_owned(), steps })
    }

    pub(crate) fn first<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        matching_paths(&self.steps, root).iter().find_map(|path| at(root, path))
    }

    /// The paths that it excludes in `root`, whose last field may be absent. A trailing `[*]`
    /// excludes the whole list or map.
    pub(crate) fn excluded(&self, root: &Value) -> Vec<Path> {
        let end = self.steps.iter().rposition(|step| !matches!(step, Step::Each));
        matching_paths(&self.steps[..end.map_or(0, |last| last + 1)], root)
    }

    /// A key with dots that the author probably meant, such as `requests.cpu` in `.hard.requests.cpu`.
    pub(crate) fn likely_dotted_key(&self, root: &Value) -> Option<String> {
        (0..self.steps.len().saturating_sub(1)).find_map(|start| {
            let names = self.steps[start..].iter().map(|step| match step {
                Step::Into(Segment::Key(key)) => Some(key.as_str()),
                _ => None,
            });
            let key = names.collect::<Option<Vec<_>>>()?.join(".");
            let mut parents = matching_paths(&self.steps[..start], root).into_iter();
            parents.any(|parent| at(root, &parent.key(&key)).is_some()).then_some(key)
        })
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

fn matching_paths(steps: &[Step], root: &Value) -> Vec<Path> {
    let mut reached = vec![(Path::default(), Some(root))];
    for step in steps {
        let mut next = Vec::new();
        for (path, value) in reached {
            let Some(value) = value else { continue };
            let items = value.as_array().into_iter().flatten().enumerate();
            let keys = value.as_object().into_iter().flat_map(|fields| fields.keys().cloned());
            let segments: Vec<Segment> = match step {
                Step::Into(segment) => vec![segment.clone()],
                Step::Each => {
                    items.map(|it| Segment::Index(it.0)).chain(keys.map(Segment::Key)).collect()
                }
                Step::Where(field, expected) => (items
                    .filter(|it| at(it.1, field) == Some(expected)))
                .map(|it| Segment::Index(it.0))
                .collect(),
            };
            next.extend(segments.into_iter().map(|segment| {
                let inner = child(value, &segment);
                (Path([&path.0[..], &[segment]].concat()), inner)
            }));
        }
        reached = next;
    }
    reached.into_iter().map(|(path, _)| path).collect()
}

/// A backslash makes the next character part of the name.
fn name(text: &str) -> Option<(Step, &str)> {
    let mut name = String::new();
    let mut characters = text.char_indices();
    let mut end = text.len();
    while let Some((offset, character)) = characters.next() {
        match character {
            '.' | '[' => {
                end = offset;
                break;
            }
            '\\' => name.push(characters.next()?.1),
            ']' | '{' | '}' | '\'' | '"' | ' ' | ',' => return None,
            _ => name.push(character),
        }
    }
    match name.as_str() {
        "" => None,
        "*" => Some((Step::Each, &text[end..])),
        _ => Some((Step::Into(Segment::Key(name)), &text[end..])),
    }
}

/// `text` follows an opening bracket.
fn bracketed(text: &str) -> Option<(Step, &str)> {
    if let Some((key, rest)) = quoted(text) {
        return Some((Step::Into(Segment::Key(key)), rest.strip_prefix(']')?));
    }
    if let Some(filter) = text.strip_prefix("?(@.") {
        let (field, rest) = filter.split_once("==")?;
        let (expected, rest) = match quoted(rest.trim_start()) {
            Some((text, rest)) => (text.into(), rest.trim_start().strip_prefix(")]")?),
            None => {
                let (literal, rest) = rest.split_once(")]")?;
                (serde_json::from_str(literal).ok()?, rest)
            }
        };
        return Some((Step::Where(field.trim().parse().ok()?, expected), rest));
    }
    match text.split_once(']')? {
        ("*", rest) => Some((Step::Each, rest)),
        (digits, rest) => Some((Step::Into(Segment::Index(digits.parse().ok()?)), rest)),
    }
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
    let (inside, rest) = text[1..].split_once(quote)?;
    Some((inside.replace("\\.", "."), rest))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_spelling_finds_its_field() {
        let root = json!({"a-b": {"c.d": 1}, "ports": [{"name": "x", "port": 2}, {"port": 3}]});
        for (text, found) in [
            (".a-b['c.d']", 1),
            ("$.a-b[\"c.d\"]", 1),
            ("{.a-b.c\\.d}", 1),
            ("a-b.*", 1),
            (".ports[*].port", 2),
            (".ports[1].port", 3),
            (".ports[?(@.name=='x')].port", 2),
            (".ports[?(@.port == 3)].port", 3),
        ] {
            assert_eq!(JsonPath::parse(text).unwrap().first(&root), Some(&json!(found)), "{text}");
        }
        assert_eq!(JsonPath::parse(".ports[2]").unwrap().first(&root), None);
        for text in ["", ".", "..a", ".a[", ".a['b", ".a[0:2]", ".a[?(@.b>1)]", ".a[0]b", ".a\\"] {
            assert_eq!(JsonPath::parse(text).err(), Some(FORMS), "{text}");
        }
    }
}
