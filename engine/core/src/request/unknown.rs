//! Puts stand-ins in the place of fields whose values are not known.

use celgate_cel::{Arena, Map, Path, Segment, Value};

use super::{Admission, at};

/// The parts of a request that may be unknown as a whole, and the only ones that may hold unknowns.
const PARTS: [&str; 6] = ["object", "oldObject", "userInfo", "options", "kind", "requestKind"];

impl<'a> Admission<'a> {
    /// The same request, with the fields at `paths` unknown.
    pub(crate) fn with_unknown(self, paths: &[String], arena: &'a Arena) -> Result<Self, String> {
        if paths.is_empty() {
            return Ok(self);
        }
        let is_part = |first: &Segment| PARTS.iter().any(|part| is_key(first, part));
        let request = with_unknown(self.request, paths, arena, |path, is_string| {
            let first = path.0.first().filter(|first| is_part(first))?;
            let is_global = is_key(first, "object") || is_key(first, "oldObject");
            let prefix = if is_global { "" } else { "request." };
            (is_string || path.0.len() == 1).then(|| format!("{prefix}{path}"))
        })?;
        let (object, old_object) = (at(request, &["object"]), at(request, &["oldObject"]));
        Ok(Admission { request, object, old_object, is_partial: true, ..self })
    }
}

/// A copy of `root`. `name` is given each path and whether a string stands there, and says what
/// errors call it, or with `None` that it must be known.
pub(crate) fn with_unknown<'a>(
    root: Value<'a>,
    paths: &[String],
    arena: &'a Arena,
    name: impl Fn(&Path, bool) -> Option<String>,
) -> Result<Value<'a>, String> {
    let mut marks = Vec::new();
    for text in paths {
        let path: Path = text.parse().map_err(|()| format!("the path {text:?} is malformed"))?;
        let found = path.find(root).ok_or_else(|| format!("there is no field {path}"))?;
        let is_string = found.as_str().is_some();
        let name = name(&path, is_string).filter(|_| !is_matched_by(&path.0));
        let name = name.ok_or_else(|| format!("{path} cannot be unknown"))?;
        marks.push((path, Value::unknown(arena, &name, is_string)));
    }
    marks.sort_by(|left, right| left.0.cmp(&right.0));
    Ok(replace(root, &marks, 0, arena))
}

/// Selectors and rules for names read these without CEL, and so could not tell a stand-in.
fn is_matched_by(path: &[Segment]) -> bool {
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
    if let Some((_, stand_in)) = marks.first().filter(|(path, _)| path.0.len() == depth) {
        return *stand_in;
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
