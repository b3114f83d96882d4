//! Replaces fields whose values are not known, such as redacted ones, with unknown values.

use celgate_cel::{Arena, Map, Path, Segment, Value};

use super::at;

/// Why a path cannot be marked as unknown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum UnknownPathError {
    #[error("the path {0:?} is malformed")]
    SyntaxError(String),
    #[error("there is no field {0}")]
    NoSuchField(Path),
    #[error("{0} cannot be unknown")]
    MustBeKnown(Path),
}

/// A copy of `root` with the fields at `paths` unknown. `name` gets each path and whether its value
/// is a string. It returns what error messages call the field, or `None` if the field must be
/// known.
pub(crate) fn with_unknown<'a>(
    root: Value<'a>,
    paths: &[String],
    arena: &'a Arena,
    name: impl Fn(&Path, bool) -> Option<String>,
) -> Result<Value<'a>, UnknownPathError> {
    let mut marks = Vec::new();
    for text in paths {
        let path: Path = text.parse().map_err(|()| UnknownPathError::SyntaxError(text.clone()))?;
        let found = path.find(root).ok_or_else(|| UnknownPathError::NoSuchField(path.clone()))?;
        let is_string = found.as_str().is_some();
        let name = name(&path, is_string).filter(|_| !is_read_by_matching(&path.0));
        let name = name.ok_or_else(|| UnknownPathError::MustBeKnown(path.clone()))?;
        marks.push((path, Value::unknown(arena, &name, is_string)));
    }
    marks.sort_by(|left, right| left.0.cmp(&right.0));
    Ok(replace(root, &marks, 0, arena))
}

/// Matching reads names and labels without CEL, so it would not notice that one is unknown.
fn is_read_by_matching(path: &[Segment]) -> bool {
    match path {
        [.., metadata, labels, _] if is_key(metadata, "metadata") => is_key(labels, "labels"),
        [.., metadata, _] => is_key(metadata, "metadata"),
        _ => false,
    }
}

fn is_key(segment: &Segment, name: &str) -> bool {
    matches!(segment, Segment::Key(key) if key == name)
}

/// `marks` are sorted, all exist, and agree on the first `depth` segments, which lead to `value`.
fn replace<'a>(
    value: Value<'a>,
    marks: &[(Path, Value<'a>)],
    depth: usize,
    arena: &'a Arena,
) -> Value<'a> {
    if let Some((_, unknown)) = marks.first().filter(|(path, _)| path.0.len() == depth) {
        return *unknown;
    }
    let mut items = value.as_list().unwrap_or_default().to_vec();
    let mut entries = value.as_map().unwrap_or_default().entries().to_vec();
    for group in marks.chunk_by(|left, right| left.0.0[depth] == right.0.0[depth]) {
        match &group[0].0.0[depth] {
            Segment::Index(index) => {
                items[*index] = replace(items[*index], group, depth + 1, arena)
            }
            Segment::Key(key) => {
                let member = replace(at(value, &[key]), group, depth + 1, arena);
                entries.push((Value::String(arena.alloc_str(key)), member));
            }
        }
    }
    match value {
        Value::List(_) => Value::List(arena.alloc_slice_copy(&items)),
        Value::Map(_) => Value::Map(Map::new(arena, &entries)),
        _ => value,
    }
}
