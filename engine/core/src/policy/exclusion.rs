//! Fields of a Pod that may break one of the Pod Security Standards' controls.

use celgate_cel::{Field, Path, Segment, Value, json};
use celgate_types::Glob;

#[derive(Clone)]
pub(crate) struct Exclusion {
    /// Such as `Capabilities`.
    pub(crate) control: &'static str,
    /// Globs. With any, it is for the fields of those containers; with none, for the Pod's own.
    pub(crate) images: Vec<String>,
    /// Such as `spec.containers[*].securityContext.capabilities.add`. Empty for any field.
    pub(crate) field: String,
    /// Globs for the field's value. Empty for any value.
    pub(crate) values: Vec<String>,
}

impl Exclusion {
    /// Whether it allows `field`, at which `pod` breaks the control.
    pub(crate) fn allows(&self, field: &Field, pod: Value<'_>) -> bool {
        let is_for_part = match container_of(&field.path, pod) {
            Some(container) => {
                container.field("image").is_some_and(|image| matches_any(&self.images, image))
            }
            None => self.images.is_empty(),
        };
        is_for_part
            && (self.field.is_empty() || self.names(&field.path))
            && (self.values.is_empty() || self.allows_value(&field.path, pod))
    }

    /// A field stands for all that is inside it, such as a list's elements.
    fn names(&self, path: &Path) -> bool {
        let general = path.0.iter().map(|segment| match segment {
            Segment::Key(key) => format!(".{key}"),
            Segment::Index(_) => ".*".to_owned(),
        });
        let own = format!(".{}", self.field.replace('[', ".").replace([']', '"', '\''], ""));
        let general = String::from_iter(general);
        general.strip_prefix(&own).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    fn allows_value(&self, path: &Path, pod: Value<'_>) -> bool {
        match (path.find(pod), path.0.last()) {
            (None, _) => true,
            (Some(Value::List(items)), _) => {
                items.iter().all(|item| matches_any(&self.values, *item))
            }
            // A volume's source goes by its type, and a hostPath also by its path.
            (Some(source @ Value::Map(_)), Some(Segment::Key(key))) => {
                let names = [Some(Value::String(key)), source.field("path")];
                names.into_iter().flatten().any(|name| matches_any(&self.values, name))
            }
            (Some(scalar), _) => matches_any(&self.values, scalar),
        }
    }
}

/// The container that `path` leads into.
pub(crate) fn container_of<'a>(path: &Path, pod: Value<'a>) -> Option<Value<'a>> {
    match &path.0[..] {
        [_, Segment::Key(list), Segment::Index(_), ..]
            if list == "containers" || list.ends_with("Containers") =>
        {
            Path(path.0[..3].to_vec()).find(pod)
        }
        _ => None,
    }
}

fn matches_any(globs: &[String], value: Value<'_>) -> bool {
    let text = value.as_str().map(str::to_owned).or_else(|| json::to_string(value, 100));
    text.is_some_and(|text| globs.iter().any(|glob| Glob::new(glob).matches(&text)))
}
